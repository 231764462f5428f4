// Package relay is both ends of the one channel between a container and its runner.
//
// The channel is the container's standard input and output, so it works wherever the engine
// runs. It carries many streams. On those that the runner opens, the relay serves the requests of
// a [Client]. The relay opens one for each connection that the agent makes to its port.
//
// The relay is process 1 of its container, which no agent can signal or trace. The runner
// still trusts nothing that it says.
package relay

import (
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

// Places inside a container.
const (
	Root       = "/padlock"
	BinDir     = Root + "/bin"
	Program    = BinDir + "/padlock"
	Home       = Root + "/home"
	GateSocket = Home + "/gate.sock"
	// WorkDir outlives a crash, if the container was given a volume.
	WorkDir  = Root + "/work"
	Checkout = WorkDir + "/checkout"
	// TaskDir holds the task's own files.
	TaskDir = Home + "/task"
)

// GatePath is the request after which a stream leads to the gate's socket.
const GatePath = "/gate"

// Process is a command to run in the checkout.
type Process struct {
	Args []string `json:"args"`
	// Env adds to the image's own variables.
	Env []string `json:"env"`
	// Input is the command's standard input.
	Input []byte `json:"input"`
	// Terminal gives the command a terminal for its output, at which a person can also type.
	Terminal bool `json:"terminal"`
}

// The headers of the relay's replies.
const (
	headerExitCode = "Exit-Code"
	headerCommit   = "Commit"
	headerLeft     = "Left-Out"
)

func channelConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	// The end of the channel shows when the other side has gone, and a busy machine is no fault.
	config.EnableKeepAlive, config.ConnectionWriteTimeout, config.LogOutput = false, time.Hour, io.Discard
	config.StreamOpenTimeout, config.StreamCloseTimeout, config.AcceptBacklog = 0, time.Minute, 64
	return config
}

// Splice copies both ways between two connections, and closes them once either has ended.
func Splice(a, b net.Conn, fromA io.Reader) {
	defer a.Close()
	defer b.Close()
	go func() {
		_, _ = io.Copy(b, fromA) // Either end sees a broken connection for itself.
		b.Close()
	}()
	_, _ = io.Copy(a, b)
}
