package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/gate"
	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/profile"
	"github.com/padlock-kit/padlock/internal/cli"
)

// gateFlags are the settings that every gate command takes.
type gateFlags struct{ dir, managed string }

func gateCommand() *cobra.Command {
	g := new(gateFlags)
	cmd := cli.Group("gate", "Let agents reach real data with no credential, on approval, masked",
		g.initCommand(), g.addCommand(), g.listCommand(), g.removeCommand(), g.runCommand(), g.consoleCommand(),
		g.pendingCommand(), g.answerCommand(true), g.answerCommand(false), g.auditCommand())
	flags := cmd.PersistentFlags()
	flags.StringVar(&g.dir, "dir", "", "the gate's folder (default: padlock/gate in your configuration folder)")
	flags.StringVar(&g.managed, "managed", "", "a managed policy to apply besides "+profile.SystemPolicy())
	cli.BindEnv(flags, "dir", agent.DirVariable)
	cli.BindEnv(flags, "managed", "PADLOCK_GATE_MANAGED")
	return cmd
}

// withStore adapts a command's body, which gets the gate that the flags name.
func (g *gateFlags) withStore(run func(*cobra.Command, profile.Store, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		dir := g.dir
		if dir == "" {
			if dir, err = agent.DefaultDir(); err != nil {
				return err
			}
		}
		if dir, err = filepath.Abs(dir); err != nil {
			return err
		}
		return run(cmd, profile.Store{Dir: gate.Dir(dir), Kinds: gateKinds(), SystemPolicy: profile.SystemPolicy(), FurtherPolicy: g.managed}, args)
	}
}

// withConsoleStore is withStore for a command that needs the console's files.
func (g *gateFlags) withConsoleStore(run func(*cobra.Command, profile.Store, []string) error) func(*cobra.Command, []string) error {
	return g.withStore(func(cmd *cobra.Command, store profile.Store, args []string) error {
		if _, err := store.Dir.Keys(gate.Console); err != nil {
			return err
		}
		return run(cmd, store, args)
	})
}

const gateWelcome = `%s in %s.

An agent that runs as the same user as the gate is kept from mistakes, not confined:
it can read this folder, with its credentials and keys. To confine an agent, give it
another account or a container that has only the socket, as deploy/gate.yml does.

Next:
  padlock gate add sql app --dsn sqlite:app.db    name a target
  padlock gate run                                answer tickets
  lockermcp --tools gate                          the agent's MCP server
`

func (g *gateFlags) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Make the gate's folder and keys", Args: cobra.NoArgs,
		RunE: g.withStore(func(cmd *cobra.Command, store profile.Store, _ []string) error {
			created, err := store.Dir.Init()
			if err != nil {
				return err
			}
			opening := "The gate is already set up"
			if created {
				opening = "Set up the gate"
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), gateWelcome, opening, store.Dir)
			return err
		}),
	}
}
