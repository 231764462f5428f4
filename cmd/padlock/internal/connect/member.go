package connect

import (
	"github.com/spf13/cobra"

	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/task"
)

// Member holds the flags of every command that acts under a name that the user has joined as.
type Member struct {
	Writer handoff.WriterSettings
	Reader handoff.ReaderSettings
}

// BindPlace defines the flags that name the daemon and the state folder.
func (m *Member) BindPlace(cmd *cobra.Command) {
	shared.BindDaemon(cmd.Flags())
	shared.BindStateDir(cmd.Flags(), &m.Writer.StateDir)
}

// Bind defines the flags of a member that reads.
func (m *Member) Bind(cmd *cobra.Command) {
	m.BindPlace(cmd)
	shared.BindReader(cmd.Flags(), &m.Reader)
}

// BindEncryption defines the further flags of a member that writes.
func (m *Member) BindEncryption(cmd *cobra.Command) { shared.BindEncryption(cmd.Flags(), &m.Writer) }

// Settings reads the flags. The state folder and the name come from the command's
// flags wherever those are bound, or from their variables if the command has none.
func (m *Member) Settings(cmd *cobra.Command) (task.Settings, error) {
	return shared.Member(cmd.Flags(), task.Settings{Writer: m.Writer, Reader: m.Reader, Prompt: Prompt(cmd)})
}

// Open finds the membership that the flags name.
func (m *Member) Open(cmd *cobra.Command) (*task.Mailbox, error) {
	settings, err := m.Settings(cmd)
	if err != nil {
		return nil, err
	}
	return task.OpenMailbox(settings)
}

// OpenFor is [task.OpenMailboxFor] in the working directory.
func (m *Member) OpenFor(cmd *cobra.Command, name string) (*task.Mailbox, string, error) {
	settings, err := m.Settings(cmd)
	if err != nil {
		return nil, "", err
	}
	return task.OpenMailboxFor(cmd.Context(), settings, "", name)
}
