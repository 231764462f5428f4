//go:build unix

package attest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const stopPoll = 20 * time.Millisecond

// stopWithChildren makes the end of cmd's context end every process that cmd started. They get SIGTERM,
// and SIGKILL after stopGrace. The command has a session of its own, not only a process group, so that
// a prompt on the terminal fails at once instead of suspending it for ever.
func stopWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error {
		groups := signalGroups(groupsUnder(cmd.Process.Pid), syscall.SIGTERM)
		for deadline := time.Now().Add(stopGrace); len(groups) > 0 && time.Now().Before(deadline); {
			time.Sleep(stopPoll)
			groups = signalGroups(groups, 0)
		}
		signalGroups(groups, syscall.SIGKILL)
		return nil
	}
}

// signalGroups returns the process groups that still exist.
func signalGroups(groups []int, signal syscall.Signal) []int {
	return slices.DeleteFunc(groups, func(group int) bool { return syscall.Kill(-group, signal) != nil })
}

// groupsUnder returns the group of a session's leader, and the groups that programs such as timeout(1)
// have made below it. Those are found only where /proc lists processes, as on Linux.
func groupsUnder(leader int) []int {
	type process struct{ id, group int }
	children := map[int][]process{}
	names, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, name := range names {
		stat, _ := os.ReadFile(name) // The process may have ended.
		// The state, parent, group and session follow the program's name, which may hold anything.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) < 4 {
			continue
		}
		id, _ := strconv.Atoi(filepath.Base(filepath.Dir(name)))
		parent, _ := strconv.Atoi(fields[1])
		group, _ := strconv.Atoi(fields[2])
		if fields[3] == strconv.Itoa(leader) && id != leader {
			parent = leader // An orphan keeps its session.
		}
		children[parent] = append(children[parent], process{id, group})
	}
	var groups []int
	for pending := []process{{leader, leader}}; len(pending) > 0; pending = pending[1:] {
		groups = append(groups, pending[0].group)
		pending = append(pending, children[pending[0].id]...)
		delete(children, pending[0].id)
	}
	slices.Sort(groups)
	// To kill(2), groups 0 and 1 would mean Padlock's own group and every process.
	return slices.DeleteFunc(slices.Compact(groups), func(group int) bool { return group <= 1 })
}
