//go:build unix

package main_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
)

func TestAHangUpDuringASaveLeavesEveryFileOrNone(t *testing.T) {
	t.Parallel()
	user := newHandoffUser(t, testdaemon.Start(t).URL)
	const files = 600
	source, out := t.TempDir(), t.TempDir()
	for i := range files {
		if err := os.WriteFile(filepath.Join(source, strconv.Itoa(i)), []byte("x"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	link := user.run("send", "--task", "t", "--to", "w", source)
	cmd := exec.CommandContext(t.Context(), testbin.Path(t, "padlock"), "receive", link, "--out", out)
	cmd.Env = user.env
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	// The save has begun once its staging folder appears.
	var entries []os.DirEntry
	for deadline := time.Now().Add(time.Minute); len(entries) == 0 && time.Now().Before(deadline); {
		entries, _ = os.ReadDir(out)
	}
	_ = cmd.Process.Signal(syscall.SIGHUP) // The save may have finished already.
	err := cmd.Wait()
	entries, _ = os.ReadDir(out)
	saved, _ := os.ReadDir(filepath.Join(out, filepath.Base(source)))
	if whole := len(entries) == 1 && len(saved) == files; !whole && (len(entries) > 0 || err == nil) {
		t.Errorf("%v left %v, with %d files", err, entries, len(saved))
	}
}
