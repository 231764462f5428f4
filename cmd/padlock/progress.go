package main

import (
	"fmt"
	"io"
	"sync"

	"github.com/spf13/cobra"
)

// progressStep is how many bytes move between updates, so small transfers show none.
const (
	terminalProgressStep = 1 << 20
	logProgressStep      = 16 << 20
)

// transferMeter shows a large transfer on standard error: as one line that is
// redrawn on a terminal, and elsewhere as a few lines.
type transferMeter struct {
	out    io.Writer
	verb   string
	redraw bool

	mu    sync.Mutex // the HTTP transport reports from its own goroutine
	steps int64
	drawn bool
	ended bool
}

func newTransferMeter(cmd *cobra.Command, verb string) *transferMeter {
	return &transferMeter{out: cmd.ErrOrStderr(), verb: verb, redraw: streamIsTerminal(cmd.ErrOrStderr())}
}

func (m *transferMeter) update(done, total int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	steps, format := done/logProgressStep, "%s\n"
	if m.redraw {
		steps, format = done/terminalProgressStep, "\r%s\x1b[K"
	}
	if steps == m.steps || m.ended {
		return
	}
	line := m.verb + " " + sizeText(done)
	if total > 0 {
		line += fmt.Sprintf(" of %s (%d%%)", sizeText(total), 100*done/total)
	}
	fmt.Fprintf(m.out, format, line)
	m.steps, m.drawn = steps, m.redraw
}

func (m *transferMeter) end() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ended = true; m.drawn {
		fmt.Fprint(m.out, "\r\x1b[K")
	}
}

func sizeText(bytes int64) string {
	switch {
	case bytes < 1<<10:
		return fmt.Sprintf("%d B", bytes)
	case bytes < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}

func countText(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
