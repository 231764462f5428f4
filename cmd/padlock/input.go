package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/padlock-kit/padlock/handoff/keys"
	"github.com/padlock-kit/padlock/internal/bigbuffer"
	"github.com/padlock-kit/padlock/internal/terminal"
)

func streamIsTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// passphrasePrompt asks at the terminal, even when standard input is a pipe.
// It is nil if nobody is watching.
func passphrasePrompt(cmd *cobra.Command) keys.Prompt {
	if !streamIsTerminal(cmd.ErrOrStderr()) {
		return nil
	}
	return func(path string) ([]byte, error) {
		keyboard := os.Stdin
		if !streamIsTerminal(keyboard) {
			var err error
			if keyboard, err = os.Open("/dev/tty"); err != nil {
				return nil, fmt.Errorf("ask for the passphrase of %s: %w", path, err)
			}
			defer keyboard.Close()
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Passphrase for %s: ", terminal.EscapeLine(path))
		defer fmt.Fprintln(cmd.ErrOrStderr())
		return readHidden(cmd, int(keyboard.Fd()))
	}
}

// readHidden turns the echo back on even if it is interrupted.
func readHidden(cmd *cobra.Command, keyboard int) ([]byte, error) {
	before, err := term.GetState(keyboard)
	if err != nil {
		return nil, err
	}
	var typed []byte
	if err := untilInterrupted(cmd, func() (err error) {
		typed, err = term.ReadPassword(keyboard)
		return err
	}); err != nil {
		return nil, errors.Join(err, term.Restore(keyboard, before))
	}
	return typed, nil
}

// untilInterrupted lets Ctrl-C end a command that is blocked in read.
func untilInterrupted(cmd *cobra.Command, read func() error) error {
	done := make(chan error, 1)
	go func() { done <- read() }()
	select {
	case err := <-done:
		return err
	case <-cmd.Context().Done():
		return errors.New("interrupted")
	}
}

// readArgumentFile reads a file, or standard input for "-", of at most limit bytes.
func readArgumentFile(cmd *cobra.Command, path string, limit int64) ([]byte, error) {
	source, size := cmd.InOrStdin(), int64(0)
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, errors.Unwrap(err)
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil {
			size = min(info.Size(), limit)
		}
		source = file
	}
	data := bytes.NewBuffer(bigbuffer.Make(size + bytes.MinRead))
	if err := untilInterrupted(cmd, func() error {
		_, err := data.ReadFrom(io.LimitReader(source, limit+1))
		return err
	}); err != nil {
		return nil, err
	}
	if int64(data.Len()) > limit {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", limit)
	}
	return data.Bytes(), nil
}
