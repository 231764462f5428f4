package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

type processes struct{}

func (processes) host(string) string { return "127.0.0.1" }

func (processes) run(t *testing.T, s service) node {
	t.Helper()
	p := &process{log: filepath.Join(t.TempDir(), "log")}
	switch s.name {
	case "lockerd":
		p.args = []string{testbin.Path(t, "lockerd")}
		p.env = []string{"LOCKER_DB_PATH=" + filepath.Join(s.data, "locker.db")}
	case "edge":
		p.args = []string{testbin.Path(t, "padlock-edge"), "run", "--config", "Caddyfile"}
		p.env = []string{"XDG_DATA_HOME=" + s.data, "XDG_CONFIG_HOME=" + s.data}
	case "tap":
		p.args = append([]string{buildHelper(t, "tap")}, s.args...)
	}
	for name, value := range s.env {
		p.env = append(p.env, name+"="+value)
	}
	p.start(t)
	t.Cleanup(func() { p.kill(t) })
	return p
}

// buildHelper builds a program in testdata.
func buildHelper(t *testing.T, name string, env ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, runAtRoot(append(env, "CGO_ENABLED=0"), "go", "build", "-o", path, "./e2e/testdata/"+name))
	return path
}

type process struct {
	args, env []string
	log       string
	cmd       *exec.Cmd
}

func (p *process) start(t *testing.T) {
	t.Helper()
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(t, err)
	defer log.Close()
	p.cmd = &exec.Cmd{
		Path: p.args[0], Args: p.args, Env: append([]string{}, p.env...), Dir: testbin.Root(), Stdout: log, Stderr: log,
	}
	must(t, p.cmd.Start())
}

func (p *process) kill(*testing.T) { p.end(os.Kill) }
func (p *process) stop(*testing.T) { p.end(os.Interrupt) }

func (p *process) end(signal os.Signal) {
	if p.cmd.Process.Signal(signal) == nil {
		_ = p.cmd.Wait() // it reports the signal
	}
}

func (p *process) logs(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(p.log)
	must(t, err)
	return string(text)
}
