// Command lockermcp serves Padlock's tools to an MCP host over standard input
// and output.
package main

import (
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/mcp"
)

func main() {
	root := &cobra.Command{
		Use:   "lockermcp",
		Short: "Serve Padlock's tools to an MCP host over stdio",
		Args:  cobra.NoArgs,
	}
	toolsets := root.Flags().StringSlice("tools", []string{"pads"},
		"toolsets to serve, separated by commas: "+strings.Join(mcp.ToolsetNames(), ", "))
	setting.BindEnv(root.Flags(), "tools", "LOCKER_TOOLS")
	var settings mcp.Settings
	bind(root.Flags(), &settings)
	root.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if settings.Client, err = flags.Daemon(cmd.Flags()); err != nil {
			return err
		}
		if terminal.Is(os.Stdin) {
			cli.Note(cmd, "lockermcp is waiting for an MCP host on standard input; "+
				"'padlock mcp config' prints the set-up for yours.")
		}
		return mcp.Serve(cmd.Context(), *toolsets, settings, os.Stdin, os.Stdout)
	}
	os.Exit(cli.Run(root, cli.Describe))
}

func bind(set *pflag.FlagSet, s *mcp.Settings) {
	flags.BindDaemon(set)
	flags.BindCreateToken(set)
	flags.BindWriter(set, &s.Writer)
	flags.BindReader(set, &s.Reader)
	setting.Define(set, setting.Text(&s.From), "from", "PADLOCK_FROM",
		"the `agent` that locker_send names as the writer if the call names none")
	setting.Define(set, (*linkHosts)(&s.AllowedHosts), "allowed-hosts", "LOCKER_ALLOWED_HOSTS",
		"other daemons whose links may be followed, separated by commas")
	setting.Define(set, setting.Path(&s.Workdir), "workdir", "LOCKER_WORKDIR",
		"the only `folder` whose files may be sent or saved (default: the working directory)")
	setting.Define(set, setting.Path(&s.Project), "project", "PADLOCK_PROJECT", "files: a `folder` in the project")
	setting.Define(set, setting.Text(&s.Actor), "actor", "PADLOCK_ACTOR",
		"files: the agent's `name` in the history (default: the host's name and this process's id)")
	setting.Define(set, setting.Path(&s.GateSocket), "gate-socket", agent.SocketVariable,
		"the socket of the gate's console (default: the one in $"+agent.DirVariable+")")
}

// linkHosts is a flag that lists the base URLs of daemons.
type linkHosts []string

func (h *linkHosts) String() string { return strings.Join(*h, ",") }
func (h *linkHosts) Type() string   { return "hosts" }

// Set takes base URLs and bare hosts, which stand for HTTPS.
func (h *linkHosts) Set(list string) error {
	for entry := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if strings.Contains(entry, "*") {
			return fmt.Errorf("%q is a pattern; name each host", entry)
		}
		if !strings.Contains(entry, "://") {
			entry = "https://" + entry
		}
		daemon, err := client.NormalizeURL(entry)
		if err != nil {
			return fmt.Errorf("each entry %w", err)
		}
		*h = append(*h, daemon)
	}
	return nil
}
