package setting_test

import (
	"os"
	"testing"

	"github.com/padlock-kit/padlock/internal/setting"
)

func TestVariablesExpandAnywhereInAPath(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HOME", "/home/ann")
	t.Setenv("WHO", "ann")
	if err := os.Mkdir("cost$WHO", 0o700); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{ // An empty result stands for a refusal.
		"/srv/$WHO/state": "/srv/ann/state", "~/${WHO}-keys": "/home/ann/ann-keys", "/srv/%WHO%": "/srv/ann",
		"${NO_SUCH:-~/.state}/padlock": "/home/ann/.state/padlock", "${env:WHO}/x": "ann/x",
		"routes/$id.tsx": "routes/$id.tsx", "cost$WHO": "cost$WHO", "a~b/50%": "a~b/50%",
		"/srv/${NO_SUCH}/x": "", "$NO_SUCH/x": "", "${workspaceFolder}": "",
	} {
		if got, err := setting.ExpandPath(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%s gave %q, %v", text, got, err)
		}
	}
}
