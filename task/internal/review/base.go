package review

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/task/internal/attest"
)

// Base is what changes are measured against. It comes from the reviewer or the
// planner, never from the result.
type Base struct {
	Commit string `json:"commit"`
	Source string `json:"source"` // the reviewer's revision, a key of the task, or a ref
	// pinned means that the work must descend from Commit. A branch, by
	// contrast, may have moved on since the work left it.
	pinned bool
	// sentAt is the planner's commit, if a later main branch was taken over it.
	sentAt string
}

// String names the commit and where it came from.
func (b Base) String() string { return fmt.Sprintf("%.12s (%s)", b.Commit, b.Source) }

// chooseBase never falls back on HEAD: the reviewer may have checked out the
// worker's branch, and then HEAD holds the very changes to be found.
func (r *reviewer) chooseBase(ctx context.Context) (Base, error) {
	if r.Base != "" {
		return r.reviewersBase(ctx)
	}
	if stated := r.task.Envelope.Extra[attest.BaseKey]; stated != nil && string(stated) != "null" {
		return r.tasksBase(ctx)
	}
	mainLine, mainErr := r.mainLine(ctx)
	sentAt, sentErr := r.sentAt(ctx)
	if err := errors.Join(mainErr, sentErr); err != nil {
		return Base{}, err
	}
	if mainLine.Commit == "" && sentAt.Commit == "" {
		return Base{}, r.explainNoBase(ctx)
	}
	if mainLine.Commit == "" || sentAt.Commit == "" {
		return cmp.Or(mainLine, sentAt), nil
	}
	// The later of the two keeps others' changes from counting as the worker's.
	if later, err := r.repo.Holds(ctx, mainLine.Commit, sentAt.Commit); err != nil || later {
		mainLine.sentAt = sentAt.Commit
		return mainLine, err
	}
	return sentAt, nil
}

func (r *reviewer) explainNoBase(ctx context.Context) error {
	if shallow, _ := r.repo.Git().Line(ctx, "rev-parse", "--is-shallow-repository"); shallow == "true" {
		return blocked(HistoryMissing, "this shallow clone has nothing to measure the changes against")
	}
	return blocked(BaseNeeded, "there is nothing to measure the changes against: "+
		"the task names no commit that is here, and no main branch lacks %.12s", r.commit())
}

// mainLine returns the first main branch that lacks the work, if there is one.
func (r *reviewer) mainLine(ctx context.Context) (Base, error) {
	names := []string{
		"refs/remotes/origin/HEAD", "refs/remotes/origin/main", "refs/remotes/origin/master", "refs/heads/main",
		"refs/heads/master",
	}
	refs, err := r.repo.Refs(ctx, names...)
	for _, name := range names {
		if refs[name] == "" {
			continue
		}
		if merged, err := r.repo.Holds(ctx, refs[name], r.commit()); err != nil || !merged {
			return Base{Commit: refs[name], Source: name}, err
		}
	}
	return Base{}, err
}

// sentAt returns the commit that the planner was on, if the work descends from it.
func (r *reviewer) sentAt(ctx context.Context) (Base, error) {
	commit := r.commitInTask(attest.SentAtKey)
	if present, err := r.repo.HasCommit(ctx, commit); !present {
		return Base{}, err
	}
	if descends, err := r.repo.Holds(ctx, r.commit(), commit); !descends {
		return Base{}, err
	}
	return Base{Commit: commit, Source: attest.SentAtKey}, nil
}

func (r *reviewer) reviewersBase(ctx context.Context) (Base, error) {
	commit, err := r.repo.Resolve(ctx, r.Base)
	if err != nil {
		return Base{}, blocked(BaseNeeded, "the base: %w", err)
	}
	merged, err := r.repo.Holds(ctx, commit, r.commit())
	// To give the commit's own id is to say that nothing was to change.
	if merged && (commit != r.commit() || !strings.HasPrefix(commit, r.Base)) {
		return Base{}, blocked(BaseNeeded,
			"the base %s already holds commit %.12s, so it would hide every change", r.Base, r.commit())
	}
	return Base{Commit: commit, Source: r.Base}, err
}

func (r *reviewer) tasksBase(ctx context.Context) (Base, error) {
	commit := r.commitInTask(attest.BaseKey)
	if !git.IsCommitID(commit) {
		return Base{}, blocked(BaseNeeded, "the task's %s is not a full commit id", attest.BaseKey)
	}
	base := Base{Commit: commit, Source: attest.BaseKey, pinned: true}
	if r.report.Ref != "" {
		return base, nil // The result's commits were taken in on top of it.
	}
	present, err := r.repo.HasCommit(ctx, commit)
	if err == nil && !present {
		err = blocked(BaseMissing, "the task's %s %s is not in this checkout", attest.BaseKey, commit)
	}
	return base, err
}

func (r *reviewer) commitInTask(key string) (commit string) {
	_ = json.Unmarshal(r.task.Envelope.Extra[key], &commit) // anything but a string leaves it empty
	return commit
}
