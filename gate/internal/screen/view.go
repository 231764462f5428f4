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
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/internal/tui"
)

func (m *model) View() tea.View {
	body := m.pager.View()
	if m.shown.ID == "" {
		body = []string{"No ticket needs an answer."}
	}
	body = slices.Concat(body, m.allowedLines(), m.queueLines(), m.recentLines())
	notice := terminal.EscapeLine(m.notice)
	if m.prompt != nil {
		return m.frame.View(m.header(), body, m.prompt.View(m.frame.Width), cmp.Or(notice, "Enter send   Esc back"))
	}
	if below := m.pager.Below(); below > 0 && notice == "" {
		notice = phrase.Count(below, "more line") + ": Space or ↓ shows them."
	}
	if notice != "" {
		return m.frame.View(m.header(), body, tui.Bold(notice), m.answerKeys())
	}
	return m.frame.View(m.header(), body, m.otherKeys(), m.answerKeys())
}

func (m *model) header() string {
	mode := tui.Bold("auto") + " (plain reads pass by rule)"
	if m.state.Locked {
		mode = tui.Bold("manual") + " (set by the managed policy)"
	} else if m.state.Mode == profile.Manual {
		mode = tui.Bold("manual") + " (everything is asked)"
	}
	waiting := fmt.Sprintf("%d waiting", len(m.state.Pending))
	if len(m.state.Pending) > 1 {
		waiting = fmt.Sprintf("%d of %s", m.at+1, waiting)
	}
	return fmt.Sprintf("%s   mode: %s   %s", tui.Bold("Padlock gate"), mode, waiting)
}

func (m *model) answerKeys() string {
	if m.shown.ID == "" {
		return ""
	} else if m.guard.Wait(m.now()) > 0 {
		return tui.Faint("Read it first…")
	}
	keys := "Approve?  y yes   n no   r no, with a reason"
	if m.shown.Repeatable {
		keys += "   a allow such reads for a while"
	}
	return tui.Bold(keys)
}

func (m *model) otherKeys() string {
	keys := "Shift+Tab auto/manual   q quit"
	if len(m.state.Allowed) > 0 {
		keys = "x end allowances   " + keys
	}
	if len(m.state.Pending) > 1 {
		keys = "←/→ other tickets   " + keys
	}
	return keys
}

// section lays out a list under the ticket, with each item on one line.
func section(title string, items []string) []string {
	if len(items) == 0 {
		return nil
	}
	lines := []string{"", tui.Faint(title)}
	for _, item := range items {
		lines = append(lines, tui.Faint("  "+terminal.EscapeLine(item)))
	}
	return lines
}

// gist is the start of an action, on one line.
func (m *model) gist(action string) string {
	start := strings.ToValidUTF8(action[:min(len(action), 4*m.frame.Width)], "")
	return strings.Join(strings.Fields(start), " ")
}

func (m *model) allowedLines() []string {
	var items []string
	for _, a := range m.state.Allowed {
		items = append(items, a.String())
	}
	return section("Allowed", items)
}

func (m *model) queueLines() []string {
	var items []string
	for i, t := range m.state.Pending {
		if i != m.at {
			items = append(items, fmt.Sprintf("%-2d  %-5s  %s  %s", i+1, t.Risk, t.Profile, m.gist(t.Action)))
		}
	}
	return section("Also waiting", items)
}

func (m *model) recentLines() []string {
	var items []string
	for _, r := range slices.Backward(m.state.Recent) {
		items = append(items,
			fmt.Sprintf("%-6s  %-9s  %s  %s", r.Status, cmp.Or(r.By, "-"), r.Profile, m.gist(r.Action)))
	}
	return section("Recent", items)
}

// ticketLines lays out all of a ticket.
func ticketLines(t ticket.Ticket, frame tui.Frame) []string {
	if t.ID == "" {
		return nil
	}
	colour := ansi.Red
	if t.Risk == source.Read {
		colour = ansi.Green
	}
	risk := strings.ToUpper(terminal.EscapeLine(string(t.Risk)))
	if t.Production {
		risk = "PRODUCTION " + risk
	}
	lines := []string{ansi.Style{}.Bold().ForegroundColor(colour).Styled(risk) +
		terminal.EscapeLine(fmt.Sprintf("  %s on %s", t.Tool, t.Profile))}
	lines = append(lines, frame.Field("Target", t.Target)...)
	lines = append(lines, frame.Field("Ticket", fmt.Sprintf("%s, from agent %s, expires at %s",
		t.ID, t.Connection, t.Expires.Local().Format(time.TimeOnly)))...)
	if changes := t.Changes(); changes != "" {
		lines = append(lines, frame.Field("Changes", changes)...)
	}
	for _, reason := range t.Reasons {
		lines = append(lines, frame.Field("Why", reason)...)
	}
	return slices.Concat(lines, []string{""}, frame.Quote(t.Action))
}
