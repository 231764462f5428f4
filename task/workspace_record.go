package task

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// A checkout keeps its task in its git folder, where git status does not look and no commit can write.
const (
	recordFolder      = "padlock"
	recordFile        = "task.json"
	attachmentsFolder = "task"
	// oursFile marks a repository that was made for tasks, and so holds nobody's own history.
	oursFile = "made-for-tasks"
)

// record is the verified task that a checkout is for.
type record struct {
	Assignment
	Branch string `json:"branch"`
	// Attested says that a result has been sent from here since the task was taken.
	Attested bool `json:"attested,omitempty"`
	// Shared holds the commits that the task's sender has too: where the work started, and each result.
	Shared []string `json:"shared,omitempty"`
}

func markAsOurs(gitDir string) error {
	if err := os.MkdirAll(filepath.Join(gitDir, recordFolder), 0o777); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(gitDir, recordFolder, oursFile), nil, 0o644)
}

func isOurs(gitDir string) bool {
	_, err := os.Stat(filepath.Join(gitDir, recordFolder, oursFile))
	return err == nil
}

// readRecord returns the zero record for a checkout that has had no task.
func readRecord(gitDir string) (r record, err error) {
	err = readJSON(filepath.Join(gitDir, recordFolder, recordFile), &r)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	}
	return r, err
}

// save replaces the checkout's task, and that task's texts and files.
func (r record) save(ctx context.Context, gitDir string, task *handoff.Received) error {
	folder := filepath.Join(gitDir, recordFolder)
	if err := errors.Join(os.RemoveAll(filepath.Join(folder, attachmentsFolder)),
		os.MkdirAll(folder, 0o777)); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := handoff.Save(ctx, root, attachmentsFolder, Attachments(task), handoff.SaveOptions{}); err != nil {
		return err
	}
	return writeJSON(filepath.Join(folder, recordFile), r)
}

func gitDirOf(ctx context.Context, dir string) (string, error) {
	gitDir, err := checkout.Checkout{Root: dir}.Git().Line(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return "", fmt.Errorf("run this inside a git checkout: %w", err)
	}
	return gitDir, nil
}

// recordFor returns the record of the task that work in dir belongs to, or the zero record.
func recordFor(ctx context.Context, dir string) (record, error) {
	gitDir, err := gitDirOf(ctx, dir)
	if err != nil {
		return record{}, err
	}
	r, err := readRecord(gitDir)
	if err != nil || r.TaskID == "" || isOurs(gitDir) {
		return r, err
	}
	// In the worker's own clone, other branches hold other work, which must not go to this sender.
	if branch, err := (checkout.Checkout{Root: dir}).Branch(ctx); err != nil || branch != r.Branch {
		return record{}, err
	}
	return r, nil
}

// InTaskCheckout reports whether dir lies in a checkout that was made ready for a task.
func InTaskCheckout(ctx context.Context, dir string) bool {
	r, _ := recordFor(ctx, dir) // Outside a repository there is no record.
	return r.TaskID != ""
}

// CheckIn returns the check of the task whose checkout holds dir, or "". It is the sender's text.
func CheckIn(ctx context.Context, dir string) string {
	r, _ := recordFor(ctx, dir) // Outside a repository there is no record.
	return r.Check
}

// markAttested notes that the checkout's task has a result, if that is the task with this head.
// sent is the commit that travelled with the result, or "".
func markAttested(gitDir string, head pad.Hash, sent string) {
	if r, err := readRecord(gitDir); err == nil && r.Head == head {
		r.Attested = true
		if sent != "" && !slices.Contains(r.Shared, sent) {
			r.Shared = append(r.Shared, sent)
		}
		_ = writeJSON(filepath.Join(gitDir, recordFolder, recordFile), r) // The next task would only refuse leftovers.
	}
}

// AssignmentIn returns the task that a run in dir answers, or the zero assignment if there is none.
// That is the one which the checkout was made for, unless name means another. Otherwise it is the
// one, among those that the user holds, which has this name or which fits the checkout.
func AssignmentIn(ctx context.Context, settings Settings, dir, name string) (Assignment, error) {
	r, err := recordFor(ctx, dir)
	if err != nil {
		return Assignment{}, err
	}
	if r.TaskID != "" && (name == "" || name == r.TaskID) {
		return r.Assignment, nil
	}
	mailbox, err := OpenMailbox(settings)
	if errors.Is(err, ErrNotJoined) && name == "" {
		return Assignment{}, nil
	} else if err != nil {
		return Assignment{}, err
	}
	if name == "" {
		return mailbox.onlyHeld(ctx, checkout.Checkout{Root: dir})
	}
	thread, err := mailbox.FindThread(ctx, name, pad.AsWorker)
	if err != nil {
		return Assignment{}, err
	}
	return mailbox.AssignmentOf(ctx, thread)
}

// OpenMailboxFor is [OpenMailbox] for a command that names a task and runs in dir. In that task's checkout the
// member need not be chosen, and the name means the checkout's own task, whatever has been sent under it since.
// It returns the name to look for.
func OpenMailboxFor(ctx context.Context, settings Settings, dir, name string) (*Mailbox, string, error) {
	r, _ := recordFor(ctx, dir) // Outside a repository there is no record.
	mailbox, err := OpenMailbox(settings)
	if r.Held.PadID == "" || r.TaskID != name {
		return mailbox, name, err
	}
	if errors.Is(err, ErrWhichName) && settings.Reader.As == "" {
		settings.Reader.As = r.To
		mailbox, err = OpenMailbox(settings)
	}
	if err == nil && mailbox.Name() == r.To && mailbox.me.Daemon == r.Held.Daemon {
		name = r.Held.PadID
	}
	return mailbox, name, err
}

// ErrWrongFolder means that a task has a checkout, and that a command was run somewhere else.
var ErrWrongFolder = errors.New("this is not the task's checkout")

// onlyHeld never picks a task that has a checkout of its own, since what is here would replace the work there.
func (m *Mailbox) onlyHeld(ctx context.Context, repo checkout.Checkout) (only Assignment, _ error) {
	listed, err := m.daemon.Tasks(ctx, pad.ViewAll, "", 0)
	if err != nil {
		return Assignment{}, err
	}
	fits := func(held Assignment) bool {
		present, _ := repo.HasCommit(ctx, held.Base) // An error means no.
		return present || !held.Pinned
	}
	var ids, elsewhere []string
	for _, status := range listed.Tasks {
		if status.To != m.Name() || status.State.Ended() || status.Claim == 0 ||
			m.ClaimOn(status.PadID).Number != status.Claim {
			continue
		}
		thread, err := m.Thread(ctx, status.PadID)
		if err != nil {
			return Assignment{}, err
		}
		if dir, r := m.checkoutOf(ctx, status.PadID); dir != "" {
			if fits(r.Assignment) {
				elsewhere = append(elsewhere, fmt.Sprintf("%s is in %s, on the branch %s", r.TaskID, dir, r.Branch))
			}
			continue
		}
		held, err := m.AssignmentOf(ctx, thread)
		if err != nil {
			return Assignment{}, err
		}
		if fits(held) {
			only, ids = held, append(ids, held.TaskID)
		}
	}
	if len(ids) > 1 {
		return Assignment{}, fmt.Errorf("%w this checkout: you hold %s", ErrAmbiguous, phrase.List(ids))
	} else if len(ids) == 0 && len(elsewhere) > 0 {
		return Assignment{}, fmt.Errorf("%w: %s", ErrWrongFolder, phrase.List(elsewhere))
	}
	return only, nil
}

// AssignmentOf returns the assignment of a task that was sent to this member, under [Mailbox.ClaimOn].
func (m *Mailbox) AssignmentOf(ctx context.Context, thread *Thread) (Assignment, error) {
	if thread.Status.To != m.Name() {
		return Assignment{}, fmt.Errorf("only %s, the task's worker, can send its result", thread.Status.To)
	}
	task, err := m.Open(ctx, thread.Messages[0], nil)
	if err != nil {
		return Assignment{}, err
	}
	defer task.Close()
	assignment := AssignmentOf(task)
	assignment.Held = m.holding(m.ClaimOn(thread.Status.PadID))
	return assignment, nil
}

func (m *Mailbox) holding(claim Claim) attest.Holding {
	return attest.Holding{
		Daemon: m.me.Daemon, PadID: claim.PadID, Claim: claim.Number, LeaseSeconds: claim.LeaseSeconds,
	}
}

// recordIn returns the record under which the checkout that holds dir took a task, whatever branch that is on.
// It returns the zero record for any other checkout.
func recordIn(ctx context.Context, dir, padID string) record {
	gitDir, err := gitDirOf(ctx, dir)
	if err != nil {
		return record{}
	}
	if r, err := readRecord(gitDir); err == nil && r.Held.PadID == padID {
		return r
	}
	return record{}
}

// recordAt is [HasCheckout], and also returns the record that it read.
func recordAt(ctx context.Context, dir, padID string) (r record, has bool) {
	if isCheckout(dir) {
		r = recordIn(ctx, dir, padID)
	}
	return r, r.Held.Claim != 0
}

// ClaimIn returns the number of the claim under which the checkout that holds dir took a task, or zero.
func ClaimIn(ctx context.Context, dir, padID string) int64 {
	return recordIn(ctx, dir, padID).Held.Claim
}

// Assignment returns what [Attest] needs in order to answer a task that was taken.
func (m *Mailbox) Assignment(taken *Taken) Assignment {
	assignment := AssignmentOf(taken.Task)
	assignment.Held = m.holding(taken.Claim)
	return assignment
}
