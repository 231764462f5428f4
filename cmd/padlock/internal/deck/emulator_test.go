package deck

import (
	"io"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/padlock-kit/padlock/internal/terminal"
)

// hostile sets the title and the clipboard, makes a link, asks questions, and reorders text.
const hostile = "\x1b]0;title\a\x1b]52;c;aGk=\a\x1b]8;;http://link.invalid\x1b\\link\x1b]8;;\x1b\\\x1b[6n\x1b[c" +
	"\x1b]11;?\a\x1bP+q544e\x1b\\\x1b_Ga=q\x1b\\\a\u009b6n\x9b6n\u202egnp.exe \x1b[31m鍵🔐\x1b[m\xff\r\n"

var colours = regexp.MustCompile("\x1b\\[[0-9;:]*m")

// checkLines fails unless the lines fit, and hold only printable text and colours.
func checkLines(t *testing.T, lines []string, width int) {
	t.Helper()
	for _, line := range lines {
		if text := colours.ReplaceAllString(line, ""); terminal.EscapeLine(text) != text {
			t.Fatalf("%q would reach the terminal", line)
		} else if ansi.StringWidth(text) > width {
			t.Fatalf("%q is wider than %d", text, width)
		}
	}
}

func emulate(output string) picture {
	e := newEmulator(size{30, 5}, new(keyModes))
	e.write([]byte(output))
	return e.picture()
}

func TestOnlyTextAndColoursAreDrawn(t *testing.T) {
	lines := emulate(hostile).lines
	checkLines(t, lines, 30)
	if got := lines[0]; !strings.HasPrefix(got, "link") || !strings.Contains(got, "\x1b[31m鍵🔐") {
		t.Errorf("got %q", got)
	}
}

func TestHugeCountsAndMarginsAreHarmless(t *testing.T) {
	for _, final := range "@ABCDEFGHIJKLMPSTXZ`abdefrs" {
		sequences := "x\x1b[2147483646" + string(final) + "\x1b[2;2147483646" + string(final)
		lines := emulate("\x1b[?69h" + strings.Repeat(sequences+"\x1b[L\x1b[P\n", 20) + "\x1b[Hend").lines
		if screen := strings.Join(lines, "\n"); !strings.Contains(screen, "end") {
			t.Errorf("after %c, the screen is %q", final, screen)
		}
	}
}

func TestAPanicCostsOnlyTheScreen(t *testing.T) {
	e := newEmulator(size{60, 5}, new(keyModes))
	e.vt.RegisterCsiHandler('z', func(ansi.Params) bool { panic("a fault in the library") })
	e.write([]byte("\x1b[z"))
	e.write([]byte("after"))
	if lines := e.picture().lines; !strings.Contains(lines[0], "could not be shown") || lines[1] != "after" {
		t.Errorf("got %q", lines)
	}
}

// flood is output that never ends, and that is cheap to emulate.
type flood struct{}

func (flood) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestAFloodIsSkipped(t *testing.T) {
	var opened atomic.Int32
	b := newBench(t, func() io.Reader {
		if opened.Add(1) == 1 {
			return flood{}
		}
		return strings.NewReader("recent output")
	})
	b.awaitOutput()
	b.shows("recent output")
}

func FuzzEmulator(f *testing.F) {
	f.Add(hostile)
	f.Add("\x1b[?1049h\x1b[2;4r\x1b[?69h\x1b[3;9s\x1b[4:3;38;2;1;2;3m鍵e\u0301\x1b[D\x1b[@\x1b(0q\x1b[9b\x1bM")
	f.Fuzz(func(t *testing.T, output string) { checkLines(t, emulate(output).lines, 30) })
}
