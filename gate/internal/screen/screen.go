// Package screen is the hub's terminal: it shows each ticket and takes yes or no.
package screen

import (
	"context"
	"errors"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/padlock-kit/padlock/gate/internal/hub"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
)

// reactionTime is how long a ticket must have been shown, when it took the place
// of one that was withdrawn, before a key can be meant for it.
const reactionTime = time.Second

// Hub is what the screen needs of a [hub.Hub].
type Hub interface {
	State() hub.State
	Changed() <-chan struct{}
	Answer(ticket.Decision) bool
	ToggleMode()
}

// Run shows the screen until the person quits or ctx ends.
func Run(ctx context.Context, h Hub) error {
	m := &model{hub: h, done: ctx.Done(), width: 80, height: 24}
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithoutSignalHandler(), tea.WithFPS(30)).Run()
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

type model struct {
	hub           Hub
	done          <-chan struct{}
	width, height int
	state         hub.State

	shown     ticket.Ticket // the zero value if none
	lines     []string      // of the shown ticket, wrapped
	top       int           // the first of them that is in view
	seenToEnd bool
	withdrawn time.Time // when a shown ticket last left unanswered
	notice    string
}

type changed struct{}

func (m *model) Init() tea.Cmd { return func() tea.Msg { return changed{} } }

func (m *model) awaitChange() tea.Msg {
	select {
	case <-m.hub.Changed():
	case <-m.done:
		return nil
	}
	return changed{}
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var next tea.Cmd
	switch msg := msg.(type) {
	case changed:
		m.refresh()
		next = m.awaitChange
	case tea.WindowSizeMsg:
		m.width, m.height, m.seenToEnd = max(msg.Width, 20), max(msg.Height, chrome+1), false
		m.lines = ticketLines(m.shown, m.width)
	case tea.KeyPressMsg:
		next = m.press(msg.String())
	}
	m.top = max(min(m.top, len(m.lines)-m.room()), 0)
	m.seenToEnd = m.seenToEnd || m.top+m.room() >= len(m.lines)
	return m, next
}

func (m *model) refresh() {
	m.state = m.hub.State()
	var oldest ticket.Ticket
	if len(m.state.Pending) > 0 {
		oldest = m.state.Pending[0]
	}
	if oldest.Binding == m.shown.Binding {
		return
	}
	if m.shown.ID != "" {
		m.withdrawn, m.notice = time.Now(), "Ticket "+m.shown.ID+" no longer needs an answer."
	}
	m.shown, m.lines, m.top, m.seenToEnd = oldest, ticketLines(oldest, m.width), 0, false
}

func (m *model) press(key string) tea.Cmd {
	m.notice = ""
	switch key {
	case "y", "Y":
		m.answer(true)
	case "n", "N":
		m.answer(false)
	case "shift+tab":
		m.hub.ToggleMode()
	case "down", "j":
		m.top++
	case "up", "k":
		m.top--
	case "space", "pgdown":
		m.top += m.room()
	case "pgup":
		m.top -= m.room()
	case "q", "ctrl+c":
		return tea.Quit
	}
	return nil
}

func (m *model) answer(approved bool) {
	switch {
	case m.shown.ID == "":
	case approved && time.Since(m.withdrawn) < reactionTime:
		m.notice = "This is a different ticket; read it, then answer."
	case approved && !m.seenToEnd:
		m.notice = "There is more to this ticket: press Space to read the rest."
	default:
		if !m.hub.Answer(ticket.Decision{Binding: m.shown.Binding, Approved: approved, By: ticket.ByScreen}) {
			m.notice = "That ticket was withdrawn before the answer."
		}
		m.shown, m.lines = ticket.Ticket{}, nil
	}
}
