// Package check compares a project's files with their locks, and its locks with an earlier commit's.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
)

// Options choose what is compared. By default that is the working tree with HEAD.
type Options struct {
	// Staged checks what the next commit would hold.
	Staged bool
	// Base compares with the commit at which HEAD, or Head, parted from this ref.
	Base string
	// Head checks this commit in place of the working tree, and needs Base. Only git's
	// objects are read, no filter is run, and the checkout's own scope does not count.
	Head string
}

// Kind classifies a finding or a notice.
type Kind string

// The kinds are documented in package filelock, which exports them.
const (
	Changed      Kind = "changed"
	Missing      Kind = "missing"
	Unrecorded   Kind = "unrecorded"
	OutOfScope   Kind = "out-of-scope"
	Damaged      Kind = "damaged"
	Lifted       Kind = "lifted"
	Repurposed   Kind = "repurposed"
	Edited       Kind = "edited"
	Moved        Kind = "moved"
	Reverted     Kind = "reverted"
	ScopeCleared Kind = "scope-cleared"
	Unverified   Kind = "unverified"
)

// Item is one line of a [Report].
type Item struct {
	Kind     Kind   `json:"kind"`
	FilePath string `json:"filePath"`
	Message  string `json:"message"`
}

// Report is the outcome of a check. It passes if it has no findings.
type Report struct {
	Locks    int    `json:"locks"`
	Findings []Item `json:"findings"`
	// Notices are recorded steps that a reviewer should see.
	Notices []Item `json:"notices"`
	// Altered names the files whose locks have changed since the base, denied requests aside.
	Altered []string `json:"-"`
}

type checker struct {
	checkout.Folder
	Options
	ctx     context.Context
	objects *checkout.Objects
	report  Report

	working snapshot
	current snapshot // the working tree, what is staged, or Head
	base    snapshot

	// These are empty outside a repository.
	baseCommit string
	merging    []string
	staged     *checkout.Tree // Head's files, if that is checked
	filtered   map[string]bool
	changed    map[string]bool // since the base
}

// Run checks the project in folder. It writes nothing.
func Run(ctx context.Context, folder checkout.Folder, options Options) (Report, error) {
	c := &checker{Folder: folder, Options: options, ctx: ctx, objects: folder.Objects()}
	defer c.objects.Close()
	c.report = Report{Findings: []Item{}, Notices: []Item{}}
	steps := []func() error{
		c.readRepository, c.checkDamage, c.checkContents, c.checkFolders, c.checkHistories, c.checkChangedFiles,
		c.checkScopes, c.checkNestedProjects,
	}
	if _, inRepository := folder.Top(); !inRepository {
		steps = []func() error{c.readFolder, c.checkDamage, c.checkContents, c.checkFolders}
	}
	for _, step := range steps {
		if err := cmp.Or(step(), ctx.Err()); err != nil {
			return Report{}, err
		}
	}
	byPath := func(a, b Item) int { return strings.Compare(a.FilePath, b.FilePath) }
	slices.SortStableFunc(c.report.Findings, byPath)
	slices.SortStableFunc(c.report.Notices, byPath)
	c.report.Findings = slices.CompactFunc(c.report.Findings, func(a, b Item) bool {
		return a.FilePath == b.FilePath && a.Kind == b.Kind
	})
	return c.report, nil
}

func (c *checker) finding(kind Kind, name, format string, values ...any) {
	c.report.Findings = append(c.report.Findings, Item{kind, name, fmt.Sprintf(format, values...)})
}

func (c *checker) notice(kind Kind, name, format string, values ...any) {
	c.report.Notices = append(c.report.Notices, Item{kind, name, fmt.Sprintf(format, values...)})
}

// snapshot is the project at one point: a commit, git's index or the working tree.
type snapshot struct {
	*state.State
	locks   []record.Lock
	damaged []*state.Damage
	tree    *checkout.Tree // nil for the working tree
	read    func(name string) ([]byte, error)
}

// inForce returns a file's lock. Damage counts as no lock here, since checkDamage reports it.
func (s snapshot) inForce(name string) record.Lock {
	l, _ := s.InForce(name)
	return l
}

func (c *checker) open(files checkout.Files) (s snapshot, err error) {
	s.read = files.Read
	if s.State, err = state.Read(c.Folder, files); err == nil {
		s.locks, s.damaged, err = s.All()
	}
	return s, err
}

// openTree reads a commit or, given none, git's index. Locked files come as a checkout would have them.
func (c *checker) openTree(tree *checkout.Tree, commit string) (snapshot, error) {
	s, err := c.open(tree)
	s.tree = tree
	s.read = func(name string) ([]byte, error) {
		content, err := tree.Read(name)
		if err != nil || !c.filtered[name] || c.Head != "" {
			return content, err
		}
		checkedOut, err := c.Git().Output(c.ctx, "cat-file", "--filters", cmp.Or(commit, ":0")+":./"+name)
		return []byte(checkedOut), err
	}
	return s, err
}

// openEarlier passes over a damaged locker.json, or its repair could never be committed.
func (c *checker) openEarlier(commit string) (snapshot, error) {
	tree, err := c.objects.Commit(c.ctx, commit)
	if err != nil {
		return snapshot{}, err
	}
	s, err := c.openTree(tree, commit)
	if errors.Is(err, record.ErrDamaged) {
		s.State = state.With(&state.Root{}, tree)
		s.locks, s.damaged, err = s.All()
		s.damaged = append(s.damaged, &state.Damage{File: checkout.StateFile})
	}
	return s, err
}

func (c *checker) readFolder() (err error) {
	if c.Options != (Options{}) {
		return fmt.Errorf("%s is not in a git repository, so there is nothing staged and no base", c.Dir)
	}
	if c.working, err = c.open(c.Folder); err != nil {
		return err
	}
	c.current = c.working
	c.base, err = c.openEarlier("")
	if scopes, _ := c.working.ScopesIn(c.Folder); len(scopes) > 0 {
		c.notice(Unverified, checkout.StateFile, "the scope can be checked only in a git repository")
	}
	return err
}

func (c *checker) readRepository() (err error) {
	read := c.readCheckout
	if c.Head != "" {
		read = c.readHead
	}
	if err := read(); err != nil {
		return err
	}
	if c.filtered, err = c.filteredFiles(); err != nil {
		return err
	}
	if c.Base == "" {
		c.baseCommit, _ = c.Commit(c.ctx, "HEAD") // There is none before the first commit.
	} else if c.baseCommit, err = c.ForkPoint(c.ctx, c.Base, cmp.Or(c.Head, "HEAD")); err != nil {
		return err
	}
	if c.base, err = c.openEarlier(c.baseCommit); err != nil {
		return err
	}
	c.changed, err = c.changedSince(c.baseCommit)
	return err
}

func (c *checker) readHead() (err error) {
	if c.Base == "" || c.Staged {
		return errors.New("a commit is checked against a base, and never together with what is staged")
	}
	if c.Head, err = c.Commit(c.ctx, c.Head); err != nil {
		return err
	}
	if c.staged, err = c.objects.Commit(c.ctx, c.Head); err != nil {
		return err
	}
	c.current, err = c.openTree(c.staged, c.Head)
	c.working = c.current
	return err
}

func (c *checker) readCheckout() error {
	files, err := c.objects.Working(c.ctx, ".")
	if err != nil {
		return err
	}
	if c.working, err = c.open(files); err != nil {
		return err
	}
	c.current, c.merging = c.working, c.Merging(c.ctx)
	if c.staged, err = c.objects.Index(c.ctx, "."); err != nil || !c.Staged {
		return err
	}
	if c.current, err = c.openTree(c.staged, ""); err != nil {
		return fmt.Errorf("as staged, %w", err)
	}
	return nil
}

// filteredFiles finds the locked files that git stores in another form than it
// checks them out in, as it does for Git LFS.
func (c *checker) filteredFiles() (map[string]bool, error) {
	var names, answers strings.Builder
	for _, l := range c.working.locks {
		if _, tracked := c.staged.Entries[l.Name]; tracked {
			names.WriteString(l.Name + "\x00")
		}
	}
	if names.Len() == 0 {
		return nil, nil
	}
	_, err := c.Git().Stream(c.ctx, strings.NewReader(names.String()), &answers,
		"check-attr", "--stdin", "-z", "filter", "ident", "working-tree-encoding")
	filtered := map[string]bool{}
	for answer := range slices.Chunk(strings.Split(answers.String(), "\x00"), 3) {
		if len(answer) == 3 && answer[2] != "unspecified" && answer[2] != "unset" {
			filtered[answer[0]] = true
		}
	}
	return filtered, err
}
