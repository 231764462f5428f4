// Package gatecmd holds "padlock gate" and its subcommands.
package gatecmd

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/gate"
	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
)

// gateFlags are the settings that every gate command takes.
type gateFlags struct{ dir, managed string }

// Command returns "padlock gate".
func Command() *cobra.Command {
	g := new(gateFlags)
	cmd := cli.Group("gate", "Let agents reach real data with no credential, on approval, masked",
		g.initCommand(), g.addCommand(), g.editCommand(), g.listCommand(), g.removeCommand(), g.runCommand(),
		g.consoleCommand(), g.pendingCommand(), g.approveCommand(), g.denyCommand(), g.allowedCommand(),
		g.revokeCommand(), g.auditCommand())
	flags := cmd.PersistentFlags()
	flags.Var(setting.Path(&g.dir), "dir", "the gate's folder (default: padlock/gate in your configuration folder)")
	flags.Var(setting.Path(&g.managed), "managed", "a managed policy to apply besides "+gate.SystemPolicy())
	setting.BindEnv(flags, "dir", agent.DirVariable)
	setting.BindEnv(flags, "managed", "PADLOCK_GATE_MANAGED")
	return cmd
}

// withStore adapts a command's body, which gets the gate that the flags name.
func (g *gateFlags) withStore(
	run func(*cobra.Command, gate.Gate, []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		store, err := gate.At(g.dir, g.managed)
		if err != nil {
			return err
		}
		return run(cmd, store, args)
	}
}

// withConsoleStore is withStore for a command that needs the console's files.
func (g *gateFlags) withConsoleStore(
	run func(*cobra.Command, gate.Gate, []string) error,
) func(*cobra.Command, []string) error {
	return g.withStore(func(cmd *cobra.Command, store gate.Gate, args []string) error {
		if err := store.CheckConsole(); err != nil {
			return err
		}
		return run(cmd, store, args)
	})
}

const welcome = `%s in %s.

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
		Example: "  padlock gate init",
		RunE: g.withStore(func(cmd *cobra.Command, store gate.Gate, _ []string) error {
			created, err := store.Init()
			if err != nil {
				return err
			}
			opening := "The gate is already set up"
			if created {
				opening = "Set up the gate"
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), welcome, opening, store.Dir)
			return err
		}),
	}
}

func (g *gateFlags) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "run", Short: "Run the hub: show each ticket and take yes or no", Args: cobra.NoArgs,
		Example: "  padlock gate run\n  padlock gate run --headless --mode manual",
		Long: "Run starts the hub and, unless one is running, a console. On its screen, y and n answer a\n" +
			"ticket, and the last two lines list the other keys. With --headless there is no screen:\n" +
			"'pending', 'approve' and 'deny' answer, with the secret in " + gate.TokenVariable + ".",
	}
	headless := cmd.Flags().Bool("headless", false, "take answers from commands, not from a screen")
	mode := cmd.Flags().String("mode", string(gate.Auto),
		"auto approves plain reads by rule; manual asks for everything")
	noConsole := cmd.Flags().Bool("no-console", false, "start no console, even if none is running")
	cmd.RunE = g.withStore(func(cmd *cobra.Command, store gate.Gate, _ []string) error {
		token, err := tokenFor(cmd, *headless)
		if err != nil {
			return err
		}
		options := gate.RunOptions{Mode: *mode, Token: token, Ready: func(mode gate.Mode) {
			cli.Note(cmd, "The gate is ready, in %s mode. 'padlock gate pending' lists its tickets.", mode)
		}}
		if !*noConsole {
			if options.Console, err = consoleProcess(store); err != nil {
				return err
			}
		}
		return store.Run(cmd.Context(), options)
	})
	return cmd
}

// tokenFor returns the secret of a headless hub, or "" for a hub with a screen.
func tokenFor(cmd *cobra.Command, headless bool) (string, error) {
	token := hubToken()
	switch {
	case !headless && terminal.Is(os.Stdin) && terminal.Is(os.Stdout):
		return "", nil
	case !headless:
		return "", errors.New("the screen needs a terminal; without one, set " + gate.TokenVariable +
			" and pass --headless")
	case token == "":
		return "", errors.New("a headless hub needs a secret in " + gate.TokenVariable +
			", such as the output of 'openssl rand -hex 32'; keep it from the agent")
	case len(token) < 16:
		cli.Note(cmd, "%s is short enough to guess; use 16 characters or more.", gate.TokenVariable)
	}
	return token, nil
}

// consoleProcess prepares this program to run as the hub's console.
func consoleProcess(store gate.Gate) (*exec.Cmd, error) {
	self, err := os.Executable()
	args := []string{"gate", "console", "--attached", "--dir", string(store.Dir)}
	if store.FurtherPolicy != "" {
		args = append(args, "--managed", store.FurtherPolicy)
	}
	return exec.Command(self, args...), err
}

func hubToken() string { return strings.TrimSpace(os.Getenv(gate.TokenVariable)) }

func (g *gateFlags) consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "console", Short: "Run the console apart from the hub", Args: cobra.NoArgs,
		Example: "  padlock gate console",
	}
	attached := cmd.Flags().Bool("attached", false, "run as the child of a hub")
	cmd.Flag("attached").Hidden = true
	cmd.RunE = g.withStore(func(cmd *cobra.Command, store gate.Gate, _ []string) error {
		if *attached {
			return store.ServeAttached(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		}
		return store.ServeConsole(cmd.Context(), func(socket string) {
			cli.Note(cmd, "The console is ready on %s", socket)
		})
	})
	return cmd
}
