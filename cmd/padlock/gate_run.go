package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/padlock-kit/padlock/gate"
	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/console"
	"github.com/padlock-kit/padlock/gate/hub"
	"github.com/padlock-kit/padlock/gate/profile"
	"github.com/padlock-kit/padlock/gate/screen"
)

func (g *gateFlags) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "run", Short: "Run the hub: show each ticket and take yes or no", Args: cobra.NoArgs,
		Long: "Run starts the hub and, unless one is running, a console. On its screen, y and n answer a\n" +
			"ticket and Shift+Tab switches between auto and manual. With --headless there is no screen:\n" +
			"'pending', 'approve' and 'deny' answer, with the secret in " + hub.TokenVariable + ".",
	}
	headless := cmd.Flags().Bool("headless", false, "take answers from commands, not from a screen")
	mode := cmd.Flags().String("mode", string(profile.Auto), "auto approves plain reads by rule; manual asks for everything")
	noConsole := cmd.Flags().Bool("no-console", false, "start no console, even if none is running")
	cmd.RunE = g.withStore(func(cmd *cobra.Command, store profile.Store, _ []string) error {
		config, err := gateHubConfig(cmd, store, *mode, *headless)
		if err != nil {
			return err
		}
		h, err := hub.Open(config)
		if err != nil {
			return err
		}
		ctx, quit := context.WithCancel(cmd.Context())
		defer quit()
		group, ctx := errgroup.WithContext(ctx)
		// The hub outlasts the console, to take its last reports.
		hubCtx, stopHub := context.WithCancel(context.WithoutCancel(ctx))
		group.Go(func() error { return h.Serve(hubCtx) })
		waitForConsole, err := startGateConsole(ctx, store, *noConsole)
		group.Go(func() error {
			defer quit()
			defer stopHub()
			if err != nil {
				return err
			}
			return waitForConsole()
		})
		if err == nil && *headless {
			fmt.Fprintf(cmd.ErrOrStderr(), "The gate is ready, in %s mode. 'padlock gate pending' lists its tickets.\n", h.State().Mode)
		} else if err == nil {
			group.Go(func() error {
				defer quit()
				return screen.Run(ctx, h)
			})
		}
		return group.Wait()
	})
	return cmd
}

func gateHubConfig(cmd *cobra.Command, store profile.Store, mode string, headless bool) (config hub.Config, err error) {
	if config.Mode, err = profile.ParseMode(mode); err != nil {
		return config, fmt.Errorf("--mode: %w", err)
	}
	managed, err := store.Managed()
	if err != nil {
		return config, err
	}
	config.Dir, config.Locked = store.Dir, managed.Mode == profile.Manual
	if !headless {
		if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stdout.Fd())) {
			return config, errors.New("the screen needs a terminal; without one, set " + hub.TokenVariable + " and pass --headless")
		}
		return config, nil
	}
	if config.Token = gateToken(); config.Token == "" {
		return config, errors.New("a headless hub needs a secret in " + hub.TokenVariable + ", such as the output of 'openssl rand -hex 32'; keep it from the agent")
	}
	if len(config.Token) < 16 {
		fmt.Fprintln(cmd.ErrOrStderr(), hub.TokenVariable+" is short enough to guess; use 16 characters or more.")
	}
	return config, nil
}

func gateToken() string { return strings.TrimSpace(os.Getenv(hub.TokenVariable)) }

// startGateConsole starts a console as a process of its own, so that the hub's
// never holds a credential or a clear value. The function that it returns waits
// for ctx to end and the console to stop, or for the console to fail.
func startGateConsole(ctx context.Context, store profile.Store, skip bool) (wait func() error, err error) {
	if _, err := os.Stat(store.Dir.Path(gate.Console, "profiles")); skip || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return func() error { <-ctx.Done(); return nil }, nil
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	child := exec.Command(self, "gate", "console", "--attached", "--dir", string(store.Dir), "--managed", store.FurtherPolicy)
	child.Env = append(os.Environ(), hub.TokenVariable+"=")
	return console.Attach(ctx, child)
}

func (g *gateFlags) consoleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "console", Short: "Run the console apart from the hub", Args: cobra.NoArgs}
	attached := cmd.Flags().Bool("attached", false, "run as the child of a hub")
	cmd.Flag("attached").Hidden = true
	cmd.RunE = g.withStore(func(cmd *cobra.Command, store profile.Store, _ []string) error {
		socket := agent.SocketIn(string(store.Dir))
		if *attached {
			return console.ServeAttached(cmd.Context(), store, socket, cmd.InOrStdin(), cmd.OutOrStdout())
		}
		c, err := console.Open(store, socket)
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "The console is ready on", socket)
		return c.Serve(cmd.Context())
	})
	return cmd
}
