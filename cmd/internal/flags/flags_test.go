package flags_test

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/internal/cli"
)

func TestAFlagWinsOverItsVariable(t *testing.T) {
	t.Setenv("LOCKER_URL", "http://inside")
	t.Setenv("LOCKER_PUBLIC_URL", "https://outside")
	t.Setenv("LOCKER_CREATE_TOKEN", "token")
	t.Setenv("LOCKER_RETRY_SECONDS", "3")
	t.Setenv("LOCKER_TICKET_TRANSPORT", "query")
	for args, want := range map[string]client.Config{
		"": {
			URL: "http://inside", PublicURL: "https://outside", CreateToken: "token", TicketTransport: "query",
			RetryFor: 3 * time.Second,
		},
		"--url=http://other": {URL: "http://other", TicketTransport: "query", RetryFor: 3 * time.Second},
		"--url=http://inside/": {
			URL: "http://inside/", CreateToken: "token", TicketTransport: "query", RetryFor: 3 * time.Second,
		},
		"--url=http://other --create-token=own --retry-seconds=0 --ticket-transport=header": {
			URL: "http://other", CreateToken: "own", TicketTransport: "header", RetryFor: -1,
		},
	} {
		var got client.Config
		command := &cobra.Command{Run: func(cmd *cobra.Command, _ []string) { got, _ = flags.Daemon(cmd.Flags()) }}
		flags.BindDaemon(command.Flags())
		flags.BindCreateToken(command.Flags())
		command.SetArgs(append([]string{}, strings.Fields(args)...))
		if code := cli.Run(command, cli.Describe); code != 0 || got != want {
			t.Errorf("%q: exit %d with %+v, want %+v", args, code, got, want)
		}
	}
}
