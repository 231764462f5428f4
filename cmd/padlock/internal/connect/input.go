package connect

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/terminal"
)

// Prompt asks for passphrases at the terminal, even when standard input is a pipe.
// It is nil if nobody is watching.
func Prompt(cmd *cobra.Command) handoff.Prompt {
	if !terminal.Is(cmd.ErrOrStderr()) {
		return nil
	}
	return func(path string) ([]byte, error) {
		prompt := terminal.Prompt{Keyboard: os.Stdin, Screen: cmd.ErrOrStderr()}
		if !terminal.Is(prompt.Keyboard) {
			keyboard, err := os.Open("/dev/tty")
			if err != nil {
				return nil, fmt.Errorf("ask for the passphrase of %s: %w", path, err)
			}
			defer keyboard.Close()
			prompt.Keyboard = keyboard
		}
		typed, err := prompt.AskHidden(cmd.Context(), "Passphrase for "+terminal.EscapeLine(path)+": ")
		return []byte(typed), err
	}
}

// OpenArgument opens a file, or standard input for "-".
func OpenArgument(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return file, nil
}

// ReadArgument reads a file, or standard input for "-", of at most limit bytes.
func ReadArgument(cmd *cobra.Command, path string, limit int64) ([]byte, error) {
	source, err := OpenArgument(cmd, path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	data, err := terminal.Interruptibly(cmd.Context(), func() ([]byte, error) {
		return io.ReadAll(io.LimitReader(source, limit+1))
	})
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", limit)
	}
	return data, err
}
