package tool

import (
	"context"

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

// Member returns the settings that choose a membership.
func (s Settings) Member() task.Settings {
	return task.Settings{Client: s.Client, Writer: s.Writer, Reader: s.Reader, Exported: s.Exported, LongLived: true}
}
