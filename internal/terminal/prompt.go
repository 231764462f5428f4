package terminal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

// ErrNoTerminal means that there is nobody to ask.
var ErrNoTerminal = errors.New("there is no terminal to ask at")

// Is reports whether a stream is a terminal.
func Is[Stream any](stream Stream) bool {
	file, isFile := any(stream).(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// Prompt asks a person questions.
type Prompt struct {
	Keyboard *os.File
	Screen   io.Writer
}

// Ask shows a question and returns the line that is typed, with its line ending.
func (p Prompt) Ask(ctx context.Context, question string) (string, error) {
	return p.ask(ctx, question, func() (string, error) { return bufio.NewReader(p.Keyboard).ReadString('\n') })
}

// AskHidden is [Prompt.Ask] for a secret: it shows nothing that is typed, and
// drops the line ending.
func (p Prompt) AskHidden(ctx context.Context, question string) (string, error) {
	return p.ask(ctx, question, func() (string, error) {
		typed, err := term.ReadPassword(int(p.Keyboard.Fd()))
		if err == nil {
			fmt.Fprintln(p.Screen)
		}
		return string(typed), err
	})
}

// ask leaves the terminal as it found it, even if ctx ends while the echo is off.
func (p Prompt) ask(ctx context.Context, question string, read func() (string, error)) (string, error) {
	keyboard := int(p.Keyboard.Fd())
	before, err := term.GetState(keyboard)
	if err != nil {
		return "", ErrNoTerminal
	}
	fmt.Fprint(p.Screen, EscapeText(question))
	answer, err := Interruptibly(ctx, read)
	if err != nil {
		fmt.Fprintln(p.Screen)
		return "", errors.Join(fmt.Errorf("no answer: %w", err), term.Restore(keyboard, before))
	}
	return answer, nil
}

// Interruptibly returns the result of read, or an error as soon as ctx ends. A
// read from a terminal or a pipe cannot be cancelled, so it is left to run.
func Interruptibly[T any](ctx context.Context, read func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := read()
		done <- outcome{value, err}
	}()
	select {
	case result := <-done:
		return result.value, result.err
	case <-ctx.Done():
		return *new(T), errors.New("interrupted")
	}
}

// Colour is the ink of a verdict.
type Colour int

// The colours, by their numbers in a terminal's escape sequence.
const (
	Red    Colour = 31
	Green  Colour = 32
	Yellow Colour = 33
)

// On returns text in this colour if out is a terminal and NO_COLOR is not set.
func (c Colour) On(out io.Writer, text string) string {
	if !Is(out) || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return fmt.Sprintf("\x1b[1;%dm%s\x1b[0m", c, text)
}
