package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/code"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// site is a checkout while it is being made ready.
type site struct {
	job
	repo   checkout.Checkout
	gitDir string
	// fresh says that this call made the checkout, and undo then removes it.
	fresh   bool
	noFiles bool
	undo    func()
	notes   []string
}

func (j job) checkOut(ctx context.Context, place Place) (workspace *Workspace, err error) {
	s := &site{job: j, undo: func() {}, noFiles: place.NoFiles}
	if own := (checkout.Checkout{Root: place.Clone}); s.noFiles && s.pack == nil {
		if present, err := own.HasCommit(ctx, s.Base); err != nil || !present {
			return nil, errors.Join(err, s.baseMissing())
		}
		var made spools
		defer made.Close()
		pack, err := made.item(attest.BaseFile, func(out io.Writer) error {
			return code.WriteBase(ctx, own.Git(), s.Base, out)
		})
		if err != nil {
			return nil, err
		}
		s.pack = &pack
	}
	if s.repo.Root, err = filepath.Abs(place.Folder); err != nil {
		return nil, err
	}
	if !isCheckout(s.repo.Root) {
		err = s.create(ctx, place.Clone)
	}
	if err == nil {
		workspace, err = s.prepare(ctx)
	}
	if err != nil {
		s.undo()
	}
	return workspace, asFinding(err)
}

// CauseBadCode is that of a [handoff.RefusalError] for a pack or a bundle that was refused.
const CauseBadCode handoff.Cause = "bad_code"

func asFinding(err error) error {
	if errors.Is(err, code.ErrBadCode) {
		return refuse(CauseBadCode, "%v", err)
	}
	return err
}

// create makes an empty repository for a task that brings its base, or else a worktree of the worker's clone.
func (s *site) create(ctx context.Context, clone string) error {
	root := s.repo.Root
	entries, err := os.ReadDir(root)
	existed := err == nil
	if len(entries) > 0 || !existed && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is neither empty nor a git checkout; name a new folder for the task's checkout", root)
	}
	own := checkout.Checkout{Root: clone}
	if s.pack == nil {
		if present, err := own.HasCommit(ctx, s.Base); err != nil || !present {
			return errors.Join(err, s.baseMissing())
		}
	}
	s.fresh, s.undo = true, func() {
		// What cannot be removed is reported when the folder is next used.
		made, _ := os.ReadDir(root)
		for _, entry := range made {
			_ = os.RemoveAll(filepath.Join(root, entry.Name()))
		}
		if !existed {
			_ = os.Remove(root)
		}
		if s.pack == nil {
			_, _ = own.Git().Output(context.WithoutCancel(ctx), "worktree", "prune")
		}
	}
	if s.pack == nil {
		_, err = own.Git().Output(ctx, "worktree", "add", "--quiet", "--no-checkout", "--detach", root, s.Base)
		return err
	}
	if err := code.Init(ctx, root, s.Base); err != nil {
		return err
	}
	return markAsOurs(filepath.Join(root, ".git"))
}

func (s *site) baseMissing() error {
	if s.pack != nil {
		return fmt.Errorf("%w: your clone in %s lacks the commit %s; fetch it, or name a new folder, "+
			"which then gets the code that came with the task", ErrBaseMissing, s.repo.Root, s.Base)
	}
	return fmt.Errorf("%w: it came without its code, and no clone here has the commit %s; take it in a clone "+
		"that has it ('git fetch' may bring it), or ask %s to send the code", ErrBaseMissing, s.Base, s.From)
}

func (s *site) prepare(ctx context.Context) (_ *Workspace, err error) {
	if s.gitDir, err = s.repo.Git().Line(ctx, "rev-parse", "--absolute-git-dir"); err != nil {
		return nil, err
	}
	// The worker's own clone keeps its filters. Someone else's code gets to choose none.
	if isOurs(s.gitDir) {
		if s.repo, err = s.repo.WithoutFilters(ctx); err != nil {
			return nil, err
		}
	}
	contents, err := s.importBase(ctx)
	if err != nil {
		return nil, err
	}
	start, err := s.importEarlier(ctx)
	if err != nil {
		return nil, err
	}
	if start != s.Base {
		if contents, err = code.List(ctx, s.repo.Git(), start); err != nil {
			return nil, err
		}
	}
	record, err := s.switchTo(ctx, start)
	if err == nil {
		err = record.save(ctx, s.gitDir, s.task)
	}
	if err != nil {
		return nil, err
	}
	workspace := &Workspace{
		Dir: s.repo.Root, Branch: record.Branch, Base: s.Base, Head: start, Check: s.Check,
		TaskDir: filepath.Join(s.gitDir, recordFolder, attachmentsFolder), Notes: s.notes,
	}
	if !isOurs(s.gitDir) && s.pack == nil {
		return workspace, nil
	}
	gaps, err := contents.Gaps(ctx, s.repo.Git(), start)
	workspace.Notes = append(workspace.Notes, gaps...)
	obeyed := slices.DeleteFunc(contents.Files, func(name string) bool { return !IsHostFile(name) })
	if len(obeyed) > 0 {
		workspace.HostFiles = obeyed[:min(len(obeyed), maxHostFilesListed)]
		workspace.Notes = append(workspace.Notes, fmt.Sprintf("this checkout is code from %s, and holds files that an "+
			"agent host, an editor or a git hook would obey or run: %s", s.From, phrase.List(obeyed)))
	}
	return workspace, err
}

func (s *site) importBase(ctx context.Context) (code.Contents, error) {
	if !s.fresh || s.pack == nil {
		if present, err := s.repo.HasCommit(ctx, s.Base); err != nil {
			return code.Contents{}, err
		} else if present {
			return code.List(ctx, s.repo.Git(), s.Base)
		}
	}
	// A base with no history would make the worker's own clone shallow.
	if s.pack == nil || !isOurs(s.gitDir) {
		return code.Contents{}, s.baseMissing()
	}
	return code.Import(ctx, s.repo.Git(), s.pack.Open(), s.Base, "")
}

// importEarlier returns the commit at which the work goes on.
func (s *site) importEarlier(ctx context.Context) (string, error) {
	if s.earlier == nil || len(s.earlier.Items) == 0 {
		return s.Base, nil
	}
	bundle, found := attest.Find(s.earlier, attest.CommitsFile)
	attestation, err := attest.Read(s.earlier.Items[0])
	if !found || err != nil {
		return s.Base, nil //nolint:nilerr // A result that names no commit leaves the base to start from.
	}
	tip := attestation.CanonicalRef.CommitSHA
	if present, err := s.repo.HasCommit(ctx, tip); err != nil || present {
		return tip, err
	}
	err = code.ImportBundle(ctx, s.repo.Git(), bundle.Open(), tip, s.Base)
	if errors.Is(err, code.ErrBadCode) {
		s.notes = append(s.notes, fmt.Sprintf("the checkout lacks the earlier result's commits, because %v", err))
		return s.Base, nil
	}
	return tip, err
}
