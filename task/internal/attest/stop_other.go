//go:build !unix

package attest

import (
	"os/exec"
	"strconv"
)

// stopWithChildren makes the end of cmd's context end every process that cmd started.
func stopWithChildren(cmd *exec.Cmd) {
	cmd.Cancel = func() error {
		return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
	}
}
