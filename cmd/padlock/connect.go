package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/handoff/keys"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/pad"
)

// maxLinkBytes bounds a link that is read from standard input.
const maxLinkBytes = 8192

// bindDaemonFlags may be called more than once for a command.
func bindDaemonFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	if flags.Lookup("url") != nil {
		return
	}
	flags.String("url", client.DefaultURL, "the daemon")
	flags.String("public-url", "", "the same daemon's address in links, if it differs")
	cli.BindEnv(flags, "url", "LOCKER_URL")
	cli.BindEnv(flags, "public-url", "LOCKER_PUBLIC_URL")
}

func daemonConfig(cmd *cobra.Command) (client.Config, error) {
	config, err := client.ConfigFromEnv()
	config.URL, config.PublicURL = cmd.Flag("url").Value.String(), cmd.Flag("public-url").Value.String()
	if cmd.Flag("url").Changed && !cmd.Flag("public-url").Changed {
		config.PublicURL = "" // LOCKER_PUBLIC_URL describes the daemon at LOCKER_URL
	}
	if token := cmd.Flag("create-token"); token != nil {
		config.CreateToken = token.Value.String()
	}
	return config, err
}

func connectDaemon(cmd *cobra.Command) (*client.Client, error) {
	config, err := daemonConfig(cmd)
	if err != nil {
		return nil, err
	}
	return client.New(config)
}

// linkArgument parses a link. "-" reads it from standard input, which keeps it
// out of the list of processes.
func linkArgument(cmd *cobra.Command, text string) (pad.Link, error) {
	if text == "-" {
		data, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), maxLinkBytes))
		if err != nil {
			return pad.Link{}, err
		}
		text = string(data)
	}
	return pad.ParseLink(text)
}

// takesArguments is [cobra.RangeArgs] with the usage in its message.
func takesArguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("wrong number of arguments (%d); usage: %s", len(args), cmd.UseLine())
		}
		return nil
	}
}

// markFinding makes a failed check exit 1.
func markFinding(err error) error {
	if errors.As(err, new(*client.VerificationError)) || errors.As(err, new(*handoff.RefusalError)) {
		return cli.Finding(err)
	}
	return err
}

func printNote(cmd *cobra.Command, format string, values ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), terminal.EscapeLine(fmt.Sprintf(format, values...)))
}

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
		return term.ReadPassword(int(keyboard.Fd()))
	}
}
