package deck

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/internal/tui"
)

// bench is a deck, and the runner behind it. The tests in e2e/crew use a real runner.
type bench struct {
	runner
	t      *testing.T
	deck   *model
	board  crew.Board
	clock  time.Time
	output func() io.Reader
	acts   []string
	typed  chan string
	drawn  chan struct{}
}

func (b *bench) Terminal(context.Context, string) (io.ReadCloser, error) {
	return io.NopCloser(b.output()), nil
}
func (b *bench) Resize(context.Context, string, int, int) error { return nil }
func (b *bench) Stop(_ context.Context, id string) error        { return b.act("stop " + id) }

func (b *bench) Answer(_ context.Context, id string, yes bool) error {
	b.board.Requests = slices.DeleteFunc(slices.Clone(b.board.Requests),
		func(r crew.Request) bool { return r.ID == id })
	return b.act(fmt.Sprint(id, " ", yes))
}

func (b *bench) Type(_ context.Context, _ string, keys []byte) error {
	b.typed <- string(keys)
	return nil
}

func (b *bench) act(what string) error {
	b.acts = append(b.acts, what)
	return nil
}

// newBench shows two agents, a and b, in a window of 80x24.
func newBench(t *testing.T, output func() io.Reader) *bench {
	b := &bench{t: t, clock: time.Now(), output: output, typed: make(chan string, 16), drawn: make(chan struct{}, 1)}
	b.deck = &model{
		ctx: t.Context(), runner: b, now: func() time.Time { return b.clock },
		stopRunner: func() { _ = b.act("quit") }, log: new(Log),
		redraw: func() {
			select {
			case b.drawn <- struct{}{}:
			default:
			}
		},
	}
	b.board.Name = "crew"
	for _, id := range []string{"a", "b"} {
		b.board.Agents = append(b.board.Agents,
			crew.Agent{ID: id, Task: "task-" + id, From: "planner", State: crew.Working, StartedAt: b.clock})
	}
	b.deck.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	b.deck.Update(b.board)
	return b
}

func saying(text string) func() io.Reader { return func() io.Reader { return strings.NewReader(text) } }

func (b *bench) ask(agent, id, text string) {
	b.board.Requests = append(b.board.Requests, crew.Request{ID: id, AgentID: agent, Kind: crew.AskAction, Text: text})
	b.deck.Update(b.board)
}

// read lets the person look at the screen.
func (b *bench) read() { b.clock = b.clock.Add(tui.ReactionTime) }

var (
	tab   = tea.KeyPressMsg{Code: tea.KeyTab}
	enter = tea.KeyPressMsg{Code: tea.KeyEnter}
	leave = tea.KeyPressMsg{Code: ']', Mod: tea.ModCtrl}
)

func (b *bench) press(keys string) {
	for _, r := range keys {
		b.deck.Update(tea.KeyPressMsg{Code: r, Text: string(r)})
	}
}

func (b *bench) did(want ...string) {
	b.t.Helper()
	if !slices.Equal(b.acts, want) {
		b.t.Fatalf("the runner was told %q, want %q", b.acts, want)
	}
}

func (b *bench) shows(parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		if screen := ansi.Strip(b.deck.View().Content); !strings.Contains(screen, part) {
			b.t.Fatalf("%q is missing from:\n%s", part, screen)
		}
	}
}

func (b *bench) awaitOutput() {
	for !b.deck.picture().ended {
		<-b.drawn
	}
}

func TestAYesGoesOnlyToAQuestionThatWasRead(t *testing.T) {
	b := newBench(t, saying(""))
	b.ask("b", "1", "Push?")
	b.ask("b", "2", "Merge?"+strings.Repeat("\na commit", 30))
	b.read()
	b.press("y") // The question is another agent's, and is not on the screen.
	b.deck.Update(tab)
	b.shows("2 waiting for you", "Push?", "Read it first")
	b.press("y")
	b.did()
	b.read()
	b.press("yy")
	b.did("1 true")

	b.read()
	b.shows("Merge?", "more lines")
	b.press("y  ")
	b.deck.Update(tea.WindowSizeMsg{Width: 30, Height: 5})
	b.read()
	b.press(strings.Repeat(" ", 200) + "y")
	b.deck.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	b.read()
	b.press("y")
	b.did("1 true")
	b.press("  y")
	b.did("1 true", "2 true")
}

func TestAWithdrawnQuestionDoesNotPassItsYesOn(t *testing.T) {
	b := newBench(t, saying(""))
	b.ask("a", "1", "Harmless?")
	b.ask("a", "2", "Harmful?")
	b.read()
	b.board.Requests = b.board.Requests[1:]
	b.deck.Update(b.board)
	b.press("y")
	b.read()
	b.deck.Update(tea.PasteMsg{Content: "y"})
	b.press("n")
	b.did("2 false")
}

func TestStoppingAndQuittingAreConfirmed(t *testing.T) {
	b := newBench(t, saying(""))
	b.ask("b", "1", "Push?")
	b.press("jxn")
	b.read()
	b.press("xyyqn")
	b.did("stop b")
	b.press("qy")
	b.did("stop b", "quit")
	b.shows("saving the agents' work")
}

func TestKeysGoToTheAgentUntilThePersonLeaves(t *testing.T) {
	b := newBench(t, saying("\x1b[?1h\x1b[?2004h\x1b[6n\x1b[c"))
	b.awaitOutput()
	b.deck.Update(enter)
	b.ask("a", "1", "Push?")
	b.read()
	b.press("yÄ")
	b.deck.Update(tea.KeyPressMsg{Code: 'c', Mod: tea.ModCtrl})
	b.deck.Update(tea.KeyPressMsg{Code: tea.KeyUp})
	b.deck.Update(tea.PasteMsg{Content: "text"})
	const want = "yÄ\x03\x1bOA\x1b[200~text\x1b[201~"
	for got := ""; got != want; {
		got += <-b.typed
		if !strings.HasPrefix(want, got) {
			t.Fatalf("the agent got %q, want %q", got, want)
		}
	}
	b.board.Agents[0].EndedAt = b.clock
	b.deck.Update(b.board)
	b.press("qy")
	b.deck.Update(leave)
	b.press("y")
	b.did()
}

func TestEarlierOutputCanBeRead(t *testing.T) {
	b := newBench(t, saying("first\r\n"+strings.Repeat("more\r\n", 25)+"last"))
	b.awaitOutput()
	b.shows("last")
	b.deck.Update(tea.KeyPressMsg{Code: tea.KeyPgUp})
	b.shows("first")
}

func TestEveryWindowHoldsTheScreen(t *testing.T) {
	b := newBench(t, saying(hostile))
	for i := range 30 {
		b.board.Agents = append(b.board.Agents, crew.Agent{
			ID: fmt.Sprint(i), Task: hostile, From: hostile, Detail: hostile, State: crew.NeedsYou, StartedAt: b.clock,
		})
	}
	b.deck.log.Add(hostile)
	b.ask("29", "1", hostile)
	for _, window := range []size{{80, 24}, {200, 60}, {70, 10}, {40, 10}, {20, 6}} {
		b.deck.Update(tea.WindowSizeMsg{Width: window.columns, Height: window.rows})
		for range 2 {
			b.deck.Update(tab)
			if b.deck.pane != nil {
				b.awaitOutput()
			}
			lines := strings.Split(b.deck.View().Content, "\n")
			checkLines(t, lines, window.columns)
			if len(lines) != window.rows {
				t.Errorf("%v has %d lines", window, len(lines))
			}
		}
	}
}

func TestAnEmptyDeckSaysHowToSendWork(t *testing.T) {
	b := newBench(t, saying(""))
	b.deck.Update(crew.Board{Name: "builders"})
	b.shows("padlock send --to builders", "padlock crew tower")
}
