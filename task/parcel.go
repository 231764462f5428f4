package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/code"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/spool"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// Parcel is a task that is ready to be sent. Close it afterwards.
type Parcel struct {
	Brief handoff.Brief
	Items []handoff.Item
	// Notes tell the sender what the task lacks, or what may be a mistake.
	Notes []string
	// Judges, in a request for a review, is the signed head of the result that it carries.
	Judges pad.Hash

	check   string
	encrypt bool
	spools
}

// spools holds the bytes of the items that were made for a pad.
type spools []*spool.Spool

// item returns a file whose bytes write supplies.
func (s *spools) item(name string, write func(io.Writer) error) (handoff.Item, error) {
	content := new(spool.Spool)
	*s = append(*s, content)
	err := write(content)
	return handoff.Item{Path: name}.WithSource(content, content.Size()), err
}

// Close gives back the room of large items.
func (s *spools) Close() (err error) {
	for _, content := range *s {
		err = errors.Join(err, content.Close())
	}
	return err
}

// Pack joins the spec with its items and, if it asks for that, the code. It serves a handoff by link,
// and [Mailbox.Pack] a task that is delivered.
func (s *Spec) Pack(ctx context.Context, items []handoff.Item) (*Parcel, error) {
	if err := s.Resolve(ctx); err != nil {
		return nil, err
	}
	parcel := &Parcel{Brief: s.Brief, Items: items}
	if !s.Untrusted {
		parcel.check = s.Check
	}
	var scopeNotes []string
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		scopeNotes = s.Notes(ctx)
		return nil
	})
	if s.Code {
		var base string
		_ = json.Unmarshal(s.Extra[attest.BaseKey], &base) // Resolve has put it there, and found the checkout.
		group.Go(func() error { return parcel.addCode(ctx, s, base, s.Base == "") })
	}
	if err := group.Wait(); err != nil {
		return nil, errors.Join(err, parcel.Close())
	}
	parcel.Notes = append(scopeNotes, parcel.Notes...)
	return parcel, nil
}

// addCode adds a commit's pack. atHead asks for notes on the work that has not been committed.
func (p *Parcel) addCode(ctx context.Context, spec *Spec, base string, atHead bool) error {
	repo, err := spec.checkout(ctx)
	if err != nil {
		return err
	}
	var pack handoff.Item
	var gaps, uncommitted []string
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		pack, err = p.item(attest.BaseFile, func(out io.Writer) error {
			return code.WriteBase(ctx, repo.Git(), base, out)
		})
		return err
	})
	group.Go(func() error {
		contents, err := code.List(ctx, repo.Git(), base)
		if err == nil && (contents.Bytes > code.MaxUnpackedBytes || len(contents.Files) > code.MaxEntries) {
			err = fmt.Errorf("the commit has %s in %s, which is more than a worker unpacks (%s in %d); "+
				"leave the code out, and let the worker use its own clone", phrase.Size(contents.Bytes),
				phrase.Count(len(contents.Files), "file"), phrase.Size(code.MaxUnpackedBytes), code.MaxEntries)
		}
		if err == nil {
			gaps, err = contents.Gaps(ctx, repo.Git(), base)
		}
		return err
	})
	if atHead {
		group.Go(func() (err error) {
			uncommitted, err = describeUncommitted(ctx, repo, p.Items)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		if lacks, _ := repo.LacksFiles(context.WithoutCancel(ctx), base); lacks {
			return fmt.Errorf("this partial clone lacks files of the commit %.12s; "+
				"run 'git fetch --refetch --no-filter', or leave the code out", base)
		}
		return fmt.Errorf("the code: %w", err)
	}
	p.Items, p.Notes = append(slices.Clip(p.Items), pack), slices.Concat(p.Notes, uncommitted, gaps)
	return nil
}

// describeUncommitted does not mention the untracked files that are being sent as items.
func describeUncommitted(ctx context.Context, repo checkout.Checkout, sent []handoff.Item) (notes []string, err error) {
	edited, untracked, err := repo.Status(ctx)
	isSent := map[string]bool{}
	for _, item := range sent {
		for name := path.Join(repo.Prefix, item.Path); name != "."; name = path.Dir(name) {
			isSent[name] = true
		}
	}
	untracked = slices.DeleteFunc(untracked, func(name string) bool { return isSent[path.Clean(name)] })
	if len(edited) > 0 {
		notes = append(notes, "the code is the last commit, so your uncommitted edits are left out: "+
			phrase.List(edited))
	}
	if len(untracked) > 0 {
		notes = append(notes, "files that git does not track are left out of the code: "+phrase.List(untracked))
	}
	return notes, err
}

// Deposit sends the task as a handoff by link.
func (p *Parcel) Deposit(
	ctx context.Context, sender handoff.Sender, options handoff.SendOptions,
) (handoff.Sent, error) {
	draft, err := p.Brief.Draft(p.Items)
	if err != nil {
		return handoff.Sent{}, err
	}
	sender.Protection.Encrypt = sender.Protection.Encrypt || p.encrypt
	sent, err := sender.Send(ctx, draft, options)
	if err == nil {
		sent.NotKept = errors.Join(sent.NotKept, p.keepCheck(sender.State, sent.Link.Head))
	}
	return sent, err
}

const checksFolder = "checks"

// keepCheck saves the check as its sender typed it, so that a rerun need not take it from a pad.
func (p *Parcel) keepCheck(store *handoff.State, task pad.Hash) error {
	if p.check == "" || store == nil {
		return nil
	}
	folder, err := store.Folder(checksFolder)
	if err == nil {
		err = writeJSON(filepath.Join(folder, task.String()+".json"), p.check)
	}
	if err != nil {
		return fmt.Errorf("a rerun will need the check typed again: %w", err)
	}
	return nil
}

// ErrNoCheck means that a rerun was asked for with no command, and that this user typed none for the task.
var ErrNoCheck = errors.New("you sent this task with no check, or from another state folder, " +
	"and a command in a pad is never run")

// typedCheck returns the words of the check that was typed when the task with this head was sent.
func typedCheck(store *handoff.State, task pad.Hash) ([]string, error) {
	var check string
	err := readJSON(filepath.Join(store.Dir(), checksFolder, task.String()+".json"), &check)
	if errors.Is(err, fs.ErrNotExist) || store.Dir() == "" {
		return nil, ErrNoCheck
	} else if err != nil {
		return nil, err
	}
	return SplitCheck(check)
}
