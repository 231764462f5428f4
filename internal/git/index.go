package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Mode is the kind of an entry in a tree or in the index, as git prints it.
type Mode string

// The modes of entries.
const (
	PlainFile      Mode = "100644"
	ExecutableFile Mode = "100755"
	SymbolicLink   Mode = "120000"
	Submodule      Mode = "160000"
)

// Entry is one path in the index.
type Entry struct {
	Path string // slash-separated, from Repo.Dir
	Mode Mode
	ID   string
	// Unwatched means that git was told not to look at the file, by assume-unchanged or skip-worktree.
	Unwatched bool
	// LeftOut means that the file is absent because the checkout is sparse.
	LeftOut bool
}

// Index returns the index's entries at or under the given paths, or all of them if there are no paths.
func (r Repo) Index(ctx context.Context, paths ...string) ([]Entry, error) {
	lines, err := r.List(ctx, append([]string{"ls-files", "-z", "-v", "--stage", "--"}, paths...)...)
	entries := make([]Entry, len(lines))
	for i, line := range lines {
		details, path, _ := strings.Cut(line, "\t")
		fields := strings.Fields(details)
		tag := fields[0] // S marks skip-worktree, and lower case marks assume-unchanged.
		skipped := strings.EqualFold(tag, "S")
		entries[i] = Entry{
			Path: path, Mode: Mode(fields[1]), ID: fields[2], Unwatched: skipped || tag == strings.ToLower(tag),
			LeftOut: skipped && !exists(r.locate(path)),
		}
	}
	if err != nil || !slices.ContainsFunc(entries, func(e Entry) bool { return e.LeftOut }) {
		return entries, err
	}
	sparse, err := r.Optional(ctx, "config", "--type=bool", "core.sparseCheckout")
	for i := range entries {
		entries[i].LeftOut = entries[i].LeftOut && sparse == "true"
	}
	return entries, err
}

// locate returns the place on disk of a path that git printed.
func (r Repo) locate(path string) string { return filepath.Join(r.Dir, filepath.FromSlash(path)) }

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}
