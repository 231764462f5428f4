package filescmd

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/phrase"
)

const contextUsage = "the file's purpose, which later edits must serve"

func lockCommand() *cobra.Command {
	var change filelock.Change
	var final bool
	cmd := &cobra.Command{
		Use: "lock PATH... --context PURPOSE", Short: "Lock files, folders or globs to a purpose",
		Args: cobra.MinimumNArgs(1),
		Example: `  padlock files lock src/tax.py --context "VAT rules for 2027"
  padlock files lock api 'db/*.sql' --context "Released" --final`,
		RunE: withProject(func(f filesRun) error {
			paths, err := f.paths()
			if err != nil {
				return err
			}
			if final {
				change.State = filelock.Locked
			}
			records, err := f.Lock(f.cmd.Context(), f.actor(), change, paths...)
			if err != nil {
				return err
			}
			return f.printRecords(records)
		}),
	}
	cmd.Flags().StringVar(&change.Context, "context", "", contextUsage)
	cmd.Flags().BoolVar(&final, "final", false, "finalize the files at once")
	_ = cmd.MarkFlagRequired("context")
	return withReason(cmd, &change.Reason)
}

func updateCommand() *cobra.Command {
	change := new(filelock.Change)
	cmd := changeCommand("update", "Record a granted edit, or change a lock's purpose or state", change)
	cmd.Flags().StringVar(&change.Context, "context", "", contextUsage)
	cmd.Flags().StringVar((*string)(&change.State), "state", "", "unlocked, locked-context or locked")
	_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(
		[]string{string(filelock.Unlocked), string(filelock.LockedContext), string(filelock.Locked)},
		cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func finalizeCommand() *cobra.Command {
	return changeCommand("finalize", "Make locks final, so that only a person can lift them",
		&filelock.Change{State: filelock.Locked})
}

func unlockCommand() *cobra.Command {
	return changeCommand("unlock", "Lift locks; a final one needs confirming at a terminal",
		&filelock.Change{State: filelock.Unlocked})
}

func changeCommand(verb, short string, change *filelock.Change) *cobra.Command {
	return withReason(&cobra.Command{
		Use: verb + " FILE...", Short: short, Args: cobra.MinimumNArgs(1),
		Example: "  padlock files " + verb + " auth/login.go --reason 'Agreed in review.'",
		RunE: withProject(func(f filesRun) error {
			paths, err := f.paths()
			if err != nil {
				return err
			}
			return f.asPerson(verb, func(actor filelock.Actor) error {
				records, err := f.Update(f.cmd.Context(), actor, *change, paths...)
				if err != nil {
					return err
				}
				return f.printRecords(records)
			})
		}),
	}, &change.Reason)
}

func moveCommand() *cobra.Command {
	var reason string
	return withReason(&cobra.Command{
		Use: "move FROM TO", Short: "Move a locked file or folder with its locks, or record a move already made",
		Example: "  padlock files move auth/login.go session/login.go",
		Aliases: []string{"mv"}, Args: cli.Arguments(2, 2),
		RunE: withProject(func(f filesRun) error {
			paths, err := f.paths()
			if err != nil {
				return err
			}
			return f.asPerson("move it", func(actor filelock.Actor) error {
				records, err := f.Move(f.cmd.Context(), actor, paths[0], paths[1], reason)
				if err != nil {
					return err
				}
				return f.printRecords(records)
			})
		}),
	}, &reason)
}

func headersCommand() *cobra.Command {
	return &cobra.Command{
		Use: "headers on|off", Short: "Choose whether this project's locked files get a LOCKED comment",
		Example:   "  padlock files headers off",
		ValidArgs: []string{"on", "off"}, Args: cobra.MatchAll(cli.Arguments(1, 1), cobra.OnlyValidArgs),
		RunE: withProject(func(f filesRun) error {
			rewritten, err := f.SetHeaders(f.cmd.Context(), f.actor(), f.args[0] == "on")
			if err != nil {
				return err
			}
			result := map[string]any{"headers": f.args[0] == "on", "rewritten": append([]string{}, rewritten...)}
			return printResult(f, result, func() {
				f.line("Headers are %s; %s rewritten.", f.args[0], phrase.Count(len(rewritten), "file"))
			})
		}),
	}
}

func withReason(cmd *cobra.Command, reason *string) *cobra.Command {
	cmd.Flags().StringVar(reason, "reason", "", "why, for the history")
	return cmd
}

func requestEditCommand() *cobra.Command {
	var intent string
	var confidence float64
	cmd := &cobra.Command{
		Use: "request-edit FILE --intent TEXT --confidence N", Short: "Ask to edit a locked-context file",
		Example: "  padlock files request-edit auth/login.go --intent 'Fix a typo.' --confidence 95",
		Args:    cobra.ExactArgs(1),
		RunE: withProject(func(f filesRun) error {
			paths, err := f.paths()
			if err != nil {
				return err
			}
			decision, err := f.RequestEdit(f.cmd.Context(), f.actor(), paths[0], intent, confidence)
			if err == nil {
				err = printResult(f, decision, func() { f.line("%s", decision.Message) })
			}
			if err == nil && !decision.Granted {
				return cli.Finding(errors.New("no grant for " + decision.FilePath))
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&intent, "intent", "", "what you mean to change")
	cmd.Flags().Float64Var(&confidence, "confidence", 0,
		"how sure you are, from 0 to 100, that this serves the file's purpose")
	_ = errors.Join(cmd.MarkFlagRequired("intent"), cmd.MarkFlagRequired("confidence"))
	return cmd
}

func scopeCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use: "scope", Short: "Show, set or clear the paths that may be changed", Args: cobra.NoArgs,
		Example: "  padlock files scope",
		RunE:    withProject(filesRun.printScope),
	}
	cmd.AddCommand(withReason(&cobra.Command{
		Use: "set PATTERN...", Short: "Allow changes only to these globs or folders, from the project's root",
		Example: "  padlock files scope set docs 'src/**/*.go'",
		Args:    cobra.MinimumNArgs(1),
		RunE: withProject(func(f filesRun) error {
			if err := f.SetScope(f.cmd.Context(), f.actor(), reason, f.args); err != nil {
				return err
			}
			return f.printScope()
		}),
	}, &reason), withReason(&cobra.Command{
		Use: "clear", Short: "End the scope, confirming at a terminal", Args: cobra.NoArgs,
		Example: "  padlock files scope clear",
		RunE: withProject(func(f filesRun) error {
			if err := f.asPerson("clear it",
				func(actor filelock.Actor) error { return f.ClearScope(f.cmd.Context(), actor, reason) }); err != nil {
				return err
			}
			return f.printScope()
		}),
	}, &reason))
	return cmd
}

func (f filesRun) printScope() error {
	scope, err := f.Scope()
	if err != nil {
		return err
	}
	result := struct {
		InForce      bool     `json:"inForce"`
		AllowedPaths []string `json:"allowedPaths"`
		Reason       string   `json:"reason,omitempty"`
	}{scope.InForce(), scope.AllowedPaths, scope.Reason}
	return printResult(f, result, func() {
		if !scope.InForce() {
			f.note("No scope is in force.")
			return
		}
		f.note(strings.TrimSuffix("Scope set by "+scope.Actor+" at "+scope.Timestamp+": "+scope.Reason, ": "))
		if len(scope.AllowedPaths) == 0 {
			f.note("It allows no changes.")
		}
		for _, pattern := range scope.AllowedPaths {
			f.line("%s", pattern)
		}
	})
}
