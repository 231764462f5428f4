package checkout

import (
	"context"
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
