// Package crewcmd is "padlock crew".
package crewcmd

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/task"
)

// Command returns "padlock crew".
func Command() *cobra.Command {
	group := cli.Group("crew", "Run agents on tasks, in containers that hold no secret",
		initCommand(), runCommand(), towerCommand(), boardCommand(), attachCommand(), stopCommand(),
		answerCommand(true), answerCommand(false), egressCommand(), allowCommand(),
	)
	group.Example = "  padlock crew init --from planner --image my-agent --agent claude\n  padlock crew run --workers 3"
	group.AddCommand(insideCommands()...)
	return group
}

// inFolder defines the flag that names the state folder, and returns a RunE that gives run the crew's folder in it.
func inFolder(
	cmd *cobra.Command, run func(cmd *cobra.Command, dir string, args []string) error,
) func(*cobra.Command, []string) error {
	var stateDir string
	shared.BindStateDir(cmd.Flags(), &stateDir)
	return func(cmd *cobra.Command, args []string) error {
		dir, err := crew.Folder(stateDir)
		if err != nil {
			return err
		}
		return run(cmd, dir, args)
	}
}

func initCommand() *cobra.Command {
	var as connect.Member
	var timeout time.Duration
	s := crew.Settings{}
	cmd := &cobra.Command{
		Use:   "init [--from NAME...] --image IMAGE --agent claude|codex|gemini|COMMAND [--repo DIR]",
		Short: "Say whose tasks the crew runs, in which image, and with which agent",
		Long: `Write the crew's settings, and pin the keys of the members whose tasks it runs. The crew works as the
name that you have joined under, and always runs that name's own tasks. Run again, it changes only
the settings that you name; crew/settings.json in the state folder holds them all.

Any Linux image with sh and git will do, if it holds the agent. A COMMAND is run by sh in the task's
checkout, with the task's text on standard input.`,
		Example: `  padlock crew init --from planner --image padlock-agent --agent claude --repo .
  padlock crew init --from planner --image my-tools --agent 'python3 /opt/agent.py'`,
		RunE: func(cmd *cobra.Command, moreNames []string) error {
			member, err := as.Settings(cmd)
			if err != nil {
				return err
			}
			if len(moreNames) > 0 && len(s.From) == 0 {
				return fmt.Errorf("put the agent's whole command in quotes, and any names after --from; usage: %s",
					cmd.UseLine())
			}
			s.From = append(s.From, moreNames...)
			if timeout != 0 {
				s.Timeout = timeout.String()
			}
			kept := keepSaved(cmd, &member, &s)
			pinned, err := crew.Init(cmd.Context(), member, s)
			if err != nil {
				return err
			}
			if cli.WantsJSON(cmd) {
				return cli.PrintJSON(cmd, map[string][]task.Colleague{"from": pinned})
			}
			for _, colleague := range pinned {
				fmt.Fprintf(cmd.OutOrStdout(), "Tasks from %s are run, if the key %s has signed them.\n",
					terminal.EscapeLine(colleague.Name), colleague.Fingerprint)
			}
			if kept {
				fmt.Fprintln(cmd.OutOrStdout(), "The settings that you did not name stay as they were.")
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "The crew is set up. Start it with 'padlock crew run'.")
			return err
		},
	}
	as.Bind(cmd)
	flags := cmd.Flags()
	shared.BindAcceptFrom(flags, "from", &s.From)
	flags.Var(setting.Text(&s.Image), "image", "the Docker `image` that agents and checks run in")
	flags.Var(setting.Text(&s.Agent), "agent", "claude, codex, gemini, or a `command` for sh")
	flags.Var(setting.Path(&s.Repo), "repo", "your `checkout` that the tower and allowances act on")
	flags.BoolVar(&s.Gate, "gate", false, "let agents reach your gate, whose rules and approvals still apply")
	flags.Var(setting.Size(&s.MemoryBytes), "memory", "the `size` of each container's memory (default 4GiB)")
	flags.Var(setting.Int(&s.Processes), "processes",
		"the `number` of processes and threads in each container (default 1024)")
	flags.Var(setting.Duration(&timeout), "timeout", "stop an agent or a check after this `time` (default 1h)")
	flags.Var(setting.Path(&s.Relay), "relay", "a padlock `program` built for the image, if this one is not")
	s.Model.Bind(flags)
	flags.Bool("json", false, "print the pinned members as JSON")
	return cmd
}

// keepSaved fills in, from the crew's saved settings, those that no flag gave. It reports whether there were any.
func keepSaved(cmd *cobra.Command, member *task.Settings, s *crew.Settings) bool {
	dir, err := crew.Folder(member.Writer.StateDir)
	if err != nil {
		return false
	}
	saved, err := crew.LoadSettings(dir)
	if err != nil {
		return false // Setting the crew up again is the cure for damaged settings.
	}
	member.Reader.As = cmp.Or(member.Reader.As, saved.Name)
	if len(s.From) == 0 { // A variable can also give these.
		s.From = saved.From
	}
	keep(cmd, "image", &s.Image, saved.Image)
	keep(cmd, "agent", &s.Agent, saved.Agent)
	keep(cmd, "repo", &s.Repo, saved.Repo)
	keep(cmd, "relay", &s.Relay, saved.Relay)
	keep(cmd, "memory", &s.MemoryBytes, saved.MemoryBytes)
	keep(cmd, "processes", &s.Processes, saved.Processes)
	keep(cmd, "timeout", &s.Timeout, saved.Timeout)
	keep(cmd, "gate", &s.Gate, saved.Gate)
	keep(cmd, "price", &s.Model.Prices, saved.Model.Prices)
	keep(cmd, "model-endpoint", &s.Model.Endpoints, saved.Model.Endpoints)
	keep(cmd, "model-key-env", &s.Model.KeyVariables, saved.Model.KeyVariables)
	keep(cmd, "provider-tools", &s.Model.ProviderTools, saved.Model.ProviderTools)
	return true
}

func keep[Value any](cmd *cobra.Command, flag string, field *Value, saved Value) {
	if !cmd.Flags().Changed(flag) {
		*field = saved
	}
}
