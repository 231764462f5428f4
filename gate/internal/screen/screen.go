// Package screen is the hub's terminal: it shows the tickets that wait, and takes a person's answers.
package screen

import (
	"context"
	"errors"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/padlock-kit/padlock/gate/internal/hub"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
	"github.com/padlock-kit/padlock/internal/tui"
)

// Hub is what the screen needs of a [hub.Hub].
type Hub interface {
	State() hub.State
	Changed() <-chan struct{}
	Answer(ticket.Binding, ticket.Approver, hub.Answer) error
	ToggleMode()
	Revoke() int
}

// Run shows the screen until the person quits or ctx ends.
func Run(ctx context.Context, h Hub) error {
	m := &model{hub: h, done: ctx.Done(), now: time.Now, frame: tui.NewFrame(80, 24)}
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithoutSignalHandler(), tea.WithFPS(30)).Run()
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

type model struct {
	hub   Hub
	done  <-chan struct{}
	now   func() time.Time
	frame tui.Frame
	state hub.State

	at     int           // the place of the shown ticket in the queue
	shown  ticket.Ticket // the zero value if none
	pager  tui.Pager
	guard  tui.Guard
	prompt *prompt // nil unless the person is typing
	notice string
}

// The screen's own messages: the hub has something new, and the guard's wait may be over.
type (
	changed struct{}
	redraw  struct{}
)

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
	guard := m.guard
	switch msg := msg.(type) {
	case changed:
		m.refresh()
		next = m.awaitChange
	case tea.WindowSizeMsg:
		m.frame = tui.NewFrame(msg.Width, msg.Height)
		m.layOut()
	case tea.PasteMsg:
		if m.prompt != nil {
			m.prompt.Insert(msg.Content)
		}
	case tea.KeyPressMsg:
		next = m.press(msg)
	}
	if m.guard != guard {
		next = tea.Batch(next, tea.Tick(m.guard.Wait(m.now()), func(time.Time) tea.Msg { return redraw{} }))
	}
	return m, next
}

// refresh stays on the shown ticket for as long as that ticket is pending.
func (m *model) refresh() {
	m.state = m.hub.State()
	at := slices.IndexFunc(m.state.Pending, func(t ticket.Ticket) bool { return t.Binding == m.shown.Binding })
	if at >= 0 {
		m.at = at
		return
	}
	if m.shown.ID != "" {
		m.notice = "Ticket " + m.shown.ID + " no longer needs an answer."
	}
	m.show(min(m.at, len(m.state.Pending)-1))
}

// show turns to a place in the queue, which wraps around.
func (m *model) show(at int) {
	m.at, m.shown = 0, ticket.Ticket{}
	if count := len(m.state.Pending); count > 0 {
		m.at = (at + count) % count
		m.shown = m.state.Pending[m.at]
		m.guard.Show(m.now())
	}
	m.layOut()
}

func (m *model) layOut() { m.pager = tui.NewPager(ticketLines(m.shown, m.frame), m.frame.Room()) }

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	m.notice = ""
	name := key.String()
	if name == "ctrl+c" || name == "q" && m.prompt == nil {
		return tea.Quit
	}
	if m.prompt != nil {
		m.typeKey(key)
		return nil
	}
	switch name {
	case "y", "Y", "a", "A":
		m.approve(name == "a" || name == "A")
	case "n", "N", "r", "R":
		m.deny(name == "r" || name == "R")
	case "right", "tab":
		m.show(m.at + 1)
	case "left":
		m.show(m.at - 1)
	case "shift+tab":
		m.hub.ToggleMode()
	case "x", "X":
		m.hub.Revoke()
	default:
		m.pager.Press(name)
	}
	return nil
}
