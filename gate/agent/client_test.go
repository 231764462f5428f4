//go:build unix

package agent_test

import (
	"testing"

	"github.com/padlock-kit/padlock/gate/agent"
)

// An MCP host passes variables on with no shell to expand them.
func TestATildeInAVariableIsTheHomeFolder(t *testing.T) {
	t.Setenv("HOME", "/home/user")
	t.Setenv(agent.DirVariable, "~/gate")
	t.Setenv(agent.SocketVariable, "~/gate.sock")
	if dir, err := agent.DefaultDir(); dir != "/home/user/gate" {
		t.Errorf("the folder is %q (%v)", dir, err)
	}
	if socket, err := agent.SocketIn("elsewhere"); socket != "/home/user/gate.sock" {
		t.Errorf("the socket is %q (%v)", socket, err)
	}
}
