package task

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// ErrBaseMissing means that a task came without its code, and that the worker's own clone lacks the base.
var ErrBaseMissing = errors.New("the task's base is missing")

// Place says where a task's checkout goes.
type Place struct {
	// Folder is new, or empty, or the top of a checkout: an earlier task's, or the worker's own clone.
	Folder string
	// Clone is a folder of the worker's own clone, which supplies the base if the task brings
	// none and Folder is new. "" is the working directory.
	Clone string
	// NoFiles writes commits and no file, for a caller that passes the code on and must never run it.
	// Folder is then a repository of its own, with no scope.
	NoFiles bool
}

// Workspace is a checkout that has been made ready for a task.
type Workspace struct {
	Dir    string `json:"dir"`
	Branch string `json:"branch"`
	Base   string `json:"base"`
	// Head differs from Base if the checkout goes on from an earlier result.
	Head string `json:"head"`
	// TaskDir holds the task's own texts and files, where git status does not see them.
	TaskDir string `json:"task_dir"`
	// Check is the command that the sender wants to pass. It is the sender's text.
	Check string `json:"check,omitempty"`
	// HostFiles are the first few of the files that an agent host would obey: see [IsHostFile].
	HostFiles []string `json:"host_files,omitempty"`
	Notes     []string `json:"notes,omitempty"`
}

const maxHostFilesListed = 20

// job is what a checkout is made from.
type job struct {
	Assignment
	task *handoff.Received
	// pack holds the base, if the task brings it.
	pack *handoff.Item
	// earlier, unless it is nil, is a result whose commits the checkout starts from.
	earlier *handoff.Received
	// baseless says that the task names no base, and that Base is only where its branch starts.
	baseless bool
	// isOver, unless it is nil, reports whether the claim of a checkout's last task has ended.
	isOver func(context.Context, attest.Holding) bool
}

func jobOf(task *handoff.Received) job {
	j := job{Assignment: AssignmentOf(task), task: task}
	if pack, found := attest.Find(task, attest.BaseFile); found && j.Code {
		j.pack = &pack
	}
	return j
}

// Attachments returns a task's own texts and files, without those that only carry code.
func Attachments(task *handoff.Received) []handoff.Item {
	return slices.DeleteFunc(slices.Clone(task.Items), func(item handoff.Item) bool {
		return slices.Contains([]string{attest.BaseFile, forwardedTaskFile, forwardedResultFile}, item.Path)
	})
}

// CheckOut makes the checkout of a task that came by link with its code. For any other task it returns nil.
func CheckOut(ctx context.Context, task *handoff.Received, folder string) (*Workspace, error) {
	j := jobOf(task)
	if j.pack == nil {
		return nil, nil
	}
	return j.checkOut(ctx, Place{Folder: folder})
}

// CheckOut makes or updates the checkout of a task that was taken. If the thread has a result, the
// checkout starts from its commits. It returns nil for a task that is about no commit that is at hand,
// unless the folder is an earlier task's checkout.
func (m *Mailbox) CheckOut(ctx context.Context, taken *Taken, place Place) (*Workspace, error) {
	workspace, err := m.checkOut(ctx, taken, place)
	if err == nil && workspace != nil && m.me.MakeFolder(placesFolder) == nil {
		_ = m.placeLog(taken.Status.PadID).Append(workspace.Dir) // It only serves to catch a run in another folder.
	}
	return workspace, err
}

func (m *Mailbox) checkOut(ctx context.Context, taken *Taken, place Place) (*Workspace, error) {
	j := jobOf(taken.Task)
	j.Assignment, j.isOver = m.Assignment(taken), m.isOver
	if j.Base == "" || !j.Pinned && !taken.baseAtHand(ctx, place) {
		return j.takeOver(ctx, place)
	}
	switch forwarded, err := m.openForwarded(ctx, taken.Task); {
	case err != nil:
		return nil, err
	case forwarded != nil:
		defer forwarded.Close()
		j.earlier = forwarded.result
		if j.pack == nil {
			j.pack = jobOf(forwarded.task).pack
		}
		return j.checkOut(ctx, place)
	}
	for _, message := range slices.Backward(taken.Messages) {
		if !message.Kind.IsResult() {
			continue
		}
		result, err := m.Open(ctx, message, nil)
		if err != nil {
			return nil, err
		}
		if _, found := attest.Find(result, attest.CommitsFile); found {
			j.earlier = result
			break
		}
		result.Close()
	}
	defer j.earlier.Close()
	return j.checkOut(ctx, place)
}

// takeOver gives an earlier task's checkout to a task that names no base, at the commit that it has.
// Otherwise the next run that is attested there would replace the earlier task's result.
func (j job) takeOver(ctx context.Context, place Place) (*Workspace, error) {
	if place.Folder == "" || !isCheckout(place.Folder) {
		return nil, nil
	}
	if earlier, err := recordFor(ctx, place.Folder); err != nil || earlier.TaskID == "" {
		return nil, err
	}
	if j.Base == "" {
		head, err := checkout.Checkout{Root: place.Folder}.Resolve(ctx, "HEAD")
		if err != nil {
			return nil, err
		}
		j.Base, j.baseless = head, true
	}
	return j.checkOut(ctx, place)
}

// isOver reports whether a claim is known to have ended, with its task or by passing to another worker.
func (m *Mailbox) isOver(ctx context.Context, held attest.Holding) bool {
	if held.PadID == "" || held.Daemon != m.me.Daemon {
		return false
	}
	thread, err := m.Thread(ctx, held.PadID)
	return err == nil && (thread.Status.State.Ended() || thread.Status.Claim != held.Claim)
}

// baseAtHand reports whether the place has the task's base already.
func (t *Taken) baseAtHand(ctx context.Context, place Place) bool {
	dir := place.Clone
	if place.Folder != "" && isCheckout(place.Folder) {
		dir = place.Folder
	}
	present, _ := checkout.Checkout{Root: dir}.HasCommit(ctx, AssignmentOf(t.Task).Base) // An error means no.
	return present
}

// MissingBase describes the base of a task that brings no code, if the place lacks it. Otherwise it returns "".
func (t *Taken) MissingBase(ctx context.Context, place Place) string {
	task := AssignmentOf(t.Task)
	if task.Base == "" || task.Code || t.baseAtHand(ctx, place) {
		return ""
	}
	return fmt.Sprintf("the task was sent from the commit %s, which is not here; work in a clone that has it "+
		"('git fetch' may bring it), or ask %s to send the code", task.Base, task.From)
}

func isCheckout(folder string) bool {
	_, err := os.Lstat(filepath.Join(folder, ".git"))
	return err == nil
}
