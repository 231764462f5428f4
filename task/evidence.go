package task

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/code"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// The names of the items that [Attest] puts in a result, beside the user's artifacts.
const (
	AttestationFile = attest.FileName
	NoteFile        = attest.NoteFile
	SummaryFile     = attest.SummaryFile
	DiffFile        = attest.DiffFile
	OutputFile      = attest.OutputFile
	CommitsFile     = attest.CommitsFile
)

// maxDiffBytes bounds the patch that a result carries for readers who have no checkout.
const maxDiffBytes = 1 << 20

func isEvidence(item handoff.Item) bool {
	return slices.Contains([]string{NoteFile, SummaryFile, DiffFile, OutputFile, CommitsFile}, item.Path)
}

// evidence is what a result carries so that its reader can judge the work, and take it.
type evidence struct {
	items   []handoff.Item
	omitted []handoff.Omission
	// tail is nil if the output stays here.
	tail *attest.Tail
	spools
}

// gather collects all that is known before the run. A task that came by link and without its code may be
// read by whoever has the link, so its result carries commits and output only if the options ask for them.
func (e *evidence) gather(ctx context.Context, repo checkout.Checkout, task Assignment, options AttestOptions) error {
	if options.Note != "" {
		e.items = append(e.items, handoff.Item{Path: NoteFile, Data: []byte(options.Note)})
	}
	e.items = append(e.items, options.Attached...)
	travels := task.Code || task.Held.PadID != "" || options.Commits
	if (travels || options.Output) && !options.NoOutput {
		e.tail = new(attest.Tail)
	}
	if task.Base == "" && options.Commits {
		return errors.New("no commits can be sent, because the task names no commit that the work started from")
	} else if task.Base == "" || !travels {
		return nil
	}
	switch present, err := repo.HasCommit(ctx, task.Base); {
	case err != nil:
		return err
	case !present && (task.Pinned || options.Commits):
		return fmt.Errorf("%w: this checkout lacks the commit %s; work in the task's checkout, or fetch that commit",
			ErrBaseMissing, task.Base)
	case !present:
		e.omitted = append(e.omitted,
			handoff.Omission{Path: CommitsFile, Reason: "this checkout lacks the commit that the task was sent from"})
		return nil
	}
	return e.addCommits(ctx, repo, task.Base)
}

func (e *evidence) addCommits(ctx context.Context, repo checkout.Checkout, base string) error {
	if newest, err := repo.Git().Output(ctx, "rev-list", "--max-count=1", "HEAD", "^"+base, "--"); newest == "" {
		return err
	}
	forks, err := repo.MergeBases(ctx, base, "HEAD")
	if err != nil {
		return err
	} else if len(forks) == 0 {
		return fmt.Errorf("this branch shares no history with the task's base %.12s; switch to the task's branch", base)
	}
	var bundle handoff.Item
	var summary bytes.Buffer
	diff := checkout.BoundedBuffer{Room: maxDiffBytes}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		bundle, err = e.item(CommitsFile, func(out io.Writer) error {
			return code.WriteCommits(ctx, repo.Git(), base, out)
		})
		return err
	})
	group.Go(func() error {
		changes, err := repo.Changes(ctx, forks[0], "HEAD")
		for _, change := range changes {
			fmt.Fprintln(&summary, change)
		}
		return err
	})
	group.Go(func() error {
		if err := repo.WriteDiff(ctx, forks[0], "HEAD", &diff); !diff.Overflowed {
			return err
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return fmt.Errorf("the commits: %w", err)
	}
	e.items = append(e.items, handoff.Item{Path: SummaryFile, Data: summary.Bytes()})
	if !diff.Overflowed {
		e.items = append(e.items, handoff.Item{Path: DiffFile, Data: diff.Content})
	}
	e.items = append(e.items, bundle)
	return nil
}

// all returns the items, with the output once the command has run.
func (e *evidence) all() []handoff.Item {
	if e.tail == nil {
		return slices.Clip(e.items)
	}
	return append(slices.Clip(e.items), handoff.Item{Path: OutputFile, Data: e.tail.Scrubbed()})
}
