package screen

import (
	"cmp"
	"errors"

	tea "charm.land/bubbletea/v2"

	"github.com/padlock-kit/padlock/gate/internal/hub"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/tui"
)

const usualAllowance = "15m"

// prompt asks for the rest of an answer. It stays open even if its ticket is
// withdrawn, so that the keys still being typed do not act as commands.
type prompt struct {
	tui.Input
	about ticket.Binding
	parse func(text string) (hub.Answer, error)
}

// mayAnswer reports whether a key can be meant for the shown ticket.
func (m *model) mayAnswer() bool {
	if m.shown.ID != "" && !m.guard.Admit(m.now()) {
		m.notice = "This ticket has only just appeared. Read it, then answer."
		return false
	}
	return m.shown.ID != ""
}

func (m *model) approve(forAWhile bool) {
	switch {
	case !m.mayAnswer():
	case !m.pager.SeenToEnd():
		m.notice = "There is more to this ticket: press Space to read the rest."
	case forAWhile && !m.shown.Repeatable:
		m.notice = "This kind of request is asked each time; y approves this one."
	case forAWhile:
		m.ask("Allow this agent such reads for how long? ["+usualAllowance+"]", func(text string) (hub.Answer, error) {
			length, err := setting.ParseDuration(cmp.Or(text, usualAllowance))
			return hub.Answer{Approve: true, For: length}, err
		})
	case m.shown.Production:
		m.ask("Type "+m.shown.Profile+" to approve this write:", func(text string) (hub.Answer, error) {
			return hub.Answer{Approve: true, Confirm: text}, nil
		})
	default:
		m.send(m.shown.Binding, hub.Answer{Approve: true})
	}
}

func (m *model) deny(withReason bool) {
	switch {
	case !m.mayAnswer():
	case withReason:
		m.ask("Tell the agent why not:", func(text string) (hub.Answer, error) { return hub.Answer{Note: text}, nil })
	default:
		m.send(m.shown.Binding, hub.Answer{})
	}
}

func (m *model) ask(label string, parse func(string) (hub.Answer, error)) {
	m.prompt = &prompt{tui.Input{Label: label}, m.shown.Binding, parse}
}

func (m *model) typeKey(key tea.KeyPressMsg) {
	switch key.String() {
	case "esc":
		m.prompt = nil
	case "enter":
		if answer, err := m.prompt.parse(m.prompt.Text()); err != nil {
			m.notice = "Not sent: " + err.Error()
		} else {
			m.send(m.prompt.about, answer)
		}
	default:
		m.prompt.Press(key)
	}
}

// send gives the hub an answer. If the hub refuses it, the prompt stays for the person to correct.
func (m *model) send(about ticket.Binding, answer hub.Answer) {
	err := m.hub.Answer(about, ticket.ByScreen, answer)
	if errors.Is(err, hub.ErrNotPending) {
		m.notice = "That ticket was withdrawn before the answer."
	} else if err != nil {
		m.notice = "Not sent: " + err.Error()
		return
	}
	m.prompt, m.shown = nil, ticket.Ticket{}
	m.refresh()
}
