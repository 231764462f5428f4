// Package doctor holds "padlock doctor", which checks a user's set-up and changes nothing.
package doctor

import (
	"fmt"

	"github.com/spf13/cobra"

	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/phrase"
)

// outcome is how a check ended.
type outcome string

const (
	fine outcome = "ok"
	// absent is for a part that is not set up, and that not every user needs.
	absent outcome = "note"
	broken outcome = "problem"
)

// topic is the part of the set-up that a check is about.
type topic string

const (
	daemonTopic topic = "daemon"
	memberTopic topic = "member"
	keysTopic   topic = "keys"
	gitTopic    topic = "git"
	hooksTopic  topic = "hooks"
	mcpTopic    topic = "mcp"
)

// check is one line of a report. Unless all is fine, its detail ends with what to do.
type check struct {
	Name    topic   `json:"name"`
	Outcome outcome `json:"outcome"`
	Detail  string  `json:"detail"`
}

type report struct {
	Problems int     `json:"problems"`
	Checks   []check `json:"checks"`

	joined bool
	// colleagues holds the names on the user's daemons. It is nil if none has answered.
	colleagues map[string]bool
}

func (r *report) add(name topic, ending outcome, format string, values ...any) {
	r.Checks = append(r.Checks, check{name, ending, fmt.Sprintf(format, values...)})
	if ending == broken {
		r.Problems++
	}
}

// Command returns "padlock doctor".
func Command() *cobra.Command {
	var as connect.Member
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check your set-up, and say what to do about each problem", Args: cobra.NoArgs,
		Long: `Check the daemon, each name that you joined under, its keys and git. In a project, also check the hooks
of file locks and the MCP set-up of Claude Code, Codex, Cursor and VS Code. Nothing is changed.

A note is about something that you have not set up, and may not need. A problem makes the exit code 1.`,
		Example: "  padlock doctor",
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := as.Settings(cmd)
			if err != nil {
				return err
			}
			var r report
			r.checkMembers(cmd.Context(), settings)
			r.checkKeySettings(settings)
			r.checkProject(cmd.Context())
			return r.print(cmd)
		},
	}
	shared.BindDaemon(cmd.Flags())
	shared.BindWriter(cmd.Flags(), &as.Writer)
	shared.BindReader(cmd.Flags(), &as.Reader)
	for _, name := range []string{"encrypt", "max-age", "retry-seconds", "ticket-transport"} {
		cmd.Flag(name).Hidden = true // They are bound only so that their variables are checked.
	}
	cmd.Flags().Bool("json", false, "print the report as JSON")
	return cmd
}

func (r *report) print(cmd *cobra.Command) (err error) {
	if cli.WantsJSON(cmd) {
		err = cli.PrintJSON(cmd, r)
	} else {
		rows := make([][]string, len(r.Checks))
		for i, c := range r.Checks {
			rows[i] = []string{string(c.Outcome), string(c.Name), c.Detail}
		}
		err = cli.PrintRows(cmd, rows)
	}
	if err == nil && r.Problems > 0 {
		err = cli.Finding(fmt.Errorf("found %s", phrase.Count(r.Problems, "problem")))
	}
	return err
}
