package cli_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/test/testbin"
)

func TestEveryFailureIsJSONWhenAsked(t *testing.T) {
	for _, line := range []string{
		"receive --no-such-flag --json", "receive --max-age soon --json", "unheard --json", "receive --json",
		"receive --json not-a-link", "verify --json missing.pad", "pay --new --list --json", "files nothing --json",
	} {
		cmd := exec.Command(testbin.Path(t, "padlock"), strings.Fields(line)...)
		cmd.Dir, cmd.Env = t.TempDir(), []string{"HOME=" + t.TempDir()}
		output, _ := cmd.Output()
		var failure cli.Failure
		if err := json.Unmarshal(output, &failure); err != nil || failure.Detail == "" ||
			failure.ExitCode != cmd.ProcessState.ExitCode() {
			t.Errorf("%s printed %q", line, output)
		}
	}
}
