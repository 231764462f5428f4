// Package checkout asks git about a working copy. It prefers plumbing commands
// and explicit options, so that no setting of the user's hides a change.
package checkout

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/padlock-kit/padlock/internal/git"
)

// Checkout is a git working copy, seen from one of its folders.
type Checkout struct {
	Root   string
	Prefix string // that folder from Root, slash-separated; "" at the top

	settings []string
}

// Open finds the checkout that holds dir.
func Open(ctx context.Context, dir string) (Checkout, error) {
	out, err := Checkout{Root: dir}.Git().Line(ctx, "rev-parse", "--show-toplevel", "--show-prefix")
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

// Git runs git at the top of the checkout.
func (c Checkout) Git() git.Repo { return git.Repo{Dir: c.Root, Config: c.settings} }
