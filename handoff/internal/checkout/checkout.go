// Package checkout asks git about a working copy. It prefers plumbing commands
// and explicit options, so that no setting of the user's hides a change.
package checkout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Checkout is a git working copy, seen from one of its folders.
type Checkout struct {
	Root   string
	Prefix string // that folder from Root, slash-separated; "" at the top
}

// Open finds the checkout that holds dir.
func Open(ctx context.Context, dir string) (Checkout, error) {
	out, err := Checkout{Root: dir}.line(ctx, "rev-parse", "--show-toplevel", "--show-prefix")
	if err != nil {
		return Checkout{}, fmt.Errorf("run this inside a git checkout: %w", err)
	}
	root, prefix, _ := strings.Cut(out, "\n")
	return Checkout{Root: filepath.FromSlash(root), Prefix: strings.TrimSuffix(prefix, "/")}, nil
}

// Dir is the folder from which the checkout was opened.
func (c Checkout) Dir() string { return filepath.Join(c.Root, filepath.FromSlash(c.Prefix)) }

// Locate returns the place on disk of a name that is absolute or relative to Dir.
func (c Checkout) Locate(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.Dir(), name)
}

// PathOf returns a name as git spells it: slash-separated and from Root.
func (c Checkout) PathOf(name string) (path string, inside bool) {
	relative, err := filepath.Rel(c.Root, c.Locate(name))
	return filepath.ToSlash(relative), err == nil && filepath.IsLocal(relative)
}

// Environ is the process's environment without the variables by which a git
// hook is tied to its own repository and index.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}, name)
	})
}

// errNo is git's exit status 1, by which its queries say "no" or "none".
var errNo = errors.New("no answer")

// run disables replacement refs, which would let a fetched ref stand in for a
// commit, and hooks, which a commit under review may supply.
func (c Checkout) run(ctx context.Context, args ...string) (stdout, stderr string, err error) {
	options := []string{"--no-replace-objects", "--no-optional-locks", "--literal-pathspecs",
		"-c", "core.hooksPath=" + os.DevNull, "-c", "core.warnAmbiguousRefs=true"}
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Dir, cmd.Env = c.Root, append(Environ(), "LC_ALL=C")
	var out, complaints bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &complaints
	err = cmd.Run()
	stderr = strings.TrimSpace(complaints.String())
	switch {
	case err == nil:
		return out.String(), stderr, nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case cmd.ProcessState.ExitCode() == 1:
		err = errNo
	}
	if stderr != "" {
		err = fmt.Errorf("%s (%w)", stderr, err)
	}
	return "", stderr, fmt.Errorf("git %s: %w", args[0], err)
}

func (c Checkout) line(ctx context.Context, args ...string) (string, error) {
	out, _, err := c.run(ctx, args...)
	return strings.TrimSuffix(out, "\n"), err
}

// optional is line for a query whose answer may be "none", which it returns as "".
func (c Checkout) optional(ctx context.Context, args ...string) (string, error) {
	out, err := c.line(ctx, args...)
	if errors.Is(err, errNo) {
		return "", nil
	}
	return out, err
}

// list splits the output of a command that was given -z.
func (c Checkout) list(ctx context.Context, args ...string) ([]string, error) {
	out, _, err := c.run(ctx, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}
