package gatecmd

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/gate"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
)

func (g *gateFlags) addCommand() *cobra.Command {
	add := cli.Group("add KIND NAME", "Check a target and save it as a profile")
	var names []string
	for _, kind := range gate.Kinds() {
		add.AddCommand(g.addKindCommand(kind))
		names = append(names, kind.Name)
	}
	// The flags of an unknown kind are not the mistake to report.
	add.FParseErrWhitelist.UnknownFlags = true
	add.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("there is no kind %q; choose from %s", args[0], strings.Join(names, ", "))
		}
		return nil
	}
	return add
}

func (g *gateFlags) addKindCommand(kind gate.Kind) *cobra.Command {
	cmd := &cobra.Command{
		Use: kind.Name + " NAME", Short: kind.Summary, Example: "  " + kind.Example, Args: cli.Arguments(1, 1),
	}
	draft := gate.NewProfile(kind)
	flags, rules := cmd.Flags(), &draft.Rules
	draft.Source.Flags(flags)
	flags.StringVar(&draft.Description, "description", "", "what agents are told that the profile is for")
	flags.StringVar((*string)(&rules.Mode), "mode", string(rules.Mode),
		"auto approves plain reads by rule; manual asks for everything")
	flags.BoolVar(&rules.ReadOnly, "read-only", false, "refuse writes without asking")
	flags.StringSliceVar(&rules.Sensitive, "sensitive", nil,
		"columns (COLUMN or TABLE.COLUMN) and fields to mask always")
	flags.IntVar(rules.MaxRows, "max-rows", *rules.MaxRows, "the most rows in a result")
	flags.IntVar(rules.MaxBytes, "max-bytes", *rules.MaxBytes, "the most bytes in a result")
	timeout := flags.Duration("timeout", time.Duration(*rules.TimeoutSeconds)*time.Second,
		"the longest that a request may run")
	replace := flags.Bool("replace", false, "replace a profile of the same name")
	cmd.RunE = g.withConsoleStore(func(cmd *cobra.Command, store gate.Gate, args []string) error {
		draft.Name, *rules.TimeoutSeconds = args[0], int((*timeout+time.Second-1)/time.Second)
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Minute)
		defer cancel()
		notes, err := store.Add(ctx, draft, *replace)
		if err != nil {
			return err
		}
		for _, note := range notes {
			fmt.Fprintln(cmd.OutOrStdout(), terminal.EscapeText(note))
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Added %s. Its policy is in %s\n", draft.Name, store.Path(draft.Name))
		return err
	})
	return cmd
}

type profileRow struct {
	Name      string    `json:"name"`
	Kind      string    `json:"kind,omitempty"`
	Target    string    `json:"target,omitempty"`
	Mode      gate.Mode `json:"mode,omitempty"`
	ReadOnly  bool      `json:"read_only"`
	Sensitive []string  `json:"sensitive,omitempty"`
	Problem   string    `json:"problem,omitempty"`
}

func (g *gateFlags) listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Check the profiles and show the policy in force", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print an array of profiles")
	cmd.RunE = g.withConsoleStore(func(cmd *cobra.Command, store gate.Gate, _ []string) error {
		names, err := store.Names()
		if err != nil {
			return err
		}
		rows := []profileRow{}
		var finding error
		for _, name := range names {
			p, err := store.Load(name)
			row := profileRow{name, p.Kind.Name, p.Target.Label, p.Rules.Mode, p.Rules.ReadOnly, p.Rules.Sensitive, ""}
			if err != nil {
				row, finding = profileRow{Name: name, Problem: err.Error()}, cli.Finding(err)
			}
			rows = append(rows, row)
		}
		if *asJSON {
			err = cli.PrintJSON(cmd, rows)
		} else {
			err = printProfiles(cmd, rows)
		}
		if err != nil {
			return err
		}
		return finding
	})
	return cmd
}

func printProfiles(cmd *cobra.Command, rows []profileRow) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tKIND\tMODE\tSENSITIVE\tTARGET")
	for _, row := range rows {
		if row.ReadOnly {
			row.Mode += ", read-only"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n",
			row.Name, row.Kind, row.Mode, len(row.Sensitive), terminal.EscapeLine(row.Target+row.Problem))
	}
	return table.Flush()
}

func (g *gateFlags) removeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Delete a profile and its credential", Args: cli.Arguments(1, 1),
		RunE: g.withConsoleStore(func(cmd *cobra.Command, store gate.Gate, args []string) error {
			if err := store.Remove(args[0]); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Removed %s.\n", args[0])
			return err
		}),
	}
}
