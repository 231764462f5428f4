package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/internal/git"
)

// Git keeps the index that git names to a pre-commit hook, since that index is what
// the commit will hold. It keeps GIT_DIR only with GIT_WORK_TREE: alone, as hooks get
// it, it would make a project in a subfolder pass for the top of the work tree.
func (f Folder) Git() git.Repo {
	kept := []string{"GIT_INDEX_FILE"}
	if os.Getenv("GIT_WORK_TREE") != "" {
		kept = append(kept, "GIT_DIR", "GIT_WORK_TREE")
	}
	repo := git.Repo{Dir: f.Dir}
	for _, name := range kept {
		if value := os.Getenv(name); value != "" {
			repo.Env = append(repo.Env, name+"="+value)
		}
	}
	return repo
}

// Commit returns the id of the commit that ref names.
func (f Folder) Commit(ctx context.Context, ref string) (string, error) {
	return f.Git().Line(ctx, "rev-parse", "--verify", "--end-of-options", ref+"^{commit}")
}

// ForkPoint returns the commit at which head parted from ref.
func (f Folder) ForkPoint(ctx context.Context, ref, head string) (string, error) {
	commit, err := f.Commit(ctx, ref)
	if err == nil {
		commit, err = f.Git().Line(ctx, "merge-base", commit, head)
	}
	if err != nil {
		return "", fmt.Errorf("found no commit that %s shares with %q; check the name and, in a shallow clone, "+
			"fetch the whole history (%w)", head, ref, err)
	}
	return commit, nil
}

// Visible lists the files under dir that git tracks or would add. Outside a repository it lists them all.
func (f Folder) Visible(ctx context.Context, dir string) ([]string, error) {
	if _, inRepository := f.Top(); !inRepository {
		return f.List(dir)
	}
	names, err := f.Git().List(ctx, "ls-files", "--cached", "--others", "--exclude-standard", "-z", "--", dir)
	slices.Sort(names)
	return slices.Compact(names), err
}

// Objects reads a project's files from git. Close it afterwards.
type Objects struct {
	Folder Folder
	*git.Objects
}

// Objects starts no process before its first read.
func (f Folder) Objects() *Objects { return &Objects{f, f.Git().Objects(context.Background())} }

// Blob returns the content of the blob with this id.
func (o *Objects) Blob(id string) ([]byte, error) {
	content, err := o.Read("blob", id, MaxFileBytes)
	if errors.Is(err, git.ErrLargeObject) {
		return nil, fmt.Errorf("git's object %s %w", id, ErrTooLarge)
	}
	return content, err
}

// Tree is the project's [Files] in a commit or in git's index.
type Tree struct {
	Entries map[string]git.Entry
	objects *Objects
}

// IsRegular reports whether an entry is a file, and not a link, a submodule or nothing.
func IsRegular(e git.Entry) bool { return strings.HasPrefix(string(e.Mode), "100") }

// Commit lists a commit. No commit is an empty tree.
func (o *Objects) Commit(ctx context.Context, commit string) (*Tree, error) {
	tree := &Tree{map[string]git.Entry{}, o}
	if commit == "" {
		return tree, nil
	}
	lines, err := o.Folder.Git().List(ctx, "ls-tree", "-r", "-z", commit)
	for _, line := range lines {
		details, name, _ := strings.Cut(line, "\t")
		columns := strings.Fields(details)
		tree.Entries[name] = git.Entry{Path: name, Mode: git.Mode(columns[0]), ID: columns[2]}
	}
	return tree, err
}

// Index lists what is staged under dir.
func (o *Objects) Index(ctx context.Context, dir string) (*Tree, error) {
	entries, err := o.Folder.Git().Index(ctx, dir)
	tree := &Tree{make(map[string]git.Entry, len(entries)), o}
	for _, entry := range entries {
		tree.Entries[entry.Path] = entry
	}
	return tree, err
}

// Conflicts returns the content of the base, ours and theirs for each state file that git
// could not merge. A side that has no such file is nil.
func (o *Objects) Conflicts(ctx context.Context) (map[string][3][]byte, error) {
	lines, err := o.Folder.Git().List(ctx, "ls-files", "--unmerged", "-z", "--", StateDir)
	conflicts := map[string][3][]byte{}
	for _, line := range lines {
		details, name, _ := strings.Cut(line, "\t")
		columns, sides := strings.Fields(details), conflicts[name]
		if sides[columns[2][0]-'1'], err = o.Blob(columns[1]); err != nil {
			return nil, err
		}
		conflicts[name] = sides
	}
	return conflicts, err
}

// Read implements [Files].
func (t *Tree) Read(name string) ([]byte, error) {
	entry, ok := t.Entries[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	if !IsRegular(entry) {
		return nil, fmt.Errorf("%q %w", name, ErrNotRegular)
	}
	return t.objects.Blob(entry.ID)
}

// List implements [Files].
func (t *Tree) List(folder string) (names []string, _ error) {
	folder = strings.TrimPrefix(folder+"/", "./")
	for name := range t.Entries {
		if strings.HasPrefix(name, folder) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// Working is the working tree's [Files]. What a sparse checkout leaves off the disk is read from git's index.
type Working struct {
	Folder
	index *Tree // nil unless the checkout is sparse
}

// Working opens the working tree, for reading the files under dir.
func (o *Objects) Working(ctx context.Context, dir string) (Working, error) {
	w := Working{Folder: o.Folder}
	if gitDir := w.gitDir(); gitDir == "" || !Exists(gitDir, "info/sparse-checkout") {
		return w, nil
	}
	var err error
	w.index, err = o.Index(ctx, dir)
	return w, err
}

// LeavesOut reports whether a sparse checkout leaves the file off the disk.
func (w Working) LeavesOut(name string) bool {
	return w.index != nil && w.index.Entries[name].LeftOut
}

// Read implements [Files].
func (w Working) Read(name string) ([]byte, error) {
	if w.LeavesOut(name) {
		return w.index.Read(name)
	}
	return w.Folder.Read(name)
}

// List implements [Files].
func (w Working) List(folder string) ([]string, error) {
	names, err := w.Folder.List(folder)
	if w.index != nil {
		staged, _ := w.index.List(folder)
		names = append(names, slices.DeleteFunc(staged, func(name string) bool { return !w.LeavesOut(name) })...)
	}
	return names, err
}

// Merging returns the commits that a merge in progress brings in. Git writes no
// MERGE_HEAD before its pre-merge-commit hook, but names the commits in variables.
func (f Folder) Merging(ctx context.Context) []string {
	if commit, err := f.Commit(ctx, "MERGE_HEAD"); err == nil {
		return []string{commit}
	}
	var commits []string
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if commit, found := strings.CutPrefix(name, "GITHEAD_"); found && git.IsCommitID(commit) {
			commits = append(commits, commit)
		}
	}
	return commits
}

// Sub returns the part of the tree in a folder, with names from that folder.
func (t *Tree) Sub(folder string) *Tree {
	sub := &Tree{map[string]git.Entry{}, t.objects}
	for name, entry := range t.Entries {
		if rest, inside := strings.CutPrefix(name, folder+"/"); inside {
			sub.Entries[rest] = entry
		}
	}
	return sub
}
