package crew

import (
	"context"
	"io"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
)

// screenBytes is how much of an agent's output is kept for those who look later.
const screenBytes = 256 << 10

// screen holds the end of an agent's output. A slow watcher skips ahead, and never holds the agent up.
type screen struct {
	mu      sync.Mutex
	kept    []byte
	written int64
	ended   bool
	changed chan struct{}
}

func newScreen() *screen { return &screen{changed: make(chan struct{})} }

func (s *screen) Write(data []byte) (int, error) {
	s.change(func() {
		s.kept, s.written = append(s.kept, data...), s.written+int64(len(data))
		if len(s.kept) > 2*screenBytes {
			s.kept = append([]byte(nil), s.kept[len(s.kept)-screenBytes:]...)
		}
	})
	return len(data), nil
}

func (s *screen) end() { s.change(func() { s.ended = true }) }

func (s *screen) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	close(s.changed)
	s.changed = make(chan struct{})
}

// follow writes what is kept and then what comes, until the agent or ctx ends.
func (s *screen) follow(ctx context.Context, out io.Writer) error {
	for sent := int64(0); ; {
		s.mu.Lock()
		fresh := s.kept[max(0, int64(len(s.kept))-(s.written-sent)):] // Bytes that are kept never change.
		ended, changed := s.ended, s.changed
		sent = s.written
		s.mu.Unlock()
		if _, err := out.Write(fresh); err != nil || ended {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// lastWords returns the end of the output as plain text.
func (s *screen) lastWords() string {
	const mostBytes = 4000
	s.mu.Lock()
	defer s.mu.Unlock()
	text := strings.ToValidUTF8(ansi.Strip(string(s.kept[max(0, len(s.kept)-mostBytes):])), "")
	return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n"))
}

// withReturns is for output that comes from no terminal, whose line feeds would not start a line on a screen.
type withReturns struct{ io.Writer }

func (w withReturns) Write(data []byte) (int, error) {
	_, err := io.WriteString(w.Writer, strings.ReplaceAll(string(data), "\n", "\r\n"))
	return len(data), err
}
