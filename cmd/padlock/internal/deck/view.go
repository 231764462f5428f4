package deck

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/shell"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/internal/tui"
)

const (
	minColumns, minRows = 40, 10
	// columnWidth is the width of the column of agents, which a window narrower than wideEnough goes without.
	columnWidth, wideEnough = 26, 70
	divider                 = " │ "
	// headRows counts the lines above a working agent's terminal: its title, what it is doing, and a rule.
	headRows = 3
	// bodyTop is the row at which a frame's body starts.
	bodyTop = 2
)

func (m *model) frame() tui.Frame { return tui.NewFrame(m.window.columns, m.window.rows) }

func (m *model) isTooSmall() bool { return m.window.columns < minColumns || m.window.rows < minRows }

// indent is the column at which the selected agent's side starts.
func (m *model) indent() int {
	if m.window.columns < wideEnough {
		return 0
	}
	return columnWidth + ansi.StringWidth(divider)
}

// side is the frame in which the selected agent's texts are wrapped.
func (m *model) side() tui.Frame { return tui.NewFrame(m.window.columns-m.indent(), m.window.rows) }

func (m *model) paneSize() size {
	if m.isTooSmall() {
		return size{}
	}
	return size{m.side().Width, m.side().Room() - headRows}
}

func (m *model) View() tea.View {
	if m.isTooSmall() {
		return m.frame().View("Window too small", []string{fmt.Sprintf("It needs %dx%d.", minColumns, minRows)}, "", "")
	}
	if len(m.board.Agents) == 0 {
		return m.frame().View(m.header(), m.welcome(), m.status(), m.keys())
	}
	head := m.head()
	rows, picture := m.frame().Room()-len(head), m.picture()
	output, start := picture.window(max(rows, 0), m.back)
	view := m.frame().View(m.header(), m.besideAgents(slices.Concat(head, output)), m.status(), m.keys())
	if at := picture.cursor; m.mode == typing && at != nil && at.Y >= start && at.Y < start+rows {
		view.Cursor = tea.NewCursor(m.indent()+at.X, bodyTop+len(head)+at.Y-start)
	}
	return view
}

func (m *model) header() string {
	spent := 0.0
	for _, agent := range m.board.Agents {
		spent += agent.SpentUSD
	}
	header := tui.Bold("Padlock crew")
	if waiting := len(m.needs()); waiting > 0 {
		header += "   " + paint(crew.NeedsYou, fmt.Sprintf("%d waiting for you (Tab)", waiting))
	}
	return header + fmt.Sprintf("   %d at work   %d ended   $%.2f", m.atWork(), len(m.board.Agents)-m.atWork(), spent)
}

func (m *model) welcome() []string {
	if m.board.Name == "" {
		return nil
	}
	text := fmt.Sprintf(`No task has come yet. Send one from a checkout, in another terminal:

  padlock send --to %s --code -m "Fix the failing test"

Or have a lead agent split a larger request into tasks:

  padlock crew tower "Document every exported name"

Each agent then appears here, with its terminal and its questions.`, terminal.EscapeLine(shell.Quote(m.board.Name)))
	return strings.Split(ansi.Wrap(text, m.window.columns, ""), "\n")
}

func paint(state crew.State, text string) string {
	switch state {
	case crew.NeedsYou:
		return ansi.Style{}.Bold().ForegroundColor(ansi.Yellow).Styled(text)
	case crew.Done:
		return ansi.Style{}.ForegroundColor(ansi.Green).Styled(text)
	case crew.Failed:
		return ansi.Style{}.ForegroundColor(ansi.Red).Styled(text)
	}
	return text
}

// besideAgents puts the column of agents to the left of lines.
func (m *model) besideAgents(lines []string) []string {
	if m.indent() == 0 {
		return lines
	}
	body := make([]string, m.frame().Room())
	copy(body, lines)
	column := make([]string, len(body))
	fitting := (len(body) - 1) / 2 // Each agent has two lines, and the last line counts those out of view.
	first := max(min(m.place()-fitting/2, len(m.board.Agents)-fitting), 0)
	shown := m.board.Agents[first:min(first+fitting, len(m.board.Agents))]
	for i, agent := range shown {
		column[2*i], column[2*i+1] = m.entry(agent)
	}
	if len(shown) < len(m.board.Agents) {
		column[len(column)-1] = tui.Faint(
			fmt.Sprintf("  %d to %d of %d", first+1, first+len(shown), len(m.board.Agents)))
	}
	for i, left := range column {
		left = ansi.Truncate(left, columnWidth, "…")
		body[i] = left + strings.Repeat(" ", columnWidth-ansi.StringWidth(left)) + tui.Faint(divider) + body[i]
	}
	return body
}

func (m *model) entry(agent crew.Agent) (name, facts string) {
	name = "  " + keepEnd(agent.Task, columnWidth-2)
	if agent.ID == m.selected.ID {
		name = tui.Bold("▸" + name[1:])
	}
	end := agent.EndedAt
	if !hasEnded(agent) {
		end = m.now()
	}
	state := paint(agent.State, fmt.Sprintf("%-10s", terminal.EscapeLine(string(agent.State))))
	return name, fmt.Sprintf("  %s%7s%7s", state, clock(int(end.Sub(agent.StartedAt).Seconds())),
		fmt.Sprintf("$%.2f", agent.SpentUSD))
}

// keepEnd escapes a task's id, and shortens it from the left, since the tasks of one tower differ at the end.
func keepEnd(id string, width int) string {
	id = terminal.EscapeLine(id)
	if over := ansi.StringWidth(id) - width; over > 0 {
		return ansi.TruncateLeft(id, over+1, "…")
	}
	return id
}

func clock(seconds int) string {
	if seconds < 3600 {
		return fmt.Sprintf("%d:%02d", max(seconds, 0)/60, max(seconds, 0)%60)
	}
	return fmt.Sprintf("%dh%02d", seconds/3600, seconds/60%60)
}

// head is what stands above the selected agent's terminal.
func (m *model) head() []string {
	agent, side := m.selected, m.side()
	about := fmt.Sprintf("  %s, from %s", agent.Role, agent.From)
	if agent.BudgetUSD != nil {
		about += fmt.Sprintf(", budget $%.2f", *agent.BudgetUSD)
	}
	head := []string{tui.Bold(keepEnd(agent.Task, side.Width*2/3)) + tui.Faint(terminal.EscapeLine(about))}
	detail := terminal.EscapeLine(agent.Detail)
	wrap := func(text string) []string { return strings.Split(ansi.Wrap(text, side.Width, ""), "\n") }
	switch {
	case m.question.ID != "" && m.mode != typing:
		head = append(head, m.pager.View()...)
	case agent.State == crew.Working || m.mode == typing:
		head = append(head, detail)
	case agent.State == crew.NeedsYou:
		head = slices.Concat(head, wrap(detail), wrap(terminal.EscapeLine(
			fmt.Sprintf("%s answers with: padlock reply %s -m TEXT", agent.From, shell.Quote(agent.Task)))))
	default:
		head = append(head, wrap(terminal.EscapeLine(string(agent.State))+": "+detail)...)
	}
	return append(head, tui.Faint(strings.Repeat("─", side.Width)))
}

var questionTitles = map[crew.RequestKind]string{
	crew.AskPermission: "The agent asks for permission",
	crew.AskEgress:     "The agent was refused a host",
	crew.AskAction:     "No allowance covers this action",
}

// questionLines breaks prose between words. That drops spaces, so a tool's input is broken at the edge instead.
func (m *model) questionLines(question crew.Request) []string {
	prose, input := question.Text, ""
	if at := strings.IndexByte(prose, '\n'); at >= 0 && question.Kind == crew.AskPermission {
		prose, input = prose[:at], prose[at:]
	}
	prose = ansi.Wrap(terminal.EscapeText(prose), m.side().Width-len("| "), "")
	return append([]string{paint(crew.NeedsYou, questionTitles[question.Kind])}, m.side().Quote(prose+input)...)
}

// status is the line above the keys.
func (m *model) status() string {
	switch {
	case m.mode == confirmingStop:
		return tui.Bold("Stop this agent? Its task fails, with the work done so far.")
	case m.mode == confirmingQuit:
		return tui.Bold(fmt.Sprintf("Stop the crew and its %s? Commits are saved, and tasks wait again.",
			phrase.Count(m.atWork(), "agent")))
	case m.isStopping():
		return tui.Bold("Stopping: saving the agents' work, and giving their tasks back…")
	case m.notice != "":
		return tui.Bold(terminal.EscapeLine(m.notice))
	case m.mode == typing && hasEnded(m.selected):
		return tui.Bold("The agent has ended, so your keys go nowhere.")
	case m.mode == typing:
		return tui.Bold("Your keys go to the agent.")
	case m.back > 0:
		return tui.Bold("Earlier output: PgDn goes forward.")
	}
	if events := m.log.Lines(); len(events) > 0 {
		return tui.Faint(terminal.EscapeLine(events[len(events)-1]))
	}
	return ""
}

func (m *model) keys() string {
	const allKeys = "↑↓ agents   Tab who needs you   Enter type   PgUp earlier   x stop   q quit"
	switch {
	case m.mode == typing:
		return leaveKeys + " back to the deck"
	case m.mode != browsing:
		return "y stop   any other key goes back"
	case m.isStopping():
		return "Ctrl+C close the deck, while the saving goes on"
	case m.question.ID != "" && m.guard.Wait(m.now()) > 0:
		return tui.Faint("Read it first…")
	case m.question.ID != "" && !m.pager.SeenToEnd():
		return tui.Bold(phrase.Count(m.pager.Below(), "more line")+": Space shows the rest") +
			"   n no   Tab next   ↑↓ agents   q quit"
	case m.question.ID != "":
		return tui.Bold("Approve?  y yes   n no") + "   Tab next   ↑↓ agents   x stop   q quit"
	case len(m.board.Agents) == 0:
		return "q quit"
	case m.window.columns < ansi.StringWidth(allKeys):
		return "↑↓ agents  Enter type  x stop  q quit"
	case hasEnded(m.selected):
		return "↑↓ agents   Tab who needs you   PgUp earlier   q quit"
	}
	return allKeys
}
