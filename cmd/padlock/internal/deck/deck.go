// Package deck is the crew's screen: its agents in a column, and beside them the selected
// agent's terminal and its questions.
//
// An agent's bytes are hostile. They go to an emulator, of which only the cells' text and
// colours are drawn. Every other text of the board is escaped.
package deck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/internal/tui"
)

// runner is what the deck needs of a [crew.Control].
type runner interface {
	Watch(ctx context.Context, see func(crew.Board)) error
	Terminal(ctx context.Context, agentID string) (io.ReadCloser, error)
	Type(ctx context.Context, agentID string, keys []byte) error
	Resize(ctx context.Context, agentID string, columns, rows int) error
	Stop(ctx context.Context, agentID string) error
	Answer(ctx context.Context, requestID string, yes bool) error
}

// Show runs the deck until the runner ends. Quitting calls stop, as the end of ctx does, and the
// deck stays up, saying so, until the runner has saved its agents' work or the person presses
// Ctrl+C again. The newest line of log is on the screen.
func Show(ctx context.Context, control *crew.Control, stop func(), log *Log) error {
	defer context.AfterFunc(ctx, stop)()
	m := newModel(control)
	m.stopRunner, m.log = stop, log
	if err := run(context.WithoutCancel(ctx), m, m); !errors.Is(err, crew.ErrNotRunning) {
		return err
	}
	return nil
}

// Log keeps the end of a runner's log, which cannot be printed while the deck is up. It is safe for concurrent use.
type Log struct {
	mu    sync.Mutex
	lines []string
}

// Add records a line, with the time.
func (l *Log) Add(line string) {
	const kept = 20
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines[max(len(l.lines)-kept+1, 0):], time.Now().Format(time.TimeOnly)+" "+line)
}

// Lines returns the lines that are kept, oldest first and not escaped.
func (l *Log) Lines() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}

// The deck's own messages, beside a [crew.Board].
type (
	redraw struct{}
	tick   struct{}
)

// run shows a screen that is built on m, until that screen quits or the runner ends.
func run(ctx context.Context, m *model, screen tea.Model) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	program := tea.NewProgram(screen, tea.WithoutSignalHandler(), tea.WithFPS(30))
	m.ctx, m.redraw = ctx, func() { program.Send(redraw{}) }
	go func() {
		cancel(m.runner.Watch(ctx, func(board crew.Board) { program.Send(board) }))
		program.Quit()
	}()
	if _, err := program.Run(); err != nil {
		return fmt.Errorf("the screen: %w", err)
	}
	if cause := context.Cause(ctx); errors.Is(cause, crew.ErrNotRunning) {
		return cause
	}
	return nil
}

// noticeTime is how long a notice hides the runner's log.
const noticeTime = 4 * time.Second

// mode says where keys go.
type mode int

const (
	browsing mode = iota
	// typing lasts even if the agent ends, so that the keys still being typed do not act as commands.
	typing
	confirmingStop
	confirmingQuit
)

type model struct {
	ctx        context.Context
	runner     runner
	stopRunner func()
	log        *Log
	redraw     func()
	now        func() time.Time

	window size
	// board lists the agents at work first, and then the others from the latest to end.
	board    crew.Board
	selected crew.Agent // the zero value if none
	pane     *pane      // nil if no agent is selected
	back     int        // how many lines the pane is scrolled back
	mode     mode
	quitting bool

	notice     string
	noticeEnds time.Time

	question crew.Request // the one on the screen, or the zero value
	pager    tui.Pager
	guard    tui.Guard
}

func newModel(r runner) *model { return &model{runner: r, now: time.Now} }

func (m *model) Init() tea.Cmd {
	return tea.Tick(time.Second, func(time.Time) tea.Msg { return tick{} })
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var next tea.Cmd
	guard, notice := m.guard, m.notice
	switch msg := msg.(type) {
	case tick:
		next = m.Init()
	case crew.Board:
		m.see(msg)
	case tea.WindowSizeMsg:
		m.window = size{msg.Width, msg.Height}
		m.show(m.question)
	case tea.PasteMsg:
		if m.mode == typing {
			m.typeAtAgent(msg)
		}
	case tea.KeyPressMsg:
		next = m.press(msg)
	}
	m.fitPane(m.paneSize())
	if _, pressed := msg.(tea.KeyPressMsg); pressed || m.notice != notice {
		m.noticeEnds = m.now().Add(noticeTime)
	} else if m.now().After(m.noticeEnds) {
		m.notice = ""
	}
	if m.guard != guard {
		next = tea.Batch(next, tea.Tick(m.guard.Wait(m.now()), func(time.Time) tea.Msg { return redraw{} }))
	}
	return m, next
}

// see stays on the selected agent, and on its question for as long as that question waits.
func (m *model) see(board crew.Board) {
	board.Agents = slices.Clone(board.Agents)
	slices.SortStableFunc(board.Agents, func(a, b crew.Agent) int {
		if hasEnded(a) && hasEnded(b) {
			return b.EndedAt.Compare(a.EndedAt)
		}
		return a.EndedAt.Compare(b.EndedAt)
	})
	m.board = board
	if at := m.place(); at >= 0 {
		m.selected = board.Agents[at]
	} else if len(board.Agents) > 0 && m.mode == browsing {
		m.selected = board.Agents[0]
	}
	if slices.ContainsFunc(board.Requests, func(r crew.Request) bool { return r.ID == m.question.ID }) {
		return
	}
	if m.question.ID != "" {
		m.notice = "That question no longer needs an answer."
	}
	m.choose(m.selected)
}

func hasEnded(agent crew.Agent) bool { return !agent.EndedAt.IsZero() }

// place returns where the selected agent is in the column, or -1.
func (m *model) place() int { return m.placeOf(m.selected.ID) }

func (m *model) placeOf(agentID string) int {
	return slices.IndexFunc(m.board.Agents, func(a crew.Agent) bool { return a.ID == agentID })
}

// choose selects an agent, with its oldest question.
func (m *model) choose(agent crew.Agent) {
	m.selected = agent
	var oldest crew.Request
	for _, request := range m.board.Requests {
		if request.AgentID == agent.ID {
			oldest = cmp.Or(oldest, request)
		}
	}
	m.show(oldest)
}

// show puts a question on the screen, unread.
func (m *model) show(question crew.Request) {
	m.question, m.pager = question, tui.NewPager(m.questionLines(question), m.frame().Room()-1)
	if question.ID != "" {
		m.notice = ""
		m.guard.Show(m.now())
	}
}

// fitPane follows the selected agent. A new size gets a new pane, which wraps the recent output afresh.
func (m *model) fitPane(size size) {
	if m.pane != nil && m.pane.agentID == m.selected.ID && m.pane.size == size {
		return
	}
	if m.pane != nil {
		m.pane.close()
	}
	m.pane, m.back = nil, 0
	if m.selected.ID != "" && size.columns > 0 && size.rows > 0 {
		m.pane = openPane(m.ctx, m.runner, m.selected.ID, size, m.redraw)
	}
}

func (m *model) picture() picture {
	if m.pane == nil {
		return picture{}
	}
	return m.pane.picture()
}
