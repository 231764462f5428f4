package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"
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

// Scratch checks a commit out in a temporary worktree, seen from the same
// prefix. The caller must call remove, which works after ctx has ended.
func (c Checkout) Scratch(ctx context.Context, commit string) (scratch Checkout, remove func() error, err error) {
	parent, err := os.MkdirTemp("", "padlock-review-")
	if err != nil {
		return Checkout{}, nil, err
	}
	scratch = Checkout{Root: filepath.Join(parent, filepath.Base(c.Root)), Prefix: c.Prefix}
	if _, err := c.Git().Line(ctx, "worktree", "add", "--quiet", "--detach", scratch.Root, commit); err != nil {
		return Checkout{}, nil, errors.Join(err, os.RemoveAll(parent))
	}
	return scratch, func() error {
		// With the files gone first, git forgets the worktree whatever a command did to it.
		removeErr := os.RemoveAll(parent)
		_, err := c.Git().Line(context.WithoutCancel(ctx), "worktree", "remove", "--force", "--force", scratch.Root)
		return errors.Join(removeErr, err)
	}, nil
}
