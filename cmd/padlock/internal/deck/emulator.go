package deck

import (
	"io"
	"strings"
	"sync/atomic"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"github.com/padlock-kit/padlock/internal/terminal"
)

const (
	historyLines = 500
	// maxCellBytes is room for any emoji, and not for a tower of combining marks.
	maxCellBytes = 40
)

type size struct{ columns, rows int }

// picture is an agent's terminal at one moment. Its lines hold printable text and colours, and nothing else.
type picture struct {
	// lines starts with those that have scrolled away, and leaves out blank ones under the cursor.
	lines []string
	// top is the first line that has not scrolled away.
	top int
	// cursor counts its rows from the first of lines. It is nil if the agent hides it.
	cursor *uv.Position
	ended  bool
}

// window returns the newest rows of the picture, or those that are back lines earlier, and where they start.
func (p picture) window(rows, back int) (lines []string, start int) {
	start = max(max(p.top, len(p.lines)-rows)-back, 0)
	return p.lines[start:min(start+rows, len(p.lines))], start
}

// keyModes are the settings by which an agent chooses how keys are sent to it.
type keyModes struct{ cursorKeys, bracketedPaste atomic.Bool }

func (k *keyModes) set(mode ansi.Mode, on bool) {
	switch mode {
	case ansi.ModeCursorKeys:
		k.cursorKeys.Store(on)
	case ansi.ModeBracketedPaste:
		k.bracketedPaste.Store(on)
	}
}

// emulator turns an agent's bytes into pictures. One goroutine uses it.
type emulator struct {
	size  size
	modes *keyModes
	vt    *vt.Emulator
}

func newEmulator(size size, modes *keyModes) *emulator {
	e := &emulator{size: size, modes: modes}
	e.reset()
	return e
}

func (e *emulator) reset() {
	e.vt = vt.NewEmulator(e.size.columns, e.size.rows)
	e.vt.SetScrollbackSize(historyLines)
	// Queries get no answer, just as when nobody watches. Old output is replayed to
	// each new emulator, and a late answer would reach the agent as typed text.
	_ = e.vt.InputPipe().(io.Closer).Close() // Closing a pipe cannot fail.
	e.vt.SetCallbacks(vt.Callbacks{
		EnableMode:  func(mode ansi.Mode) { e.modes.set(mode, true) },
		DisableMode: func(mode ansi.Mode) { e.modes.set(mode, false) },
	})
	const hyperlink = 8
	e.vt.RegisterOscHandler(hyperlink, func([]byte) bool { return true })
	// The library loops as often as a count says, and trusts margins to lie on the screen.
	e.limit("@IPXZbs", e.size.columns)
	e.limit("LMSTr", e.size.rows)
}

// limit lowers the numbers in the control sequences that end in these letters, before the library acts on them.
func (e *emulator) limit(finals string, most int) {
	for _, final := range finals {
		e.vt.RegisterCsiHandler(int(final), func(params ansi.Params) (handled bool) {
			for i, param := range params {
				if number := param.Param(0); number > most || number < 0 {
					params[i] = ansi.Param(most)
				}
			}
			return false
		})
	}
}

// write starts again with a blank screen if the bytes make the library panic.
func (e *emulator) write(output []byte) {
	defer func() {
		if recover() != nil {
			e.reset()
			_, _ = e.vt.WriteString("[padlock] Some output could not be shown.\r\n")
		}
	}()
	_, _ = e.vt.Write(output) // Only a closed emulator fails.
}

func (e *emulator) picture() (p picture) {
	if !e.vt.IsAltScreen() {
		p.top = e.vt.ScrollbackLen()
	}
	for y := range p.top {
		p.lines = append(p.lines, e.line(y, e.vt.ScrollbackCellAt))
	}
	for y := range e.size.rows {
		p.lines = append(p.lines, e.line(y, e.vt.CellAt))
	}
	cursor := e.vt.CursorPosition().Add(uv.Pos(0, p.top))
	for len(p.lines) > cursor.Y+1 && p.lines[len(p.lines)-1] == "" {
		p.lines = p.lines[:len(p.lines)-1]
	}
	if !e.vt.CursorHidden() {
		p.cursor = &cursor
	}
	return p
}

// line copies only the text and the style of each cell.
func (e *emulator) line(y int, cellAt func(x, y int) *uv.Cell) string {
	var line uv.Line
	for x := 0; x < e.size.columns; x += line[len(line)-1].Width {
		cell := cellAt(x, y)
		if cell == nil {
			break
		}
		shown := uv.Cell{Content: cell.Content, Width: cell.Width, Style: cell.Style}
		if cell.Width < 1 || x+cell.Width > e.size.columns {
			shown.Content, shown.Width = " ", 1
		} else if len(cell.Content) > maxCellBytes || terminal.EscapeLine(cell.Content) != cell.Content {
			shown.Content, shown.Width = "\uFFFD", 1
		}
		line = append(line, shown)
	}
	return strings.TrimRight(line.Render(), " ")
}
