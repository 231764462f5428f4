package filelock

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// CheckOptions choose what [Project.Check] compares. By default that is the
// working tree with HEAD.
type CheckOptions struct {
	// Staged checks what the next commit would hold.
	Staged bool
	// Base compares with the commit at which HEAD parted from this ref.
	Base string
	// Head checks this commit in place of the working tree, and needs Base. Only git's
	// objects are read, no filter is run, and the checkout's own scope does not count.
	Head string
}

// Kind classifies a finding or a notice.
type Kind string

// Kinds of finding.
const (
	KindChanged    Kind = "changed"
	KindMissing    Kind = "missing"    // deleted, moved, or no longer a regular file
	KindUnrecorded Kind = "unrecorded" // a lock or the scope was altered with no record
	KindOutOfScope Kind = "out-of-scope"
)

// Kinds of notice.
const (
	KindLifted       Kind = "lifted" // unlocked, or no longer final
	KindRepurposed   Kind = "repurposed"
	KindEdited       Kind = "edited" // under a grant
	KindScopeCleared Kind = "scope-cleared"
	KindUnverified   Kind = "unverified" // something could not be compared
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
}

// snapshot is the project at one point: a commit, git's index or the working tree.
type snapshot struct {
	*document
	read func(name string) ([]byte, error)
}

type checker struct {
	*Project
	CheckOptions
	report Report

	working  snapshot
	current  snapshot // working, or what is staged
	base     snapshot
	incoming snapshot // the other side of a merge in progress

	// These are empty outside a repository.
	baseCommit, mergeCommit string
	baseFiles, stagedFiles  tree
	filtered                map[string]bool
	blobs                   *blobReader
}

// Check looks for locked files that were changed, moved or deleted, locks that
// went with no record, and changes outside the scope. It writes nothing. Outside
// a git repository it can only compare the files with their recorded hashes.
func (p *Project) Check(ctx context.Context, options CheckOptions) (Report, error) {
	doc, err := newDocument(), error(nil)
	if options.Head == "" {
		doc, err = p.load()
	}
	if err != nil {
		return Report{}, err
	}
	c := &checker{Project: p, CheckOptions: options, report: Report{Findings: []Item{}, Notices: []Item{}}}
	c.working = snapshot{doc, p.read}
	c.current, c.base, c.incoming = c.working, snapshot{document: newDocument()}, snapshot{document: newDocument()}
	steps := []func(context.Context) error{c.checkContents}
	if p.inRepository() {
		if c.blobs, err = p.openBlobs(ctx); err != nil {
			return Report{}, fmt.Errorf("start git: %w", err)
		}
		defer c.blobs.close()
		steps = []func(context.Context) error{
			c.readRepository, c.checkContents, c.checkHistories, c.checkChangedFiles, c.checkNestedProjects,
		}
	} else if options != (CheckOptions{}) {
		return Report{}, fmt.Errorf("%s is not in a git repository, so there is nothing staged and no base", p.dir)
	} else if inForce, _ := p.Scope(); inForce.InForce() {
		c.notice(KindUnverified, StateFile, "the scope can be checked only in a git repository")
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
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

func (c *checker) finding(kind Kind, name, message string) {
	c.report.Findings = append(c.report.Findings, Item{kind, name, message})
}

func (c *checker) notice(kind Kind, name, message string) {
	c.report.Notices = append(c.report.Notices, Item{kind, name, message})
}
