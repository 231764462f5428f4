package screen

import (
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/padlock-kit/padlock/gate/internal/hub"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
	"github.com/padlock-kit/padlock/internal/tui"
)

type queue struct {
	Hub
	pending []ticket.Ticket
	answers []answer
	clock   time.Time
}

type answer struct {
	id string
	hub.Answer
}

func (q *queue) State() hub.State { return hub.State{Pending: q.pending} }

func (q *queue) Answer(about ticket.Binding, _ ticket.Approver, a hub.Answer) error {
	at := slices.IndexFunc(q.pending, func(t ticket.Ticket) bool { return t.Binding == about })
	if at < 0 {
		return hub.ErrNotPending
	}
	q.answers, q.pending = append(q.answers, answer{about.ID, a}), slices.Delete(slices.Clone(q.pending), at, at+1)
	return nil
}

// read lets the person look at the screen.
func (q *queue) read() { q.clock = q.clock.Add(tui.ReactionTime) }

func (q *queue) want(t *testing.T, want ...answer) {
	t.Helper()
	if !slices.Equal(q.answers, want) {
		t.Errorf("got %+v, want %+v", q.answers, want)
	}
}

// show returns a screen whose first ticket, a, has been in view for a while.
func show(actions ...string) (*model, *queue) {
	q := &queue{clock: time.Now()}
	for i, action := range actions {
		q.pending = append(q.pending, ticket.Ticket{Binding: ticket.Binding{ID: string(rune('a' + i))}, Action: action})
	}
	m := &model{hub: q, now: func() time.Time { return q.clock }, frame: tui.NewFrame(80, 24)}
	m.Update(changed{})
	q.read()
	return m, q
}

var (
	yes   = tea.KeyPressMsg{Code: 'y', Text: "y"}
	enter = tea.KeyPressMsg{Code: tea.KeyEnter}
)

func typeText(m *model, text string) {
	for _, r := range text {
		m.Update(tea.KeyPressMsg{Code: r, Text: string(r)})
	}
}

func TestADoublePressAnswersOneTicket(t *testing.T) {
	for _, keys := range []string{"yy", "yn", "ny", "nn", "yr", "ya"} {
		m, q := show("harmless", "delete from users")
		typeText(m, keys[:1])
		m.Update(changed{})
		typeText(m, keys[1:])
		m.Update(enter)
		q.want(t, answer{"a", hub.Answer{Approve: keys[0] == 'y'}})
	}
}

func TestAKeyDoesNotLandOnATicketThatArrivesWithIt(t *testing.T) {
	m, q := show()
	q.pending = []ticket.Ticket{{Binding: ticket.Binding{ID: "a"}}}
	m.Update(changed{})
	m.Update(yes)
	q.want(t)
	q.read()
	m.Update(yes)
	q.want(t, answer{"a", hub.Answer{Approve: true}})
}

func TestTheChosenTicketStaysInView(t *testing.T) {
	m, q := show("one", "two", "three")
	m.Update(tea.KeyPressMsg{Code: tea.KeyLeft})
	q.read()
	q.pending = q.pending[1:]
	m.Update(changed{})
	typeText(m, "rquery too wide")
	m.Update(enter)
	q.want(t, answer{"c", hub.Answer{Note: "query too wide"}})
}

func TestTypingOutlastsAWithdrawnTicket(t *testing.T) {
	m, q := show("one", "two")
	typeText(m, "r")
	q.pending = q.pending[1:]
	m.Update(changed{})
	q.read()
	typeText(m, "you may not")
	m.Update(enter)
	q.want(t)
	if !strings.Contains(m.View().Content, "withdrawn before the answer") {
		t.Errorf("got\n%s", m.View().Content)
	}
}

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
	if len(q.answers) != 1 || !q.answers[0].Approve {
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
