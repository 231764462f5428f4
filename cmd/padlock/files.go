package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
)

func filesCommand() *cobra.Command {
	group := cli.Group("files", "Lock finished files, and keep work inside a handoff's scope",
		filesLockCommand(), filesUpdateCommand(), filesFinalizeCommand(), filesUnlockCommand(), filesRequestEditCommand(),
		filesStatusCommand(), filesListCommand(), filesHistoryCommand(), filesScopeCommand(),
		filesCheckCommand(), filesHookCommand(), filesInstallCommand())
	flags := group.PersistentFlags()
	flags.String("project", ".", "a folder in the project")
	flags.String("actor", "", "your name in the history (default: your user name)")
	flags.Bool("json", false, "print the result as JSON")
	cli.BindEnv(flags, "project", "PADLOCK_PROJECT")
	cli.BindEnv(flags, "actor", "PADLOCK_ACTOR")
	return group
}

// filesRun is one run of a subcommand, in an open project.
type filesRun struct {
	*filelock.Project
	cmd  *cobra.Command
	args []string
}

// withProject opens the project, and makes a refusal or damage exit 1.
func withProject(run func(filesRun) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		project, err := filelock.Open(cmd.Flag("project").Value.String())
		if err != nil {
			return err
		}
		defer project.Close()
		err = run(filesRun{project, cmd, args})
		if errors.Is(err, filelock.ErrRefused) || errors.Is(err, filelock.ErrDamaged) {
			return cli.Finding(err)
		}
		return err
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
	if name := f.cmd.Flag("actor").Value.String(); name != "" {
		return filelock.Actor{Name: name}
	}
	if account, err := user.Current(); err == nil {
		return filelock.Actor{Name: account.Username}
	}
	return filelock.Actor{Name: fmt.Sprint("uid ", os.Getuid())}
}

// asPerson makes a call and, if it needs a person, asks at the terminal and
// makes it again. No flag or setting stands in for the answer.
func (f filesRun) asPerson(verb string, call func(filelock.Actor) error) error {
	actor := f.actor()
	refusal := call(actor)
	if !errors.Is(refusal, filelock.ErrNeedsPerson) || !term.IsTerminal(int(os.Stdin.Fd())) {
		return refusal
	}
	fmt.Fprintf(f.cmd.ErrOrStderr(), "%s\nThis will be recorded as %s's decision. Type yes to %s: ",
		terminal.EscapeText(strings.Join(filelock.NeedsConfirming(refusal), "\n")), terminal.EscapeLine(actor.Name), verb)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- line
	}()
	select {
	case line := <-answer:
		actor.Confirmed = strings.EqualFold(strings.TrimSpace(line), "yes")
	case <-f.cmd.Context().Done():
	}
	if !actor.Confirmed {
		return cli.Finding(errors.New("not confirmed; nothing was changed"))
	}
	return call(actor)
}

// line prints one line of a result, whose text may come from anyone.
func (f filesRun) line(format string, values ...any) {
	fmt.Fprintln(f.cmd.OutOrStdout(), terminal.EscapeLine(strings.TrimRight(fmt.Sprintf(format, values...), " ")))
}

func (f filesRun) note(text string) { fmt.Fprintln(f.cmd.ErrOrStderr(), terminal.EscapeLine(text)) }

// printFilesResult prints result as JSON if that was asked for, and else calls plain.
func printFilesResult[T any](f filesRun, result T, plain func()) error {
	if f.cmd.Flag("json").Value.String() == "true" {
		return cli.PrintJSON(f.cmd, result)
	}
	plain()
	return nil
}
