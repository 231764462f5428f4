package deck

import (
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"github.com/padlock-kit/padlock/internal/pause"
)

const (
	// framePause is the least time between two pictures.
	framePause = 30 * time.Millisecond
	// maxEmulatedBytes is how much one emulator takes before the pane starts again
	// from the agent's recent output. It bounds the memory, and the lag, of a flood.
	maxEmulatedBytes = 4 << 20
	// maxWaitingKeys bounds what is typed at an agent that does not read.
	maxWaitingKeys = 4096
)

// pane follows one agent's terminal at one size. It works in goroutines of its
// own, so that nothing an agent writes, or fails to read, holds the screen up.
type pane struct {
	runner  runner
	agentID string
	size    size
	close   context.CancelFunc
	modes   keyModes
	latest  atomic.Pointer[picture]
	// typed takes key presses and pastes.
	typed chan tea.Msg
}

// openPane calls changed after each new picture.
func openPane(ctx context.Context, r runner, agentID string, size size, changed func()) *pane {
	p := &pane{runner: r, agentID: agentID, size: size, typed: make(chan tea.Msg, maxWaitingKeys)}
	p.latest.Store(&picture{})
	ctx, p.close = context.WithCancel(ctx)
	go p.passKeys(ctx)
	go func() {
		for p.follow(ctx, changed) == maxEmulatedBytes {
		}
		last := p.picture()
		last.ended = true
		p.latest.Store(&last)
		changed()
	}()
	return p
}

func (p *pane) picture() picture { return *p.latest.Load() }

// follow emulates the agent's output, and returns how many bytes it took. A
// stream that fails has lost its agent or its runner, which the board reports.
func (p *pane) follow(ctx context.Context, changed func()) (taken int) {
	output, err := p.runner.Terminal(ctx, p.agentID)
	if err != nil {
		return 0
	}
	defer output.Close()
	screen, limited := newEmulator(p.size, &p.modes), io.LimitReader(output, maxEmulatedBytes)
	for buffer := make([]byte, 256<<10); err == nil; {
		var n int
		n, err = limited.Read(buffer)
		if taken == 0 {
			// An agent has no terminal to resize until it runs, which its first output shows.
			go p.runner.Resize(ctx, p.agentID, p.size.columns, p.size.rows) //nolint:errcheck // It may have ended.
		}
		taken += n
		began := time.Now()
		for piece := range slices.Chunk(buffer[:n], 1<<10) {
			if ctx.Err() != nil {
				return 0
			}
			screen.write(piece)
		}
		drawn := screen.picture()
		p.latest.Store(&drawn)
		changed()
		// Resting for as long as the work took leaves a flood at most half of one core.
		if !pause.For(ctx, max(framePause, time.Since(began))) {
			return 0
		}
	}
	return taken
}

// send queues a key press or a paste for the agent, and reports whether there was room.
func (p *pane) send(input tea.Msg) bool {
	select {
	case p.typed <- input:
		return true
	default:
		return false
	}
}

// passKeys encodes keys with an emulator that never sees the agent's output.
func (p *pane) passKeys(ctx context.Context) {
	var keyboard *vt.Emulator
	for {
		var input tea.Msg
		select {
		case input = <-p.typed:
		case <-ctx.Done():
			return
		}
		if keyboard == nil {
			keyboard = vt.NewEmulator(1, 1)
			defer keyboard.InputPipe().(io.Closer).Close()
			go io.Copy(typist{ctx, p}, keyboard) //nolint:errcheck // It ends when the pipe is closed.
		}
		setMode(keyboard, ansi.ModeCursorKeys, p.modes.cursorKeys.Load())
		setMode(keyboard, ansi.ModeBracketedPaste, p.modes.bracketedPaste.Load())
		switch input := input.(type) {
		case tea.KeyPressMsg:
			input.IsRepeat, input.Mod = false, input.Mod&^(tea.ModCapsLock|tea.ModNumLock)
			keyboard.SendKey(uv.KeyPressEvent(input))
		case tea.PasteMsg:
			keyboard.Paste(input.Content)
		}
	}
}

func setMode(keyboard *vt.Emulator, mode ansi.Mode, on bool) {
	sequence := ansi.ResetMode(mode)
	if on {
		sequence = ansi.SetMode(mode)
	}
	_, _ = keyboard.WriteString(sequence) // Only a closed emulator fails.
}

// typist writes to an agent's terminal. Keys for an agent that is not running are dropped.
type typist struct {
	ctx  context.Context
	pane *pane
}

func (t typist) Write(keys []byte) (int, error) {
	if len(keys) > 0 {
		_ = t.pane.runner.Type(t.ctx, t.pane.agentID, keys)
	}
	return len(keys), nil
}
