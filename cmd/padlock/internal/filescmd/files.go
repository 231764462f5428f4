// Package filescmd holds "padlock files" and its subcommands.
package filescmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
)

// Command returns "padlock files".
func Command() *cobra.Command {
	group := cli.Group("files", "Lock finished files, and keep work inside a task's scope",
		lockCommand(), updateCommand(), finalizeCommand(), unlockCommand(), requestEditCommand(), moveCommand(),
		statusCommand(), listCommand(), historyCommand(), scopeCommand(), headersCommand(),
		checkCommand(), repairCommand(), hookCommand(), installCommand(), uninstallCommand())
	flags := group.PersistentFlags()
	flags.Var(setting.Path(new(".")), "project", "a folder in the project")
	flags.String("actor", "", "your name in the history (default: your user name)")
	flags.Bool("json", false, "print the result as JSON")
	setting.BindEnv(flags, "project", "PADLOCK_PROJECT")
	setting.BindEnv(flags, "actor", "PADLOCK_ACTOR")
	return group
}

// filesRun is one run of a subcommand, in an open project.
type filesRun struct {
	*filelock.Project
	cmd  *cobra.Command
	args []string
}

// withProject opens the project for the length of one command.
func withProject(run func(filesRun) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		project, err := filelock.Open(cmd.Flag("project").Value.String())
		if err != nil {
			return err
		}
		defer project.Close()
		return run(filesRun{project, cmd, args})
	}
}

// paths reads the arguments from the --project folder, which is the current one
// by default.
func (f filesRun) paths() ([]string, error) {
	dir, err := filepath.Abs(f.cmd.Flag("project").Value.String())
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	paths := make([]string, len(f.args))
	for i, arg := range f.args {
		paths[i] = arg
		if dir != f.Dir() && arg != "" && !filepath.IsAbs(arg) {
			paths[i] = dir + string(filepath.Separator) + arg
		}
	}
	return paths, err
}

func (f filesRun) actor() filelock.Actor {
	return filelock.UserActor(f.cmd.Flag("actor").Value.String())
}

// asPerson makes a call and, if it needs a person, asks at the terminal and
// makes it again. No flag or setting stands in for the answer.
func (f filesRun) asPerson(verb string, call func(filelock.Actor) error) error {
	actor := f.actor()
	refusal := call(actor)
	if !errors.Is(refusal, filelock.ErrNeedsPerson) || !terminal.Is(os.Stdin) {
		return refusal
	}
	question := fmt.Sprintf("%s\nThis will be recorded as %s's decision. Type yes to %s: ",
		strings.Join(filelock.NeedsConfirming(refusal), "\n"), terminal.EscapeLine(actor.Name), verb)
	answer, err := terminal.Prompt{Keyboard: os.Stdin, Screen: f.cmd.ErrOrStderr()}.Ask(f.cmd.Context(), question)
	actor.Confirmed = err == nil && strings.EqualFold(strings.TrimSpace(answer), "yes")
	if !actor.Confirmed {
		return cli.Finding(errors.New("not confirmed; nothing was changed"))
	}
	return call(actor)
}

// line prints one line of a result, whose text may come from anyone.
func (f filesRun) line(format string, values ...any) {
	fmt.Fprintln(f.cmd.OutOrStdout(), terminal.EscapeLine(strings.TrimRight(fmt.Sprintf(format, values...), " ")))
}

func (f filesRun) note(text string) { cli.Note(f.cmd, "%s", text) }

// printResult prints result as JSON if that was asked for, and else calls plain.
func printResult[T any](f filesRun, result T, plain func()) error {
	if cli.WantsJSON(f.cmd) {
		return cli.PrintJSON(f.cmd, result)
	}
	plain()
	return nil
}
