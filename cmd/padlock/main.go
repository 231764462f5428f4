// Command padlock sends, takes and reviews tasks, and runs the crew, file locks and
// the approval gate.
package main

import (
	"os"

	"github.com/spf13/cobra"

	_ "github.com/padlock-kit/padlock/cmd/internal/shortrun" // It delays the first garbage collection.
	"github.com/padlock-kit/padlock/cmd/padlock/internal/crewcmd"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/demo"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/doctor"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/filescmd"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/gatecmd"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/mcpcmd"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/opencmd"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/padcmd"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/paycmd"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/probe"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/show"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/taskcmd"
	"github.com/padlock-kit/padlock/internal/cli"
)

func main() { os.Exit(cli.Run(rootCommand(), show.Failure)) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{Use: "padlock", Long: `Hand work between agents, and prove that it arrived unchanged.

A pad is one parcel of files and text, stored as a chain of blocks. A task is a pad in an agent's
inbox. A link gives anyone a pad, through the secret ticket in it. New here? Run 'padlock demo'.`}
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("From a task to a merge:", taskcmd.Loop()...)
	group("Follow your tasks:", append(taskcmd.Following(), opencmd.Command())...)
	group("Handoffs by link:", append(padcmd.Commands(), paycmd.Command())...)
	group("Run agents, and keep them in bounds:",
		mcpcmd.Command(), crewcmd.Command(), filescmd.Command(), gatecmd.Command())
	group("Try it, and check your set-up:", demo.Command(), doctor.Command(), probe.Command())
	return root
}
