package deck

import (
	"context"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/internal/terminal"
)

// Attach shows one agent's terminal, full screen, and passes keys to it until a detach key or the
// agent's end. If the agent has ended, its last screen and its outcome stay on standard output.
func Attach(ctx context.Context, control *crew.Control, agent crew.Agent) error {
	m := newModel(control)
	m.selected, m.mode = agent, typing
	if err := run(ctx, m, attached{m}); err != nil || !hasEnded(m.selected) {
		return err
	}
	lines, _ := m.picture().window(m.window.rows, 0)
	_, err := fmt.Printf("%s\n%s\n", strings.Join(lines, "\n"),
		terminal.EscapeLine(fmt.Sprintf("%s: %s: %s", agent.Task, m.selected.State, m.selected.Detail)))
	return err
}

// attached is a deck that only types at one agent, and keeps one line for itself.
type attached struct{ *model }

func (attached) Init() tea.Cmd { return nil }

func (a attached) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case crew.Board:
		a.see(msg)
	case tea.WindowSizeMsg:
		a.window = size{msg.Width, msg.Height}
		a.fitPane(size{msg.Width, msg.Height - 1})
	case tea.PasteMsg:
		a.typeAtAgent(msg)
	case tea.KeyPressMsg:
		if isLeaveKey(msg) {
			return a, tea.Quit
		}
		a.typeAtAgent(msg)
	}
	if hasEnded(a.selected) && a.picture().ended {
		return a, tea.Quit
	}
	return a, nil
}

func (a attached) View() tea.View {
	picture, lines := a.picture(), make([]string, max(a.window.rows-1, 0))
	output, start := picture.window(len(lines), 0)
	copy(lines, output)
	state := string(a.selected.State)
	if a.selected.State == crew.NeedsYou {
		state += " (see 'padlock crew board')"
	}
	bar := terminal.EscapeLine(fmt.Sprintf(" %s detaches   %s   %s", leaveKeys, state, a.selected.Task))
	bar = ansi.Truncate(bar+strings.Repeat(" ", a.window.columns), a.window.columns, "")
	view := tea.NewView(strings.Join(append(lines, ansi.Style{}.Reverse(true).Styled(bar)), "\n"))
	view.AltScreen = true
	if at := picture.cursor; at != nil {
		view.Cursor = tea.NewCursor(at.X, at.Y-start)
	}
	return view
}
