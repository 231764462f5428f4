package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/padlock-kit/padlock/gate/internal/profile"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
	"github.com/padlock-kit/padlock/internal/terminal"
)

// chrome is the lines around the body: a header and a rule, a rule and two of footer.
const chrome = 5

func (m *model) room() int { return m.height - chrome }

func bold(text string) string  { return ansi.Style{}.Bold().Styled(text) }
func faint(text string) string { return ansi.Style{}.Faint().Styled(text) }

func (m *model) View() tea.View {
	body := make([]string, m.room())
	shown := copy(body, m.lines[m.top:])
	keys := "Shift+Tab auto/manual   q quit"
	if m.shown.ID == "" {
		shown = copy(body, []string{"No ticket needs an answer."})
	} else {
		keys = bold("Approve?  y yes   n no") + "   " + keys
	}
	if shown+2 < len(body) && len(m.state.Recent) > 0 {
		copy(body[shown+1:], m.recentLines())
	}
	notice := m.notice
	if below := len(m.lines) - m.top - m.room(); below > 0 && notice == "" {
		notice = fmt.Sprintf("%d more lines: Space or ↓ shows them.", below)
	}
	rule := faint(strings.Repeat("─", m.width))
	lines := slices.Concat([]string{m.header(), rule}, body, []string{rule, bold(notice), keys})
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}

func (m *model) header() string {
	mode := bold("auto") + " (plain reads pass by rule)"
	if m.state.Locked {
		mode = bold("manual") + " (set by the managed policy)"
	} else if m.state.Mode == profile.Manual {
		mode = bold("manual") + " (everything is asked)"
	}
	return fmt.Sprintf("%s   mode: %s   %d waiting", bold("Padlock gate"), mode, len(m.state.Pending))
}

func (m *model) recentLines() []string {
	lines := []string{faint("Recent")}
	for _, report := range slices.Backward(m.state.Recent) {
		lines = append(lines, faint(terminal.EscapeLine(fmt.Sprintf("%-6s  %-6s  %s  %s",
			report.Status, cmp.Or(report.By, "-"), report.Profile, strings.Join(strings.Fields(report.Action), " ")))))
	}
	return lines
}

// ticketLines lays out all of a ticket. Each line of the action has a bar before
// it, so that an agent's text cannot pass for the screen's own.
func ticketLines(t ticket.Ticket, width int) (lines []string) {
	if t.ID == "" {
		return nil
	}
	colour := ansi.Red
	if t.Risk == source.Read {
		colour = ansi.Green
	}
	risk := ansi.Style{}.Bold().ForegroundColor(colour).Styled(strings.ToUpper(terminal.EscapeLine(string(t.Risk))))
	lines = append(lines, risk+terminal.EscapeLine(fmt.Sprintf("  %s on %s", t.Tool, t.Profile)))
	field := func(label, text string) {
		for line := range strings.SplitSeq(ansi.Wrap(terminal.EscapeLine(text), width-8, ""), "\n") {
			lines, label = append(lines, faint(fmt.Sprintf("%-8s", label))+line), ""
		}
	}
	field("Target", t.Target)
	field("Ticket", fmt.Sprintf("%s, from agent %s, expires at %s",
		t.ID, t.Connection, t.Expires.Local().Format(time.TimeOnly)))
	for _, reason := range t.Reasons {
		field("Why", reason)
	}
	lines = append(lines, "")
	action := strings.ReplaceAll(terminal.EscapeText(t.Action), "\t", "    ")
	for line := range strings.SplitSeq(ansi.Hardwrap(action, width-2, true), "\n") {
		lines = append(lines, faint("│ ")+line)
	}
	return lines
}
