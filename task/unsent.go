package task

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// Why [Resend] can refuse.
var (
	ErrNothingUnsent = errors.New("no unsent result is saved for this checkout")
	ErrSeveralUnsent = errors.New("this checkout has unsent results for several tasks")
	ErrUnprotected   = errors.New("the result was to be signed or encrypted to recipients, and now would not be")
)

// UnsentError means that the command ran, and that its result was saved for [Resend] instead of sent.
type UnsentError struct {
	Attestation Attestation
	// BadArtifact says that an artifact was the cause. The result was saved without it.
	BadArtifact bool
	Err         error
}

func (e *UnsentError) Error() string { return e.Err.Error() }
func (e *UnsentError) Unwrap() error { return e.Err }

// result is a finished run. If it cannot be sent, the state folder keeps it in
// unsent/CHECKOUT/TASK_HEAD, as resultFile beside a numbered copy of each artifact.
type result struct {
	Task        Assignment  `json:"task"`
	Attestation Attestation `json:"attestation"`
	// These say how the result was to be protected, so that no later try protects it less.
	Signed       bool `json:"signed"`
	Encrypted    bool `json:"encrypted"`
	ToRecipients bool `json:"to_recipients"`
	Once         bool `json:"once"`
	// Copies describes the saved artifacts.
	Copies []savedArtifact `json:"copies"`
}

type savedArtifact struct {
	Path       string `json:"path"`
	Executable bool   `json:"executable"`
}

const resultFile = "result.json"

// unsentFolder returns the names of the folder, inside the state folder, for the results of a checkout.
func unsentFolder(repo checkout.Checkout) []string {
	return []string{"unsent", fmt.Sprintf("%.16x", sha256.Sum256([]byte(repo.Root)))}
}

// keep saves a result that cause has stopped, and returns the error to report.
func (r result) keep(store *handoff.State, place []string, artifacts []handoff.Item, cause *UnsentError) error {
	if store == nil {
		return cause.Err
	}
	if err := r.save(store, place, artifacts); err != nil {
		return fmt.Errorf("%w; the result could not be saved either: %w", cause.Err, err)
	}
	cause.Attestation = r.Attestation
	return cause
}

func (r result) save(store *handoff.State, place []string, artifacts []handoff.Item) error {
	r.forget(store, place)
	folder, err := store.Folder(append(place, r.Task.Head.String())...)
	if err != nil {
		return err
	}
	for i, item := range artifacts {
		r.Copies = append(r.Copies, savedArtifact{Path: item.Path, Executable: item.Executable})
		err := durable.Write(filepath.Join(folder, strconv.Itoa(i)), func(copied io.Writer) error {
			_, err := io.Copy(copied, item.Open())
			return err
		})
		if err != nil {
			return errors.Join(err, os.RemoveAll(folder))
		}
	}
	return writeJSON(filepath.Join(folder, resultFile), r) // It comes last, so a result is whole or absent.
}

// forget deletes any saved result for the same task.
func (r result) forget(store *handoff.State, place []string) {
	if store == nil || store.Dir() == "" {
		return
	}
	folder := filepath.Join(store.Dir(), filepath.Join(place...))
	_ = os.RemoveAll(filepath.Join(folder, r.Task.Head.String()))
	_ = os.Remove(folder) // This fails while the checkout has other results.
}

// Resend sends the result that [Attest] saved for the checkout, without running anything. task is
// the head of the task, and may be nil if only one result is saved. Of options.Run, only Dir and
// Outputs count: any outputs are sent in place of the saved artifacts.
func Resend(ctx context.Context, sender handoff.Sender, task *pad.Hash, options AttestOptions) (Attested, error) {
	repo, err := checkout.Open(ctx, options.Dir)
	if err != nil {
		return Attested{}, err
	}
	place := unsentFolder(repo)
	saved, folder, err := findUnsent(sender.State, place, task)
	if err != nil {
		return Attested{}, err
	}
	if saved.Signed && sender.Protection.Signer == nil || saved.ToRecipients && len(sender.Protection.Recipients) == 0 {
		return Attested{}, ErrUnprotected
	}
	copies := &handoff.Collector{}
	defer copies.Close()
	if err := saved.loadCopies(ctx, folder, copies); err != nil {
		return Attested{}, err
	}
	items := copies.Items
	if len(options.Outputs) > 0 {
		artifacts, err := collectArtifacts(ctx, options, options.Outputs, 0)
		if err != nil {
			return Attested{}, err
		}
		defer artifacts.Close()
		items = append(slices.DeleteFunc(items, func(i handoff.Item) bool { return !isEvidence(i) }),
			artifacts.Items...)
	}
	var attested Attested
	out, err := openOutlet(ctx, sender, saved.Task, options)
	if err == nil {
		attested, err = saved.send(ctx, repo, out, items, options)
	}
	if err != nil && !errors.As(err, new(*LateError)) {
		return Attested{}, &UnsentError{Attestation: saved.Attestation, Err: err}
	}
	saved.forget(sender.State, place)
	return attested, err
}

func findUnsent(store *handoff.State, place []string, task *pad.Hash) (saved result, folder string, err error) {
	if store == nil {
		return result{}, "", ErrNothingUnsent
	}
	parent := filepath.Join(store.Dir(), filepath.Join(place...))
	entries, _ := os.ReadDir(parent) // With no folder, there is no result.
	var ids []string
	for _, entry := range entries {
		if task != nil && entry.Name() != task.String() {
			continue
		}
		candidate := filepath.Join(parent, entry.Name())
		if err := readJSON(filepath.Join(candidate, resultFile), &saved); err == nil {
			folder, ids = candidate, append(ids, saved.Task.TaskID)
		} else if !errors.Is(err, os.ErrNotExist) {
			return result{}, "", err
		}
	}
	switch len(ids) {
	case 0:
		return result{}, "", ErrNothingUnsent
	case 1:
		return saved, folder, nil
	}
	return result{}, "", fmt.Errorf("%w: %s", ErrSeveralUnsent, phrase.List(ids))
}

func (r result) loadCopies(ctx context.Context, folder string, artifacts *handoff.Collector) error {
	for i, saved := range r.Copies {
		number := strconv.Itoa(i)
		if err := artifacts.AddAs(ctx, filepath.Join(folder, number), number); err != nil {
			return err
		}
		artifacts.Items[i].Path, artifacts.Items[i].Executable = saved.Path, saved.Executable
	}
	return nil
}
