package tui

import (
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/padlock-kit/padlock/internal/terminal"
)

// maxInput bounds an [Input], in characters.
const maxInput = 500

// Input is one line that a person types. Its owner handles Enter and Esc.
type Input struct {
	Label string
	text  []rune
}

// Press takes a character, Backspace, or Ctrl+U to start again.
func (in *Input) Press(key tea.KeyPressMsg) {
	switch key.String() {
	case "backspace", "ctrl+h":
		in.text = in.text[:max(len(in.text)-1, 0)]
	case "ctrl+u":
		in.text = nil
	default:
		in.Insert(key.Text)
	}
}

// Insert adds text, with a space in place of each line break or other control character.
func (in *Input) Insert(text string) {
	for _, r := range text {
		if unicode.IsControl(r) {
			r = ' '
		}
		if len(in.text) < maxInput {
			in.text = append(in.text, r)
		}
	}
}

// Text returns what was typed, without the spaces around it.
func (in *Input) Text() string { return strings.TrimSpace(string(in.text)) }

// View returns the label, the text and a cursor. It keeps the end in view.
func (in *Input) View(width int) string {
	line := Bold(terminal.EscapeLine(in.Label)) + " " + terminal.EscapeLine(string(in.text)) + "█"
	if over := ansi.StringWidth(line) - width; over > 0 {
		return ansi.TruncateLeft(line, over+1, "…")
	}
	return line
}
