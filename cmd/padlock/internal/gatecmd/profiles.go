package gatecmd

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/gate"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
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
	draft := gate.Draft{Kind: kind, Source: kind.New()}
	draft.Source.Flags(cmd.Flags())
	change := policyFlags(cmd.Flags())
	cmd.Flags().BoolVar(&draft.Replace, "replace", false,
		"give a profile of the same name this target, and keep the rules that no flag changes")
	cmd.RunE = g.withConsoleStore(func(cmd *cobra.Command, store gate.Gate, args []string) error {
		draft.Name, draft.Change = args[0], change()
		ctx, cancel := context.WithTimeout(cmd.Context(), probeTime)
		defer cancel()
		report, err := store.Add(ctx, draft)
		if errors.Is(err, gate.ErrProfileExists) {
			return fmt.Errorf("%w; change its rules with 'padlock gate edit %s', or its target with --replace",
				err, draft.Name)
		} else if err != nil {
			return err
		}
		return printReport(cmd, "Added", store, draft.Name, report)
	})
	return cmd
}

// probeTime bounds a command's look at a target.
const probeTime = 2 * time.Minute

func (g *gateFlags) editCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "edit NAME", Short: "Mark or clear columns, or change a profile's other rules", Args: cli.Arguments(1, 1),
		Long:    "Edit changes the rules that you give, and keeps the others and the target.",
		Example: "  padlock gate edit app --sensitive staff.salary --clear stores.address",
	}
	change := policyFlags(cmd.Flags())
	cmd.RunE = g.withConsoleStore(func(cmd *cobra.Command, store gate.Gate, args []string) error {
		if reflect.ValueOf(change()).IsZero() {
			return errors.New("give a rule to change, such as --sensitive COLUMN or --clear COLUMN")
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), probeTime)
		defer cancel()
		report, err := store.Edit(ctx, args[0], change())
		if err != nil {
			return err
		}
		return printReport(cmd, "Changed", store, args[0], report)
	})
	return cmd
}

// policyFlags defines the flags of a profile's rules. The function that it returns gives those that were set.
func policyFlags(flags *pflag.FlagSet) func() gate.Change {
	rules := gate.DefaultRules()
	description := flags.String("description", "", "what agents are told that the profile is for")
	flags.StringVar((*string)(&rules.Mode), "mode", string(rules.Mode),
		"auto approves plain reads by rule; manual asks for everything")
	flags.BoolVar(&rules.ReadOnly, "read-only", false, "refuse writes without asking")
	flags.BoolVar(&rules.Production, "production", false, "make the approver of a write type the profile's name")
	flags.BoolVar(&rules.NeverReveal, "never-reveal", false, "refuse to show the value behind a pseudonym")
	flags.StringSliceVar(&rules.Sensitive, "sensitive", nil,
		"columns (COLUMN or TABLE.COLUMN) and fields to mask always")
	flags.StringSliceVar(&rules.Cleared, "clear", nil, "columns and fields to unmark, because they are harmless")
	flags.Var(setting.Int(rules.MaxRows), "max-rows", "the most rows in a result")
	size, timeout := int64(*rules.MaxBytes), time.Duration(*rules.TimeoutSeconds)*time.Second
	flags.Var(setting.Size(&size), "max-bytes", "the most bytes in a result")
	flags.Var(setting.Duration(&timeout), "timeout", "the longest that a request may run")
	return func() gate.Change {
		return gate.Change{
			Description:    ifSet(flags, "description", *description),
			Mode:           ifSet(flags, "mode", rules.Mode),
			ReadOnly:       ifSet(flags, "read-only", rules.ReadOnly),
			Production:     ifSet(flags, "production", rules.Production),
			NeverReveal:    ifSet(flags, "never-reveal", rules.NeverReveal),
			MaxRows:        ifSet(flags, "max-rows", *rules.MaxRows),
			MaxBytes:       ifSet(flags, "max-bytes", int(size)),
			TimeoutSeconds: ifSet(flags, "timeout", int((timeout+time.Second-1)/time.Second)),
			Sensitive:      rules.Sensitive,
			Clear:          rules.Cleared,
		}
	}
}

func ifSet[T any](flags *pflag.FlagSet, name string, value T) *T {
	if !flags.Changed(name) {
		return nil
	}
	return &value
}

func printReport(cmd *cobra.Command, verb string, store gate.Gate, name string, report gate.Report) error {
	out := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, note := range report.Notes {
		fmt.Fprintln(out, terminal.EscapeText(note))
	}
	if len(report.Marked) > 0 {
		fmt.Fprintln(out, "Always masked:")
	}
	for _, mark := range report.Marked {
		fmt.Fprintf(out, "  %s\t%s\n", terminal.EscapeLine(mark.Name), terminal.EscapeLine(mark.Reason))
	}
	if len(report.Cleared) > 0 {
		fmt.Fprintln(out, "Cleared:", terminal.EscapeLine(strings.Join(report.Cleared, ", ")))
	}
	for _, missing := range report.Missing {
		fmt.Fprintf(out, "The target no longer has %s. If it was renamed, mark the new name; then clear the old one.\n",
			terminal.EscapeLine(missing))
	}
	if len(report.Marked) > 0 {
		fmt.Fprintf(out, "To correct the list: padlock gate edit %s --sensitive COLUMN --clear COLUMN\n", name)
	}
	fmt.Fprintf(out, "%s %s. Its policy is in %s\n", verb, name, store.Path(name))
	return out.Flush()
}

type profileRow struct {
	Name       string    `json:"name"`
	Kind       string    `json:"kind,omitempty"`
	Target     string    `json:"target,omitempty"`
	Mode       gate.Mode `json:"mode,omitempty"`
	ReadOnly   bool      `json:"read_only"`
	Production bool      `json:"production"`
	Sensitive  []string  `json:"sensitive,omitempty"`
	Cleared    []string  `json:"cleared,omitempty"`
	Problem    string    `json:"problem,omitempty"`
}

func (g *gateFlags) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "Check the profiles and show the policy in force", Args: cobra.NoArgs,
		Example: "  padlock gate list",
	}
	asJSON := cmd.Flags().Bool("json", false, "print an array of profiles")
	cmd.RunE = g.withConsoleStore(func(cmd *cobra.Command, store gate.Gate, _ []string) error {
		names, err := store.Names()
		if len(names) == 0 && err == nil {
			// With no profile to report it, a broken managed policy would go unseen.
			_, err = store.Managed()
		}
		if err != nil {
			return err
		}
		rows := []profileRow{}
		var finding error
		for _, name := range names {
			p, err := store.Load(name)
			row := profileRow{
				Name: name, Kind: p.Kind.Name, Target: p.Target.Label, Mode: p.Rules.Mode, ReadOnly: p.Rules.ReadOnly,
				Production: p.Rules.Production, Sensitive: p.Rules.Sensitive, Cleared: p.Rules.Cleared,
			}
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
		if row.Production {
			row.Mode += ", production"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n",
			row.Name, row.Kind, row.Mode, len(row.Sensitive), terminal.EscapeLine(row.Target+row.Problem))
	}
	return table.Flush()
}

func (g *gateFlags) removeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Delete a profile and its credential", Args: cli.Arguments(1, 1),
		Example: "  padlock gate remove shop",
		RunE: g.withConsoleStore(func(cmd *cobra.Command, store gate.Gate, args []string) error {
			if err := store.Remove(args[0]); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Removed %s.\n", args[0])
			return err
		}),
	}
}
