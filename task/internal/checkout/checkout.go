// Package checkout asks git about a working copy. It prefers plumbing commands
// and explicit options, so that no setting of the user's hides a change.
package checkout

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/padlock-kit/padlock/internal/git"
)

// Checkout is a git working copy, seen from one of its folders.
type Checkout struct {
	Root   string
	Prefix string // that folder from Root, slash-separated; "" at the top
	// GitDir is the checkout's own git folder. Only [Open] sets it.
	GitDir string

	settings []string
}

// Open finds the checkout that holds dir.
func Open(ctx context.Context, dir string) (Checkout, error) {
	out, err := Checkout{Root: dir}.Git().Line(ctx, "rev-parse", "--show-toplevel", "--absolute-git-dir",
		"--show-prefix")
	if err != nil {
		return Checkout{}, fmt.Errorf("run this inside a git checkout: %w", err)
	}
	root, rest, _ := strings.Cut(out, "\n")
	gitDir, prefix, _ := strings.Cut(rest, "\n")
	return Checkout{
		Root: filepath.FromSlash(root), Prefix: strings.TrimSuffix(prefix, "/"), GitDir: filepath.FromSlash(gitDir),
	}, nil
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

// Git runs git at the top of the checkout.
func (c Checkout) Git() git.Repo { return git.Repo{Dir: c.Root, Config: c.settings} }

// Ahead starts a query now, and returns a function that waits for its answer. Each call of git takes a
// millisecond or more, so queries that do not depend on each other run side by side. The query must change
// nothing, since its answer may never be asked for.
func Ahead[T any](query func() (T, error)) func() (T, error) {
	answer := sync.OnceValues(query)
	go func() { _, _ = answer() }() // The caller gets the same answer.
	return answer
}
