package tool

import (
	"context"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/task"
)

// Settings are the choices of the user who runs the server. No call can change them.
type Settings struct {
	Client client.Config
	Writer handoff.WriterSettings
	Reader handoff.ReaderSettings
	// Exported stands in for the memberships in the state folder: see [task.Settings].
	Exported string
	// AcceptFrom, unless it is empty, names the members whose tasks may be taken.
	AcceptFrom []string
	// Lease is how long a claim outlasts the model's last call. It is an hour if it is zero.
	Lease time.Duration
	// Checks holds the words of each command that a model may name or run as a task's check.
	Checks [][]string
	// AllowMerge lets a model merge a result that has passed its review.
	AllowMerge bool
	// From is the writer's name in an envelope, if a call gives none.
	From string
	// AllowedHosts are the base URLs of other daemons whose links may be followed.
	AllowedHosts []string
	// Workdir is the project folder that all toolsets share: no file outside it is sent, saved or locked.
	// Before a toolset opens, the server replaces it with the result of task.ProjectDir. It is
	// then absolute, or empty if NoWorkdir says why there is none.
	Workdir string
	// NoWorkdir is the error for a tool that needs a project folder when there is none.
	NoWorkdir error
	// Project, if set, is a folder of the project whose files are locked, in place of Workdir.
	Project string
	// Actor is the agent's name in the history of file locks.
	Actor string
	// GateSocket is the socket of the gate's console. "" is the one in the gate's folder.
	GateSocket string
}

// Set is a group of tools that the user can choose. If it is also an [io.Closer], it
// is closed when the server stops.
type Set interface {
	// Open checks the settings before any tool runs. Its error stops start-up.
	// The context lasts as long as the server.
	Open(ctx context.Context, settings Settings) error
	// Instructions tells a model, in a few sentences, what the tools are for.
	Instructions() string
	// Tools lists the tools.
	Tools() []Tool
}

// Watcher is a [Set] that is told of every call, also those to other toolsets.
type Watcher interface {
	// Calling is called as a call starts, and done as it ends.
	Calling() (done func())
}

// Member returns the settings that choose a membership.
func (s Settings) Member() task.Settings {
	return task.Settings{Client: s.Client, Writer: s.Writer, Reader: s.Reader, Exported: s.Exported, LongLived: true}
}
