package deck

import (
	"context"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/padlock-kit/padlock/crew"
)

// leaveKeys take the keyboard back from an agent. There are two, since some layouts cannot type the first.
const leaveKeys = "Ctrl+] or Ctrl+Q"

func isLeaveKey(key tea.KeyPressMsg) bool {
	return key.String() == "ctrl+]" || key.String() == "ctrl+q"
}

// callTimeout bounds how long the screen waits for the runner to take an answer or a stop.
const callTimeout = 5 * time.Second

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	m.notice = ""
	name := strings.ToLower(key.String())
	switch {
	case m.mode == typing && isLeaveKey(key):
		m.browse()
	case m.mode == typing:
		m.typeAtAgent(key)
	case name == "ctrl+c" && m.isStopping():
		return tea.Quit
	case name == "ctrl+c", m.mode == confirmingQuit && name == "y":
		m.quit()
	case m.mode == confirmingStop && name == "y":
		m.browse()
		m.call("Stopping the agent.", func(ctx context.Context) error { return m.runner.Stop(ctx, m.selected.ID) })
	case m.mode != browsing:
		m.browse()
	default:
		m.command(name)
	}
	return nil
}

func (m *model) command(key string) {
	switch key {
	case "up", "k":
		m.move(-1)
	case "down", "j":
		m.move(1)
	case "tab":
		m.goToNextNeed()
	case "y", "n":
		m.answer(key == "y")
	case "enter":
		m.enter(typing)
	case "x":
		m.enter(confirmingStop)
	case "q":
		if m.atWork() > 0 && !m.isStopping() {
			m.mode = confirmingQuit
		} else {
			m.quit()
		}
	case "space", "pgdown", "pgup":
		m.scroll(key)
	}
}

// browse ends another mode. The guard starts again, since a second y was meant for that mode.
func (m *model) browse() {
	m.mode = browsing
	m.guard.Show(m.now())
}

// enter starts a mode that needs an agent at work.
func (m *model) enter(mode mode) {
	if hasEnded(m.selected) {
		m.notice = "This agent has ended."
	} else if m.selected.ID != "" {
		m.mode, m.back = mode, 0
	}
}

func (m *model) quit() {
	m.browse()
	m.quitting = true
	m.stopRunner()
}

func (m *model) isStopping() bool { return m.quitting || m.board.Stopping }

func (m *model) atWork() int {
	if at := slices.IndexFunc(m.board.Agents, hasEnded); at >= 0 {
		return at
	}
	return len(m.board.Agents)
}

func (m *model) move(by int) {
	if at := m.place() + by; at >= 0 && at < len(m.board.Agents) {
		m.choose(m.board.Agents[at])
	}
}

func (m *model) scroll(key string) {
	page := max(m.paneSize().rows-1, 1)
	switch {
	case m.question.ID != "":
		m.pager.Press(key)
	case key == "pgup":
		m.back = min(m.back+page, m.picture().top)
	default:
		m.back = max(m.back-page, 0)
	}
}

// needs lists what waits for a person: the questions, and then, as requests with no id, the agents that ask a sender.
func (m *model) needs() []crew.Request {
	needs := slices.Clone(m.board.Requests)
	for _, agent := range m.board.Agents {
		asks := func(r crew.Request) bool { return r.AgentID == agent.ID }
		if agent.State == crew.NeedsYou && !slices.ContainsFunc(needs, asks) {
			needs = append(needs, crew.Request{AgentID: agent.ID})
		}
	}
	return needs
}

func (m *model) goToNextNeed() {
	needs := m.needs()
	if len(needs) == 0 {
		m.notice = "No agent needs you."
		return
	}
	at := slices.IndexFunc(needs, func(r crew.Request) bool {
		return r.ID == m.question.ID && r.AgentID == m.selected.ID
	})
	next := needs[(at+1)%len(needs)]
	m.selected = crew.Agent{Task: next.Task}
	if place := m.placeOf(next.AgentID); place >= 0 {
		m.selected = m.board.Agents[place]
	}
	m.show(next)
}

func (m *model) answer(yes bool) {
	switch id := m.question.ID; {
	case id == "" || m.isTooSmall():
	case !m.guard.Admit(m.now()):
		m.notice = "This question has only just appeared. Read it, then answer."
	case yes && !m.pager.SeenToEnd():
		m.notice = "There is more to this question: press Space to read the rest."
	default:
		done := "You said no."
		if yes {
			done = "You said yes."
		}
		if m.call(done, func(ctx context.Context) error { return m.runner.Answer(ctx, id, yes) }) {
			m.board.Requests = slices.DeleteFunc(slices.Clone(m.board.Requests),
				func(r crew.Request) bool { return r.ID == id })
			m.choose(m.selected)
		}
	}
}

// call acts on the runner, and tells the person how that went.
func (m *model) call(done string, act func(context.Context) error) (ok bool) {
	ctx, cancel := context.WithTimeout(m.ctx, callTimeout)
	defer cancel()
	if err := act(ctx); err != nil {
		m.notice = "Not done: " + err.Error()
		return false
	}
	m.notice = done
	return true
}

func (m *model) typeAtAgent(input tea.Msg) {
	if m.pane != nil && !m.pane.send(input) {
		m.notice = "The agent is not reading, so keys are being dropped."
	}
}
