package checkout

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/padlock-kit/padlock/internal/git"
)

// ChangeKind is what happened to a file.
type ChangeKind string

// The kinds of change.
const (
	Added    ChangeKind = "added"
	Deleted  ChangeKind = "deleted"
	Renamed  ChangeKind = "renamed"
	Modified ChangeKind = "modified"
)

// Change is one file's line in the summary of a diff.
type Change struct {
	Kind    ChangeKind `json:"kind"`
	Path    string     `json:"path"`
	OldPath string     `json:"old_path,omitempty"`
	// Mode is set if the file has a new mode, or is new and not a plain file.
	Mode         git.Mode `json:"mode,omitempty"`
	Binary       bool     `json:"binary,omitempty"`
	LinesAdded   int      `json:"lines_added"`
	LinesRemoved int      `json:"lines_removed"`
}

// String describes the change in one line.
func (c Change) String() string {
	name, size := c.Path, "+"+strconv.Itoa(c.LinesAdded)+" -"+strconv.Itoa(c.LinesRemoved)
	if c.OldPath != "" {
		name = c.OldPath + " -> " + name
	}
	if c.Binary {
		size = "binary"
	}
	modes := map[git.Mode]string{
		git.PlainFile: ", now a plain file", git.ExecutableFile: ", executable", git.SymbolicLink: ", a symbolic link",
		git.Submodule: ", a submodule",
	}
	return string(c.Kind) + strings.Repeat(" ", len(Modified)+1-len(c.Kind)) + name + " (" + size + modes[c.Mode] + ")"
}

// diffOptions run no program that a setting or an attribute names.
var diffOptions = []string{
	"diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=none",
}

// Changes sums up the difference between two commits, file by file.
func (c Checkout) Changes(ctx context.Context, from, to string) ([]Change, error) {
	fields, err := c.Git().List(ctx,
		slices.Concat(diffOptions, []string{"-z", "--raw", "--numstat", from, to, "--"})...)
	if err != nil {
		return nil, err
	}
	return parseChanges(fields), nil
}

// parseChanges reads git's raw records, and the line counts that follow them in the same order.
func parseChanges(fields []string) []Change {
	changes := []Change{}
	for len(fields) > 0 && fields[0][0] == ':' {
		// A raw record is the two modes, the two ids and a letter, and then one path or two.
		raw := strings.Fields(fields[0][1:])
		change := Change{Kind: Modified, Path: fields[1]}
		fields = fields[2:]
		switch raw[4][0] {
		case 'A':
			change.Kind, raw[0] = Added, string(git.PlainFile)
		case 'D':
			change.Kind, raw[1] = Deleted, raw[0]
		case 'R':
			change.Kind, change.OldPath, change.Path, fields = Renamed, change.Path, fields[0], fields[1:]
		}
		if raw[0] != raw[1] {
			change.Mode = git.Mode(raw[1])
		}
		changes = append(changes, change)
	}
	for i := range changes {
		counts := strings.SplitN(fields[0], "\t", 3)
		changes[i].Binary = counts[0] == "-"
		changes[i].LinesAdded, _ = strconv.Atoi(counts[0]) // A binary file has no counts.
		changes[i].LinesRemoved, _ = strconv.Atoi(counts[1])
		fields = fields[1:]
		if changes[i].Kind == Renamed {
			fields = fields[2:]
		}
	}
	return changes
}

// WriteDiff writes the difference between two commits as a patch.
func (c Checkout) WriteDiff(ctx context.Context, from, to string, out io.Writer) error {
	_, err := c.Git().With("core.quotePath=false").Stream(ctx, nil, out,
		slices.Concat(diffOptions, []string{"--patch", from, to, "--"})...)
	return err
}

// maxTouchedBytes bounds the paths that a history changes. A few small trees can make each of
// thousands of commits change every file.
const maxTouchedBytes = 64 << 20

// Touched lists every path that any commit in tip's history changes, but for the commits that the
// forks hold. A merge counts only for what it has and none of its parents has.
func (c Checkout) Touched(ctx context.Context, tip string, forks []string) ([]string, error) {
	commits, err := c.Git().Output(ctx, slices.Concat([]string{"rev-list", tip, "--not"}, forks, []string{"--"})...)
	if err != nil {
		return nil, err
	}
	out := BoundedBuffer{Room: maxTouchedBytes}
	_, err = c.Git().Stream(ctx, strings.NewReader(commits), &out, "diff-tree", "--stdin", "-r", "-c", "--root", "-z",
		"--name-only", "--no-commit-id", "--no-renames", "--ignore-submodules=none")
	if out.Overflowed {
		return nil, errors.New("the commits change too many files between them; ask the worker to squash them")
	}
	paths := strings.FieldsFunc(string(out.Content), func(r rune) bool { return r == 0 })
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// SteersFilters reports whether a file can choose which of the user's filters git runs, or where it connects.
func SteersFilters(name string) bool {
	return slices.Contains([]string{".gitattributes", ".lfsconfig"}, strings.ToLower(path.Base(name)))
}

// WithoutFilters returns the checkout as one in which git runs no filter and enters no submodule.
func (c Checkout) WithoutFilters(ctx context.Context) (Checkout, error) {
	keys, err := c.Git().Optional(ctx, "config", "-z", "--name-only", "--get-regexp", `^filter\..+\.`)
	c.settings = append(slices.Clip(c.settings), "submodule.recurse=false")
	for key := range strings.FieldsFuncSeq(keys, func(r rune) bool { return r == 0 }) {
		c.settings = append(c.settings, key+"=") // An empty value is no command, and is false.
	}
	return c, err
}

// BoundedBuffer refuses more than its room, which stops the program that writes to it.
type BoundedBuffer struct {
	Content    []byte
	Room       int
	Overflowed bool
}

func (b *BoundedBuffer) Write(data []byte) (int, error) {
	if len(b.Content)+len(data) > b.Room {
		b.Overflowed = true
		return 0, io.ErrShortWrite
	}
	b.Content = append(b.Content, data...)
	return len(data), nil
}
