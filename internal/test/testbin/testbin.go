// Package testbin gives tests the real programs, built from this checkout.
package testbin

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

var builds sync.Map // program name to func() (string, error)

// Root returns the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..", "..")
}

// Path returns the static binary of cmd/<program>. All programs share one
// folder, which outlives the run so that an unchanged program is not linked
// again.
func Path(t testing.TB, program string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(program, sync.OnceValues(func() (string, error) { return build(program) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build(program string) (string, error) {
	dir, options, cgo := filepath.Join(Root(), "bin"), []string{"build", "-ldflags=-s -w"}, "CGO_ENABLED=0"
	if program == "lockermcp" && underRaceDetector() {
		// The server's tests reach it only as a process, so the detector must be built into it.
		dir, options, cgo = filepath.Join(dir, "race"), append(options, "-race"), "CGO_ENABLED=1"
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// Test processes of several packages build at once.
	lock := flock.New(filepath.Join(dir, "."+program+".lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	path := filepath.Join(dir, program)
	cmd := exec.Command("go", append(options, "-o", path, "./cmd/"+program)...)
	cmd.Dir = Root()
	cmd.Env = append(os.Environ(), cgo)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", program, err, output)
	}
	return path, touchSources(cmd.Env, program)
}

func underRaceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// touchSources looks at every file of ours that the program is built from. Go's test
// cache records what a test looks at, so a change to the program then runs the test again.
func touchSources(env []string, program string) error {
	const files = `{{if and .Module .Module.Main}}{{$dir := .Dir}}{{.Dir}}
{{range .GoFiles}}{{$dir}}/{{.}}
{{end}}{{range .EmbedFiles}}{{$dir}}/{{.}}
{{end}}{{end}}`
	cmd := exec.Command("go", "list", "-deps", "-f", files, "./cmd/"+program)
	cmd.Dir, cmd.Env = Root(), env
	listed, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("list the sources of %s: %w", program, err)
	}
	for name := range strings.Lines(string(listed) + filepath.Join(Root(), "go.mod")) {
		_, _ = os.Stat(strings.TrimSpace(name)) // Only the look matters.
	}
	return nil
}

// Missing skips a test that lacks a tool, or fails it when CI=true.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is required when CI=true", what)
	}
	t.Skipf("skipped: %s is not installed", what)
}
