package crewcmd

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
)

func allowCommand() *cobra.Command {
	cmd := cli.Group("allow", "List or give allowances: what the crew does without asking",
		grantCommand(crew.ActionMerge, "merge reviewed work into a branch"),
		grantCommand(crew.ActionPush, "push a branch"),
		grantCommand(crew.ActionPullRequest, "open pull requests for a branch"),
		grantCommand(crew.ActionIssues, "close issues"),
		revokeCommand(), actionLogCommand(),
	)
	cmd.Long = `The crew asks you before it merges, pushes, opens a pull request or closes an issue, unless an
allowance covers the action. With no command, this lists the allowances in force.`
	cmd.Example = "  padlock crew allow merge\n  padlock crew allow push --branch 'feature/*' --for 2h"
	cmd.RunE = withAllowances(cmd, listAllowances)
	return cmd
}

// withAllowances defines the flags that all of these commands have, and returns a RunE that calls run.
func withAllowances(
	cmd *cobra.Command, run func(cmd *cobra.Command, dir string, args []string) error,
) func(*cobra.Command, []string) error {
	cmd.Flags().Bool("json", false, "print the result as JSON")
	return inFolder(cmd, run)
}

func listAllowances(cmd *cobra.Command, dir string, _ []string) error {
	allowances, err := crew.OpenAllowances(dir).Allowances()
	switch {
	case err != nil:
		return err
	case cli.WantsJSON(cmd):
		return cli.PrintJSON(cmd, map[string][]crew.Allowance{"allowances": allowances})
	case len(allowances) == 0:
		cli.Note(cmd, "No allowance is in force, so the crew asks before every action. "+
			"Give one with 'padlock crew allow merge', push, pr or issues.")
		return nil
	}
	rows := [][]string{{"ID", "ACTION", "BRANCH", "UNTIL", "REPOSITORY", "REMOTE"}}
	for _, a := range allowances {
		rows = append(rows, []string{
			a.ID, string(a.Kind), cmp.Or(a.Branch, "-"), phrase.Time(a.Expires.Unix()), a.Repo, cmp.Or(a.Remote, "-"),
		})
	}
	return cli.PrintRows(cmd, rows)
}

func grantCommand(kind crew.ActionKind, deed string) *cobra.Command {
	grant := crew.Grant{Kind: kind}
	cmd := &cobra.Command{
		Use: string(kind), Short: "Let the crew " + deed, Args: cli.Arguments(0, 0),
		Example: "  padlock crew allow " + string(kind) + " --for 2h",
	}
	flags := cmd.Flags()
	flags.Var(setting.Path(&grant.Repo), "repo", "the `checkout` that it covers (default: the crew's)")
	if kind != crew.ActionIssues {
		flags.Var(setting.Text(&grant.Branch), "branch",
			"the branch that it covers, or a `pattern` such as 'feature/*' (default: the one checked out)")
	}
	flags.Var(setting.Duration(&grant.Lifetime), "for",
		"end it after this `time` (default "+phrase.Span(crew.DefaultAllowanceLifetime)+")")
	cmd.RunE = withAllowances(cmd, func(cmd *cobra.Command, dir string, _ []string) (err error) {
		if grant.Repo == "" {
			if grant.Repo, err = crewRepo(dir); err != nil {
				return err
			}
		}
		a, err := crew.OpenAllowances(dir).Allow(cmd.Context(), grant)
		if err != nil {
			return err
		} else if cli.WantsJSON(cmd) {
			return cli.PrintJSON(cmd, a)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(),
			"Allowed %s.\nIt lasts until %s. End it sooner with 'padlock crew allow off %s'.\n",
			describeAllowance(a), phrase.Time(a.Expires.Unix()), a.ID)
		return err
	})
	return cmd
}

func crewRepo(dir string) (string, error) {
	settings, err := crew.LoadSettings(dir)
	if err == nil && settings.Repo == "" {
		err = errors.New("the crew has no repository; run 'padlock crew init' again with --repo DIR")
	}
	return settings.Repo, err
}

func describeAllowance(a crew.Allowance) string {
	text := string(a.Kind)
	if a.Branch != "" {
		text += " for the branch " + a.Branch
	}
	text += " in " + a.Repo
	if a.Remote != "" {
		text += ", whose remote is " + a.Remote
	}
	return terminal.EscapeLine(text)
}

func revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "off ID", Short: "End an allowance now", Args: cli.Arguments(1, 1),
		Example: "  padlock crew allow off \"$ID\"",
	}
	cmd.RunE = withAllowances(cmd, func(cmd *cobra.Command, dir string, args []string) error {
		ended, err := crew.OpenAllowances(dir).Revoke(args[0])
		if errors.Is(err, crew.ErrNoAllowance) {
			return fmt.Errorf("%w; 'padlock crew allow' lists them", err)
		} else if err != nil {
			return err
		} else if cli.WantsJSON(cmd) {
			return cli.PrintJSON(cmd, ended)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Ended the allowance %s: %s.\n", ended.ID, describeAllowance(ended))
		return err
	})
	return cmd
}

func actionLogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "log", Short: "Verify and print the log of allowances and actions", Args: cli.Arguments(0, 0),
		Example: "  padlock crew allow log",
	}
	cmd.RunE = withAllowances(cmd, func(cmd *cobra.Command, dir string, _ []string) error {
		history, err := crew.OpenAllowances(dir).History()
		switch {
		case errors.Is(err, crew.ErrBrokenActionLog):
			return cli.Finding(err)
		case err != nil:
			return err
		case cli.WantsJSON(cmd):
			return cli.PrintJSON(cmd, history)
		case len(history.Records) == 0:
			cli.Note(cmd, "The log is empty.")
			return nil
		}
		rows := [][]string{{"TIME", "EVENT", "ACTION", "BRANCH", "ALLOWANCE", "TASK", "DETAIL"}}
		for _, r := range history.Records {
			headline, _, _ := strings.Cut(cmp.Or(r.Detail, r.Repo), "\n")
			rows = append(rows, []string{
				phrase.Time(r.Time.Unix()), string(r.Event), string(r.Kind), cmp.Or(r.Branch, "-"),
				cmp.Or(r.Allowance, "-"), cmp.Or(r.Task, "-"), headline,
			})
		}
		if err := cli.PrintRows(cmd, rows); err != nil {
			return err
		}
		cli.Note(cmd, "The chain of %s is intact, and ends at %s.", phrase.Count(len(rows)-1, "record"), history.Head)
		return nil
	})
	return cmd
}
