package checkout

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"
)

// Branch returns the current branch, or "" if HEAD is detached.
func (c Checkout) Branch(ctx context.Context) (string, error) {
	ref, err := c.Git().Optional(ctx, "symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, "refs/heads/"), err
}

// RemoteURL returns the address of origin, or else of the first remote, or "".
// It may hold a credential.
func (c Checkout) RemoteURL(ctx context.Context) (string, error) {
	out, err := c.Git().Line(ctx, "remote")
	remotes := strings.Fields(out)
	if len(remotes) == 0 {
		return "", err
	}
	remote := remotes[max(0, slices.Index(remotes, "origin"))]
	return c.Git().Optional(ctx, "config", "--get", "remote."+remote+".url")
}

// HoldsSource reports whether a name, absolute or relative to Dir, is a folder with tracked files.
// A file that only keeps an empty folder in git does not count.
func (c Checkout) HoldsSource(ctx context.Context, name string) bool {
	folder, inside := c.PathOf(name)
	if info, err := os.Stat(c.Locate(name)); !inside || err != nil || !info.IsDir() {
		return false
	}
	tracked, err := c.Git().List(ctx, "ls-files", "-z", "--", folder)
	return err != nil || slices.ContainsFunc(tracked, func(file string) bool {
		return !slices.Contains([]string{".gitkeep", ".keep", ".gitignore"}, path.Base(file))
	})
}
