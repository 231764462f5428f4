package git

import (
	"context"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Uncommitted is how a checkout differs from its commit. Paths are slash-separated, from its top.
type Uncommitted struct {
	// Modified lists the tracked paths that differ, staged or not.
	Modified []string
	// Untracked lists the files that git neither tracks nor ignores.
	Untracked []string
}

// Uncommitted compares a checkout and its submodules with HEAD, as thoroughly as [Repo.Edits] does.
// Repo.Dir must be the top of the checkout.
func (r Repo) Uncommitted(ctx context.Context) (Uncommitted, error) {
	var entries []Entry
	var staged, edited, untracked []string
	var looks errgroup.Group
	looks.Go(func() (err error) {
		if entries, err = r.Index(ctx); err == nil {
			edited, err = r.editsAmong(ctx, entries)
		}
		return err
	})
	looks.Go(func() (err error) {
		staged, err = r.List(ctx,
			"diff-index", "--cached", "-z", "--name-only", "--no-renames", "--ignore-submodules=none", "HEAD", "--")
		if err == nil {
			untracked, err = r.untracked(ctx)
		}
		return err
	})
	if err := looks.Wait(); err != nil {
		return Uncommitted{}, err
	}
	found := Uncommitted{Modified: append(staged, edited...), Untracked: untracked}
	for _, entry := range entries {
		if entry.Mode != Submodule || entry.LeftOut {
			continue
		}
		if err := found.addSubmodule(ctx, r, entry); err != nil {
			return Uncommitted{}, err
		}
	}
	slices.Sort(found.Modified)
	found.Modified = slices.Compact(found.Modified)
	return found, nil
}

// untracked leaves out the repository's own linked worktrees, which agents' hosts put inside the checkout.
func (r Repo) untracked(ctx context.Context) ([]string, error) {
	paths, err := r.List(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	commonFolder := func(repo Repo) string {
		folder, _ := repo.Line(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
		return folder // It is empty for a folder that git cannot open, which then stays in the list.
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		return strings.HasSuffix(path, "/") && commonFolder(Repo{Dir: r.locate(path)}) == commonFolder(r)
	}), nil
}

func (u *Uncommitted) addSubmodule(ctx context.Context, parent Repo, entry Entry) error {
	submodule := Repo{Dir: parent.locate(entry.Path), Config: parent.Config}
	if !exists(submodule.locate(".git")) {
		// A submodule that was never checked out is an empty folder. Git does not see what is put there.
		if content, err := os.ReadDir(submodule.Dir); err != nil || len(content) > 0 {
			u.Modified = append(u.Modified, entry.Path)
		}
		return nil
	}
	head, err := submodule.Optional(ctx, "rev-parse", "--verify", "--quiet", "HEAD")
	if err != nil || head != entry.ID {
		u.Modified = append(u.Modified, entry.Path)
		return err
	}
	inside, err := submodule.Uncommitted(ctx)
	for _, path := range inside.Modified {
		u.Modified = append(u.Modified, entry.Path+"/"+path)
	}
	for _, path := range inside.Untracked {
		u.Untracked = append(u.Untracked, entry.Path+"/"+path)
	}
	return err
}

// AddAll stages every change, as "git add --all" does, but for untracked repositories inside the checkout, which it
// returns. Git would refuse those, or record them as submodules that nobody can fetch, without their files.
func (r Repo) AddAll(ctx context.Context) (nested []string, _ error) {
	if _, err := r.Output(ctx, "add", "--update"); err != nil {
		return nil, err
	}
	paths, err := r.List(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	var files strings.Builder
	for _, path := range paths {
		if folder, isRepository := strings.CutSuffix(path, "/"); isRepository {
			nested = append(nested, folder)
		} else {
			files.WriteString(path + "\x00")
		}
	}
	if err == nil && files.Len() > 0 {
		_, err = r.Stream(ctx, strings.NewReader(files.String()), nil, "update-index", "--add", "-z", "--stdin")
	}
	return nested, err
}
