package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/internal/git"
)

// Scratch is a temporary worktree that holds the whole of one commit, even if the checkout is sparse.
type Scratch struct {
	Checkout
	// LacksSubmodules lists the submodules that are empty, because the checkout lacks their commits.
	LacksSubmodules []string

	folder    string
	worktrees []worktree
}

// worktree is a folder that a repository has on record.
type worktree struct {
	owner Checkout
	dir   string
}

// Scratch checks a commit out, seen from the same prefix. The caller must call [Scratch.Remove].
func (c Checkout) Scratch(ctx context.Context, commit string) (*Scratch, error) {
	folder, err := os.MkdirTemp("", "padlock-review-")
	if err != nil {
		return nil, err
	}
	s := &Scratch{
		Checkout: Checkout{Root: filepath.Join(folder, filepath.Base(c.Root)), Prefix: c.Prefix}, folder: folder,
	}
	if err := s.add(ctx, c, commit, ""); err != nil {
		return nil, errors.Join(err, s.Remove(ctx))
	}
	return s, nil
}

// add checks out a commit of owner at prefix, and then its submodules. They come from owner's own
// submodules, and never from an address that the commit names.
func (s *Scratch) add(ctx context.Context, owner Checkout, commit, prefix string) error {
	dir := filepath.Join(s.Root, prefix)
	whole := owner.Git().With("core.sparseCheckout=false", "submodule.recurse=false", "checkout.workers=0")
	if _, err := whole.Line(ctx, "worktree", "add", "--quiet", "--detach", dir, commit); err != nil {
		return err
	}
	s.worktrees = append(s.worktrees, worktree{owner, dir})
	entries, err := git.Repo{Dir: dir}.Index(ctx)
	for _, entry := range entries {
		if entry.Mode != git.Submodule {
			continue
		}
		submodule := Checkout{Root: filepath.Join(owner.Root, entry.Path)}
		if !submodule.canSupply(ctx, entry.ID) {
			s.LacksSubmodules = append(s.LacksSubmodules, prefix+entry.Path)
		} else if err := s.add(ctx, submodule, entry.ID, prefix+entry.Path+"/"); err != nil {
			return err
		}
	}
	return err
}

// canSupply reports whether c.Root is the top of a repository that has the commit.
func (c Checkout) canSupply(ctx context.Context, commit string) bool {
	if prefix, err := c.Git().Line(ctx, "rev-parse", "--show-prefix"); err != nil || strings.TrimSpace(prefix) != "" {
		return false
	}
	present, _ := c.HasCommit(ctx, commit)
	return present
}

// Remove deletes the worktree. It works after ctx has ended.
func (s *Scratch) Remove(ctx context.Context) error {
	// With the files gone first, git forgets a worktree whatever a command did to it.
	err := os.RemoveAll(s.folder)
	for _, w := range slices.Backward(s.worktrees) {
		_, gitErr := w.owner.Git().Line(context.WithoutCancel(ctx), "worktree", "remove", "--force", "--force", w.dir)
		err = errors.Join(err, gitErr)
	}
	return err
}
