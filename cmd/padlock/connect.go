package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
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
