package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/daemonflags"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/pad"
)

// maxLinkBytes bounds a link that is read from standard input.
const maxLinkBytes = 8192

func connectDaemon(cmd *cobra.Command) (*client.Client, error) {
	return client.New(daemonflags.Config(cmd.Flags()))
}

func connectWithLink(cmd *cobra.Command, linkText string) (*client.Client, pad.Link, error) {
	link, linkErr := linkArgument(cmd, linkText)
	daemon, err := connectDaemon(cmd)
	return daemon, link, errors.Join(linkErr, err)
}

// linkArgument parses a link. "-" reads it from standard input, which keeps it
// out of the list of processes.
func linkArgument(cmd *cobra.Command, text string) (pad.Link, error) {
	if text == "-" {
		data, err := readArgumentFile(cmd, text, maxLinkBytes)
		if err != nil {
			return pad.Link{}, fmt.Errorf("the link on standard input: %w", err)
		}
		text = string(data)
	}
	if strings.TrimSpace(text) == "" {
		return pad.Link{}, errors.New("the link is empty; did the command that should have printed it fail?")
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
