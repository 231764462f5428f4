package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/internal/git"
)

// Resolve returns the id of the commit that a user's revision names. It refuses
// an ambiguous name, as git would prefer a fetched tag to the user's branch.
func (c Checkout) Resolve(ctx context.Context, revision string) (string, error) {
	var out strings.Builder
	warnings, err := c.Git().Stream(ctx, nil, &out, "rev-parse", "--verify", "--end-of-options", revision+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("%q names no commit in this checkout: %w", revision, err)
	}
	if strings.Contains(warnings, "is ambiguous") {
		return "", fmt.Errorf("%q names more than one ref; spell it out, as in refs/heads/%s", revision, revision)
	}
	return strings.TrimSpace(out.String()), nil
}

// HasCommit reports whether id, which may be any text, is the full id of a commit here.
func (c Checkout) HasCommit(ctx context.Context, id string) (bool, error) {
	kind, err := c.KindOf(ctx, id)
	return kind == "commit", err
}

// KindOf returns the type of the object with this full id, such as "commit", or "" if it is not here.
func (c Checkout) KindOf(ctx context.Context, id string) (string, error) {
	if !git.IsCommitID(id) {
		return "", nil
	}
	kind, err := c.Git().Line(ctx, "cat-file", "-t", id)
	if _, refused := errors.AsType[*git.Error](err); refused {
		return "", nil // Git has no exit status of its own for a missing object.
	}
	return kind, err
}

// HistoryIsCut reports whether a shallow clone lacks some of the history between two commits.
func (c Checkout) HistoryIsCut(ctx context.Context, a, b string) (bool, error) {
	oldest, err := c.Git().Output(ctx, "rev-list", "--max-parents=0", a+"..."+b, "--")
	for commit := range strings.FieldsSeq(oldest) {
		// A commit at the edge of a shallow clone seems to have no parent, but still names one.
		stored, err := c.Git().Output(ctx, "cat-file", "commit", commit)
		if header, _, _ := strings.Cut(stored, "\n\n"); err != nil || strings.Contains(header, "\nparent ") {
			return err == nil, err
		}
	}
	return false, err
}

// LacksFiles reports whether a partial clone lacks any of a commit's files or folders.
func (c Checkout) LacksFiles(ctx context.Context, commit string) (bool, error) {
	missing, err := c.Git().Output(ctx, "rev-list", "--objects", "--no-walk", "--missing=print",
		"--quiet", commit, "--")
	return missing != "", err
}

// Holds reports whether commit is tip or one of its ancestors.
func (c Checkout) Holds(ctx context.Context, tip, commit string) (bool, error) {
	forks, err := c.MergeBases(ctx, tip, commit)
	return slices.Contains(forks, commit), err
}

// Refs returns the commit of each of the given full ref names that exists.
// Unlike Resolve, it never takes a tag that is named like one of them.
func (c Checkout) Refs(ctx context.Context, names ...string) (map[string]string, error) {
	out, err := c.Git().Line(ctx, append([]string{"for-each-ref", "--format=%(refname) %(objectname)"}, names...)...)
	refs := make(map[string]string)
	for line := range strings.Lines(out) {
		name, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		refs[name] = commit
	}
	return refs, err
}

// MergeBases returns the newest common ancestors of two commits: none if they
// are unrelated, and several after criss-cross merges.
func (c Checkout) MergeBases(ctx context.Context, a, b string) ([]string, error) {
	out, err := c.Git().Optional(ctx, "merge-base", "--all", a, b)
	return strings.Fields(out), err
}

// Changed lists every path whose content, mode or type differs between two
// commits. A rename gives both of its paths, and a submodule its own.
func (c Checkout) Changed(ctx context.Context, from, to string) ([]string, error) {
	return c.Git().List(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames",
		"--ignore-submodules=none", from, to, "--")
}

// blobs returns the object id of each of the paths that is a file in the commit.
func (c Checkout) blobs(ctx context.Context, commit string, paths ...string) (map[string]string, error) {
	entries, err := c.Git().List(ctx, append([]string{"ls-tree", "-z", commit, "--"}, paths...)...)
	blobs := make(map[string]string)
	for _, entry := range entries {
		details, path, _ := strings.Cut(entry, "\t")
		if _, id, isBlob := strings.Cut(details, " blob "); isBlob {
			blobs[path] = id
		}
	}
	return blobs, err
}

// ReadFile returns a file as the commit stores it, whatever the checkout's
// line endings. The error is [fs.ErrNotExist] if the commit has no such file.
func (c Checkout) ReadFile(ctx context.Context, commit, path string) ([]byte, error) {
	blobs, err := c.blobs(ctx, commit, path)
	if err != nil {
		return nil, err
	}
	if blobs[path] == "" {
		return nil, fs.ErrNotExist
	}
	out, err := c.Git().Output(ctx, "cat-file", "blob", blobs[path])
	return []byte(out), err
}
