package filescmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
)

// hookDeadline ends a stuck hook, which blocks the edit. The host's own timeout
// would let it through.
const hookDeadline = 20 * time.Second

func hookCommand() *cobra.Command {
	return &cobra.Command{
		Use: "hook", Short: "Answer a Claude Code PreToolUse event on standard input", Args: cobra.NoArgs,
		Example: "  padlock files hook < event.json",
		Long: "Answer a Claude Code PreToolUse event on standard input.\n\n" +
			"Exits 0 in silence if it has no objection. Exits 2, which blocks the call, on an\n" +
			"edit to a locked file, to the lock state or outside the scope, and on any failure.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), hookDeadline)
			defer cancel()
			_, err := terminal.Interruptibly(ctx, func() (struct{}, error) {
				return struct{}{}, filelock.Hook(cmd.InOrStdin(), os.Getenv("CLAUDE_PROJECT_DIR"))
			})
			if err == nil {
				return nil
			}
			if !errors.Is(err, filelock.ErrRefused) {
				err = fmt.Errorf("blocked, because the file locks could not be checked: %w", err)
			}
			// Only the message is kept. A finding would exit 1, which lets the edit through.
			return errors.New(err.Error())
		},
	}
}

func checkCommand() *cobra.Command {
	var options filelock.CheckOptions
	cmd := &cobra.Command{
		Use: "check", Short: "Find changes to locked files, removed locks and changes outside the scope",
		Args:    cobra.NoArgs,
		Example: "  padlock files check --staged\n  padlock files check --base origin/main",
		RunE: withProject(func(f filesRun) error {
			if f.cmd.Flags().Changed("base") && options.Base == "" {
				return errors.New("--base is empty; name a branch or a commit")
			}
			report, err := f.Check(f.cmd.Context(), options)
			if err != nil {
				return err
			}
			return errors.Join(printResult(f, report, func() {
				f.printItems("review", report.Notices)
				f.printItems("FAIL", report.Findings)
				if len(report.Findings) == 0 && !options.Staged {
					f.line("ok      locks checked: %d", report.Locks)
				}
			}), verdict(report))
		}),
	}
	cmd.Flags().BoolVar(&options.Staged, "staged", false, "check what the next commit would hold")
	cmd.Flags().StringVar(&options.Base, "base", "",
		"compare with the commit where HEAD parted from this `ref`, and list every lifted lock")
	return cmd
}

func (f filesRun) printItems(label string, items []filelock.Item) {
	for _, item := range items {
		f.line("%-6s  %s  %s: %s", label, item.Kind, item.FilePath, item.Message)
	}
}

func verdict(report filelock.Report) error {
	if len(report.Findings) == 0 {
		return nil
	}
	return cli.Finding(fmt.Errorf("the file-lock check failed (findings: %d)", len(report.Findings)))
}

func repairCommand() *cobra.Command {
	var base string
	cmd := &cobra.Command{
		Use: "repair", Short: "Put the locks right after a merge, rebase, cherry-pick, revert or move",
		Example: "  git merge feature; padlock files repair",
		Long: "Put the locks right after a merge, rebase, cherry-pick, revert or move.\n\n" +
			"It joins the histories of both sides, restores lost ones, and stages the result. It never\n" +
			"weakens a lock, and accepts changed content only if granted edits add up to it.\n" +
			"Exits 1 if the check still fails afterwards.",
		Args: cobra.NoArgs,
		RunE: withProject(func(f filesRun) error {
			repairs, err := f.Repair(f.cmd.Context(), f.actor(), base)
			if err != nil {
				return err
			}
			report, err := f.Check(f.cmd.Context(), filelock.CheckOptions{Base: base})
			if err != nil {
				return err
			}
			result := map[string]any{"repairs": repairs, "findings": report.Findings}
			return errors.Join(printResult(f, result, func() {
				for _, repair := range repairs {
					f.line("fixed   %s: %s", repair.FilePath, repair.Message)
				}
				f.printItems("FAIL", report.Findings)
				if len(repairs)+len(report.Findings) == 0 {
					f.line("ok      nothing to repair")
				}
			}), verdict(report))
		}),
	}
	cmd.Flags().StringVar(&base, "base", "", "also restore what was lost since HEAD parted from this `ref`")
	return cmd
}

func uninstallCommand() *cobra.Command {
	return &cobra.Command{
		Use: "uninstall", Short: "Remove the hooks that install added; the locks stay", Args: cobra.NoArgs,
		Example: "  padlock files uninstall",
		RunE: withProject(func(f filesRun) error {
			hooks, err := f.Uninstall(f.cmd.Context())
			if err != nil {
				return err
			}
			return printResult(f, hooks, func() {
				if len(hooks) == 0 {
					f.note("No hook was installed.")
				}
				for _, hook := range hooks {
					f.line("Removed the %s hook from %s", hook.Hook, hook.Path)
				}
			})
		}),
	}
}

func installCommand() *cobra.Command {
	return &cobra.Command{
		Use: "install", Short: "Add the Claude Code hook, and the check before each commit and merge",
		Example: "  padlock files install",
		Args:    cobra.NoArgs,
		RunE: withProject(func(f filesRun) error {
			program := "padlock"
			if _, err := exec.LookPath(program); err != nil {
				if program, err = os.Executable(); err != nil {
					return err
				}
			}
			hooks, err := f.Install(f.cmd.Context(), program)
			if err != nil {
				return err
			}
			if program != "padlock" {
				f.note("padlock is not on your PATH, so new hooks name " + program +
					"; change that before you share them.")
			}
			return printResult(f, hooks, func() {
				for _, hook := range hooks {
					if hook.Added {
						f.line("Added the %s hook to %s", hook.Hook, hook.Path)
					} else {
						f.line("The %s hook is already in %s", hook.Hook, hook.Path)
					}
				}
			})
		}),
	}
}
