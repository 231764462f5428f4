package connect

import (
	"fmt"
	"io"
	"sync"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/terminal"
)

// A step is how many bytes move between updates, so small transfers show none.
const (
	terminalProgressStep = 1 << 20
	logProgressStep      = 16 << 20
)

// Meter shows a large transfer on standard error: as one line that is
// redrawn on a terminal, and elsewhere as a few lines.
type Meter struct {
	out    io.Writer
	verb   string
	redraw bool

	mu    sync.Mutex // the HTTP transport reports from its own goroutine
	steps int64
	drawn bool
	ended bool
}

// NewMeter starts a meter. The verb is "sending" or "receiving".
func NewMeter(cmd *cobra.Command, verb string) *Meter {
	return &Meter{out: cmd.ErrOrStderr(), verb: verb, redraw: terminal.Is(cmd.ErrOrStderr())}
}

// Update is a [client.Progress].
func (m *Meter) Update(done, total int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	steps, format := done/logProgressStep, "%s\n"
	if m.redraw {
		steps, format = done/terminalProgressStep, "\r%s\x1b[K"
	}
	if steps == m.steps || m.ended {
		return
	}
	line := m.verb + " " + phrase.Size(done)
	if total > 0 {
		line += fmt.Sprintf(" of %s (%d%%)", phrase.Size(total), 100*done/total)
	}
	fmt.Fprintf(m.out, format, line)
	m.steps, m.drawn = steps, m.redraw
}

// End clears the line, and ignores later updates.
func (m *Meter) End() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ended = true
	if m.drawn {
		fmt.Fprint(m.out, "\r\x1b[K")
	}
}
