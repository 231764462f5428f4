package screen

import (
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/padlock-kit/padlock/gate/internal/hub"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
)

type queue struct {
	Hub
	pending []ticket.Ticket
	answers []ticket.Decision
}

func (q *queue) State() hub.State { return hub.State{Pending: q.pending} }

func (q *queue) Answer(decision ticket.Decision) bool {
	q.answers = append(q.answers, decision)
	return true
}

func show(actions ...string) (*model, *queue) {
	q := new(queue)
	for i, action := range actions {
		q.pending = append(q.pending, ticket.Ticket{Binding: ticket.Binding{ID: string(rune('a' + i))}, Action: action})
	}
	m := &model{hub: q, width: 80, height: 24}
	m.Update(changed{})
	return m, q
}

var yes = tea.KeyPressMsg{Code: 'y', Text: "y"}

func TestAYesNeedsTheWholeTicketSeen(t *testing.T) {
	m, q := show("select 1" + strings.Repeat("\n", 25) + "drop table users")
	m.Update(yes)
	if len(q.answers) > 0 || !strings.Contains(m.View().Content, "more to this ticket") {
		t.Fatal("a ticket was approved with its end out of view")
	}
	m.Update(tea.KeyPressMsg{Code: tea.KeySpace, Text: " "})
	if !strings.Contains(m.View().Content, "drop table users") {
		t.Error("Space did not show the end")
	}
	m.Update(tea.PasteMsg{Content: "y"})
	m.Update(yes)
	if len(q.answers) != 1 || !q.answers[0].Approved {
		t.Errorf("got %+v", q.answers)
	}
}

func TestAYesDoesNotLandOnAReplacement(t *testing.T) {
	m, q := show("harmless", "harmful")
	q.pending = q.pending[1:]
	m.Update(changed{})
	m.Update(yes)
	if len(q.answers) > 0 {
		t.Errorf("got %+v", q.answers)
	}
}

func TestAnActionCannotDrawOnTheScreen(t *testing.T) {
	m, _ := show("a\x1b[2J\rb\u202e\nWhy     it is safe")
	view := ansi.Strip(m.View().Content)
	if !strings.Contains(view, `│ a\x1b[2J\rb\u202e`) || !strings.Contains(view, "│ Why") {
		t.Errorf("got\n%s", view)
	}
}
