package review

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/handoff/attest"
	"github.com/padlock-kit/padlock/handoff/internal/checkout"
)

// Base is what changes are measured against. It comes from the reviewer or the
// planner, never from the result.
type Base struct {
	Commit string `json:"commit"`
	Source string `json:"source"` // the reviewer's revision, "base_commit", or a ref
	// pinned means that the work must descend from Commit. A branch, by
	// contrast, may have moved on since the work left it.
	pinned bool
}

// chooseBase never falls back on HEAD: the reviewer may have checked out the
// worker's branch, and then HEAD holds the very changes to be found.
func (r *reviewer) chooseBase(ctx context.Context) (Base, error) {
	if r.Base != "" {
		return r.reviewersBase(ctx)
	}
	if stated := r.task.Envelope.Extra[attest.BaseKey]; stated != nil && string(stated) != "null" {
		return r.tasksBase(ctx, stated)
	}
	mainLines := []string{"refs/remotes/origin/HEAD", "refs/remotes/origin/main", "refs/remotes/origin/master", "refs/heads/main", "refs/heads/master"}
	refs, err := r.repo.Refs(ctx, mainLines...)
	if err != nil {
		return Base{}, err
	}
	for _, name := range mainLines {
		if refs[name] == "" {
			continue
		}
		if merged, err := r.holdsWork(ctx, refs[name]); err != nil || !merged {
			return Base{Commit: refs[name], Source: name}, err
		}
	}
	return Base{}, fmt.Errorf("there is nothing to measure the changes against: the task has no %s, and no main branch here lacks commit %.12s; "+
		"give the commit that the work started from as --base", attest.BaseKey, r.commit())
}

func (r *reviewer) reviewersBase(ctx context.Context) (Base, error) {
	commit, err := r.repo.Resolve(ctx, r.Base)
	if err != nil {
		return Base{}, fmt.Errorf("--base: %w", err)
	}
	merged, err := r.holdsWork(ctx, commit)
	// To give the commit's own id is to say that nothing was to change.
	if merged && (commit != r.commit() || !strings.HasPrefix(commit, r.Base)) {
		return Base{}, fmt.Errorf("--base %s already holds commit %.12s, so it would hide every change; give the id of the commit that the work started from", r.Base, r.commit())
	}
	return Base{Commit: commit, Source: r.Base}, err
}

func (r *reviewer) tasksBase(ctx context.Context, stated json.RawMessage) (Base, error) {
	var commit string
	if json.Unmarshal(stated, &commit) != nil || !checkout.IsCommitID(commit) {
		return Base{}, fmt.Errorf("the task's %s is not a full commit id; give the commit that the work started from as --base", attest.BaseKey)
	}
	found, err := r.repo.Lookup(ctx, commit)
	if err == nil && found != commit {
		err = fmt.Errorf("the task's %s %.12s is not in this checkout; fetch it, or give another commit as --base", attest.BaseKey, commit)
	}
	return Base{Commit: commit, Source: attest.BaseKey, pinned: true}, err
}

// holdsWork reports whether the attested commit is in the history of base.
func (r *reviewer) holdsWork(ctx context.Context, base string) (bool, error) {
	forks, err := r.repo.MergeBases(ctx, base, r.commit())
	return slices.Contains(forks, r.commit()), err
}
