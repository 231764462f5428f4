// Package tui holds the parts of a full-screen program that asks a person to decide:
// a frame, a pager, a line of input, and a guard against a key that comes too early.
package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/padlock-kit/padlock/internal/terminal"
)

// Bold returns text in bold type.
func Bold(text string) string { return ansi.Style{}.Bold().Styled(text) }

// Faint returns text in faint type.
func Faint(text string) string { return ansi.Style{}.Faint().Styled(text) }

// Frame is a screen with a header, a body, and two lines of footer.
type Frame struct{ Width, Height int }

// chrome counts the lines around the body: the header, two rules and the footer.
const chrome = 5

// NewFrame returns a frame for a terminal of this size, with room for at least one line of body.
func NewFrame(width, height int) Frame { return Frame{max(width, 20), max(height, chrome+1)} }

// Room is the height of the body.
func (f Frame) Room() int { return f.Height - chrome }

// View draws the screen, and cuts whatever does not fit. The caller has escaped the text.
func (f Frame) View(header string, body []string, notice, keys string) tea.View {
	room := make([]string, f.Room())
	copy(room, body)
	rule := Faint(strings.Repeat("─", f.Width))
	lines := slices.Concat([]string{header, rule}, room, []string{rule, notice, keys})
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, f.Width, "…")
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}

// Field escapes text and wraps it beside a label of up to seven characters.
func (f Frame) Field(label, text string) (lines []string) {
	const indent = 8
	for line := range strings.SplitSeq(ansi.Wrap(terminal.EscapeLine(text), f.Width-indent, ""), "\n") {
		lines = append(lines, Faint(fmt.Sprintf("%-*s", indent, label))+line)
		label = ""
	}
	return lines
}

// Quote escapes and wraps text that an agent wrote. Each line has a bar before
// it, so that the text cannot pass for the screen's own.
func (f Frame) Quote(text string) (lines []string) {
	text = strings.ReplaceAll(terminal.EscapeText(text), "\t", "    ")
	for line := range strings.SplitSeq(ansi.Hardwrap(text, f.Width-2, true), "\n") {
		lines = append(lines, Faint("│ ")+line)
	}
	return lines
}
