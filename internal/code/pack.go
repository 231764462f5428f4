// Package code moves commits between repositories that share no remote.
//
// A task's base travels as a git pack, and a worker's commits as a git bundle. What arrives is
// hostile: it is bounded before git unpacks it, git checks it in quarantine, and none of its
// ref names is used.
package code

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/phrase"
)

// WriteBase writes a pack that holds one commit and its files, and no history.
func WriteBase(ctx context.Context, repo git.Repo, commit string, out io.Writer) error {
	// With no window, git reuses the deltas that it has and searches for no others.
	_, err := repo.Stream(ctx, strings.NewReader("--shallow "+commit+"\n"+commit+"\n"), out,
		"pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset", "--window=0")
	return err
}

// WriteCommits writes a bundle of the commits that HEAD has and base lacks. There must be some.
func WriteCommits(ctx context.Context, repo git.Repo, base string, out io.Writer) error {
	_, err := repo.Stream(ctx, nil, out, "bundle", "create", "--quiet", "-", "HEAD", "^"+base)
	return err
}

// Contents lists what a commit holds.
type Contents struct {
	Files      []string
	Submodules []string
	Bytes      int64
	// blobs has the id of each of Files.
	blobs []string
}

// List reads a commit's tree. The commit is the user's own, or one that [Import] has passed.
func List(ctx context.Context, repo git.Repo, commit string) (contents Contents, err error) {
	entries, err := repo.List(ctx, "ls-tree", "-r", "-z", "--long", "--full-tree", commit)
	for _, entry := range entries {
		details, name, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(details)
		if git.Mode(fields[0]) == git.Submodule {
			contents.Submodules = append(contents.Submodules, name)
			continue
		}
		size, _ := strconv.ParseInt(fields[3], 10, 64) // Git prints a number for every file.
		contents.Files, contents.Bytes = append(contents.Files, name), contents.Bytes+size
		contents.blobs = append(contents.blobs, fields[2])
	}
	return contents, err
}

// Read returns the content of each of the files, which takes [Contents.Bytes] of memory.
func (c Contents) Read(ctx context.Context, repo git.Repo) (files [][]byte, err error) {
	objects := repo.Objects(ctx)
	defer objects.Close()
	files = make([][]byte, len(c.blobs))
	for i, id := range c.blobs {
		if files[i], err = objects.Read("blob", id, int(c.Bytes)); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Gaps says, in sentences, what a checkout of the commit lacks because git keeps it elsewhere.
func (c Contents) Gaps(ctx context.Context, repo git.Repo, commit string) ([]string, error) {
	var gaps, attributes []string
	if len(c.Submodules) > 0 {
		gaps = append(gaps, "submodules do not travel, so these are empty folders in the task's checkout: "+
			phrase.List(c.Submodules))
	}
	for _, name := range c.Files {
		if path.Base(name) == ".gitattributes" && len(attributes) < maxAttributeFiles {
			attributes = append(attributes, name)
		}
	}
	if attributes == nil {
		return gaps, nil
	}
	search := []string{"grep", "--no-color", "-h", "-I", "-E", "-e", `^[^#].*[[:space:]]filter=`, commit, "--"}
	rules, err := repo.With("grep.lineNumber=false", "grep.column=false").Output(ctx, append(search, attributes...)...)
	if errors.Is(err, git.ErrNo) {
		return gaps, nil
	}
	var patterns []string
	for rule := range strings.Lines(rules) {
		patterns = append(patterns, strings.Fields(rule)[0])
	}
	return append(gaps, fmt.Sprintf("no git filter runs in the task's checkout, so Git LFS files and the like "+
		"are only the pointers that git stores: %s", phrase.List(patterns))), err
}

// maxAttributeFiles keeps a command line short.
const maxAttributeFiles = 1000
