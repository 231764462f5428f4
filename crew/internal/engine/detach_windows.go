package engine

import (
	"os/exec"
	"syscall"
)

// detach keeps Ctrl-C from a command, so that the runner can still save the work in its containers.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
