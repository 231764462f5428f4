package review

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/code"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// refPrefix is where the commits of results are kept. No fetch or push takes it along unless asked to.
const refPrefix = "refs/padlock/results/"

// takeCommits brings the result's commits into a private ref. It takes nothing for another task's result.
func (r *reviewer) takeCommits(ctx context.Context, bundle handoff.Item) (Check, error) {
	if r.report.Checks[0].Outcome != Passed {
		return Check{Outcome: Skipped, Detail: fmt.Sprintf("the %s check must pass first", CheckTask)}, nil
	}
	base, ref := r.assigned.Base, refPrefix+r.commit()
	if present, err := r.repo.HasCommit(ctx, base); err != nil {
		return Check{}, err
	} else if !present {
		return Check{}, blocked(BaseMissing, "the task's base %s is not in this checkout", base)
	}
	// The ref shows that this commit has passed before. The object alone would not: an earlier
	// bundle may have brought it along unchecked, beside the commits that it was sent for.
	known, err := r.repo.Refs(ctx, ref)
	if err == nil && known[ref] == "" {
		err = code.ImportBundle(ctx, r.repo.Git(), bundle.Open(), r.commit(), base)
		if errors.Is(err, code.ErrBadCode) {
			return fail("%v", err)
		} else if err == nil {
			_, err = r.repo.Git().Output(ctx, "update-ref", ref, r.commit())
		}
	}
	if err != nil {
		return Check{}, err
	}
	r.report.Ref = ref
	return pass("%s came with the result, and passed git's checks", r.commit())
}

const maxNoteBytes = 64 << 10

// readAccount takes the start of the worker's note, and the end of its command's output.
func (r *reviewer) readAccount() error {
	var note, output strings.Builder
	var noteErr, outputErr error
	if item, found := attest.Find(r.result, attest.NoteFile); found {
		_, noteErr = io.Copy(&note, io.LimitReader(item.Open(), maxNoteBytes))
	}
	if item, found := attest.Find(r.result, attest.OutputFile); found {
		_, outputErr = io.Copy(&output,
			io.NewSectionReader(item.Open(), max(0, item.Size()-attest.TailBytes), item.Size()))
	}
	r.report.Note, r.report.Output = strings.ToValidUTF8(note.String(), "�"), strings.ToValidUTF8(output.String(), "�")
	return errors.Join(noteErr, outputErr)
}

var errUnmeasured = errors.New("the review could not measure the work against a base")

// WriteDiff writes the changes of the real commits as a patch.
func (r Report) WriteDiff(ctx context.Context, out io.Writer) error {
	if len(r.forks) == 0 {
		return errUnmeasured
	}
	return r.repo.WriteDiff(ctx, r.forks[0], r.Attestation.CanonicalRef.CommitSHA, out)
}

// OpenDiff returns a reader of [Report.WriteDiff]'s patch. Closing it stops git, if the rest is not needed.
func (r Report) OpenDiff(ctx context.Context) io.ReadCloser {
	patch, written := io.Pipe()
	go func() { written.CloseWithError(r.WriteDiff(ctx, written)) }()
	return patch
}

// GitDir is the git folder of the checkout in which the review ran.
func (r Report) GitDir() string { return r.repo.GitDir }

// HasCommits reports whether the result adds any commit to the base that it was measured against.
func (r Report) HasCommits() bool {
	return !slices.Contains(r.forks, r.Attestation.CanonicalRef.CommitSHA)
}

// ErrHiddenChange means that a merge would keep a change in history which the task did not allow.
var ErrHiddenChange = errors.New("a merge would keep changes outside allowed_paths in your history")

// MergeWork merges exactly the commit that was reviewed into the current branch. accept is called once
// nothing more stands in the way, and can still stop the merge. On any error the checkout is as it was.
func (r *Report) MergeWork(ctx context.Context, accept func() error) error {
	switch {
	case !r.Passed:
		return fmt.Errorf("%w: the review did not pass", checkout.ErrNotMerged)
	case len(r.forks) == 0:
		return fmt.Errorf("%w: %w; name the commit that the work started from as the base",
			checkout.ErrNotMerged, errUnmeasured)
	case len(r.InHistory) > 0:
		return fmt.Errorf("%w: %w (%s); ask the worker to squash its commits", checkout.ErrNotMerged, ErrHiddenChange,
			phrase.List(r.InHistory))
	}
	a := r.Attestation
	message := fmt.Sprintf("Merge the task %.80q from %.64q", a.TaskID, a.FromAgent)
	plan, err := r.repo.PlanMerge(ctx, a.CanonicalRef.CommitSHA, r.forks, message)
	if err == nil && r.HasCommits() { // With none, nothing stands or falls with this result.
		err = accept()
	}
	if err == nil {
		err = r.repo.Apply(ctx, plan)
	}
	if err == nil {
		r.Merge = &plan
	}
	return err
}
