// Package daemonflags defines the settings with which padlock and lockermcp
// reach a daemon.
package daemonflags

import (
	"cmp"
	"time"

	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/cli"
)

// Bind defines the flags that [Config] needs, unless they are defined already.
func Bind(flags *pflag.FlagSet) {
	if flags.Lookup("url") != nil {
		return
	}
	flags.String("url", client.DefaultURL, "the daemon's `URL`")
	flags.String("public-url", "", "the same daemon's `URL` in links, if it differs")
	flags.Uint16("retry-seconds", uint16(client.DefaultRetryFor/time.Second), "repeat a failed request for this many `seconds`; 0 for never")
	flags.String("ticket-transport", "header", "the `place` in a request for a ticket: header or query")
	cli.BindEnv(flags, "url", "LOCKER_URL")
	cli.BindEnv(flags, "public-url", "LOCKER_PUBLIC_URL")
	cli.BindEnv(flags, "retry-seconds", "LOCKER_RETRY_SECONDS")
	cli.BindEnv(flags, "ticket-transport", "LOCKER_TICKET_TRANSPORT")
}

// BindCreateToken defines the flag that only a command that creates pads needs.
func BindCreateToken(flags *pflag.FlagSet) {
	flags.String("create-token", "", "the `token` that the daemon's operator chose")
	cli.BindEnv(flags, "create-token", "LOCKER_CREATE_TOKEN")
}

// Config reads the parsed flags. [client.New] checks the result.
func Config(flags *pflag.FlagSet) client.Config {
	text := func(name string) string {
		value, _ := flags.GetString(name) // empty if the command has no such flag
		return value
	}
	seconds, _ := flags.GetUint16("retry-seconds")
	config := client.Config{
		URL: text("url"), PublicURL: text("public-url"), CreateToken: text("create-token"),
		TicketTransport: text("ticket-transport"), RetryFor: cmp.Or(time.Duration(seconds)*time.Second, -1),
	}
	if flags.Changed("url") && !flags.Changed("public-url") {
		config.PublicURL = "" // LOCKER_PUBLIC_URL describes the daemon at LOCKER_URL
	}
	return config
}
