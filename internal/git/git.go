// Package git runs git for every part of Padlock.
//
// The repositories that Padlock asks about hold other people's commits, so each
// call turns off whatever could run their code or misreport their history:
// hooks, the file system monitor, replacement refs, grafts and pathspec magic.
// No call asks for a password or fetches a missing object.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Repo runs git in one folder. The zero value uses the working directory.
type Repo struct {
	Dir string
	// Config holds settings such as "core.autocrlf=false", for every call.
	Config []string
	// Env holds variables such as "GIT_INDEX_FILE=path", for every call.
	Env []string
	// UserHooks leaves core.hooksPath as the user set it. It is only for a query
	// that asks where the hooks are.
	UserHooks bool
}

// With returns a copy of r that has more settings.
func (r Repo) With(settings ...string) Repo {
	r.Config = slices.Concat(r.Config, settings)
	return r
}

// ErrNo matches exit status 1, by which git's queries say "no" or "none".
var ErrNo = errors.New("git found nothing")

// Error is a call that git ended with a failure.
type Error struct {
	Command  string // such as "rev-parse"
	ExitCode int
	Stderr   string // git's own reason, in English
}

func (e *Error) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("git %s: exit status %d", e.Command, e.ExitCode)
	}
	return fmt.Sprintf("git %s: %s", e.Command, e.Stderr)
}

// Is makes exit status 1 match [ErrNo].
func (e *Error) Is(target error) bool { return target == ErrNo && e.ExitCode == 1 }

// hookVariables are those by which git ties a hook to the repository that runs it.
var hookVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH",
}

// Environ returns the process's environment, less the variables that would point
// git at another repository when Padlock runs inside a hook.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(hookVariables, name)
	})
}

// Command prepares a call, for a caller that needs its pipes.
func (r Repo) Command(ctx context.Context, args ...string) *exec.Cmd {
	options := []string{"--no-replace-objects", "--no-optional-locks"}
	if args[0] != "check-ignore" { // This command refuses the option.
		options = append(options, "--literal-pathspecs")
	}
	config := []string{"core.fsmonitor=false", "core.warnAmbiguousRefs=true", "advice.graftFileDeprecated=false"}
	if !r.UserHooks {
		config = append(config, "core.hooksPath="+os.DevNull)
	}
	for _, setting := range append(config, r.Config...) {
		options = append(options, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Dir = r.Dir
	fixed := []string{"LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_NO_LAZY_FETCH=1", "GIT_GRAFT_FILE=" + os.DevNull}
	cmd.Env = slices.Concat(Environ(), fixed, r.Env)
	return cmd
}

// Stream runs git with the given input and output, either of which may be nil.
// It returns the warnings of a call that succeeded. A failed call is an [*Error].
func (r Repo) Stream(ctx context.Context, in io.Reader, out io.Writer, args ...string) (warnings string, err error) {
	cmd, name := r.Command(ctx, args...), args[0]
	var complaints bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, &complaints
	err = cmd.Run()
	stderr := strings.TrimSpace(complaints.String())
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return stderr, nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case exited:
		return "", &Error{Command: name, ExitCode: exit.ExitCode(), Stderr: stderr}
	}
	return "", fmt.Errorf("git %s: %w", name, err)
}

// Output returns all that a call prints.
func (r Repo) Output(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	if _, err := r.Stream(ctx, nil, &out, args...); err != nil {
		return "", err
	}
	return out.String(), nil
}

// Line is [Repo.Output] without the last line feed.
func (r Repo) Line(ctx context.Context, args ...string) (string, error) {
	out, err := r.Output(ctx, args...)
	return strings.TrimSuffix(out, "\n"), err
}

// Optional is [Repo.Line] for a query whose answer may be "none", which it returns as "".
func (r Repo) Optional(ctx context.Context, args ...string) (string, error) {
	out, err := r.Line(ctx, args...)
	if errors.Is(err, ErrNo) {
		return "", nil
	}
	return out, err
}

// List splits the output of a call that was given -z.
func (r Repo) List(ctx context.Context, args ...string) ([]string, error) {
	out, err := r.Output(ctx, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// IsAncestor reports whether older is known to be newer, or to lie in its history.
func (r Repo) IsAncestor(ctx context.Context, older, newer string) bool {
	_, err := r.Output(ctx, "merge-base", "--is-ancestor", older, newer)
	return err == nil
}

// KnowsUser reports whether git has a name and an address to commit with.
func (r Repo) KnowsUser(ctx context.Context) bool {
	_, err := r.Output(ctx, "var", "GIT_COMMITTER_IDENT")
	return err == nil
}

// IsCommitID reports whether text is a full SHA-1 or SHA-256 object id. Only
// such text from a pad may reach git, because it can be neither an option nor a ref.
func IsCommitID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// OldestVersion is the first git that has every command and option that Padlock uses. The
// newest of those is "merge-tree --write-tree".
const OldestVersion = "2.38"

// Version returns git's version, such as "2.39.5", and whether that is at least [OldestVersion].
func Version(ctx context.Context) (version string, recent bool, err error) {
	line, err := Repo{}.Line(ctx, "version")
	version = strings.TrimPrefix(line, "git version ")
	numbers := func(text string) []int {
		var major, minor int
		_, _ = fmt.Sscanf(text, "%d.%d", &major, &minor) // Any other text counts as too old.
		return []int{major, minor}
	}
	return version, slices.Compare(numbers(version), numbers(OldestVersion)) >= 0, err
}
