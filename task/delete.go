package task

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/pad"
)

// ErrUnfinished means that deleting a task would lose something that its sender or its worker may still need.
var ErrUnfinished = errors.New("the task is not finished")

// Delete removes a task that this member sent, with its thread. Unless force is set, the task must be finished.
func (m *Mailbox) Delete(ctx context.Context, padID string, force bool) (pad.Manifest, error) {
	status, err := m.daemon.Task(ctx, padID, "", 0)
	if err != nil {
		return pad.Manifest{}, err
	}
	return m.delete(ctx, status, force)
}

func (m *Mailbox) delete(ctx context.Context, status pad.Task, force bool) (_ pad.Manifest, err error) {
	if status.From != m.Name() {
		err = fmt.Errorf("only %s, the task's sender, can delete it; you are %s", status.From, m.Name())
	} else if !force {
		err = m.checkFinished(ctx, status)
	}
	if err != nil {
		return pad.Manifest{}, err
	}
	return m.daemon.DeleteTask(ctx, status.PadID)
}

// checkFinished returns [ErrUnfinished], with the reason, if a task may hold the only copy of something.
func (m *Mailbox) checkFinished(ctx context.Context, status pad.Task) error {
	unfinished := func(reason string) error {
		return fmt.Errorf("%w: it %s", ErrUnfinished, reason)
	}
	switch last := status.Messages[len(status.Messages)-1]; {
	case !status.State.Ended():
		return unfinished("is still " + string(status.State) + ", so cancel it first")
	case status.SenderUnread:
		return unfinished("has news that you have not read")
	case last.Kind == pad.KindNote && last.Role == pad.AsSender && time.Since(time.Unix(last.CreatedAt, 0)) < keepEnded:
		return unfinished("ends with a recent message of yours, which " + status.To + " may not have read")
	case status.Ending == pad.EndedByMerge || status.State == pad.TaskCancelled:
		return nil
	}
	thread, err := m.verify(ctx, status, nil)
	if Classify(err).IsFinding() {
		return unfinished("cannot be verified")
	} else if err != nil || thread.LastResult() <= 0 {
		return err
	}
	result, err := m.Open(ctx, thread.Messages[thread.LastResult()], nil)
	if err != nil {
		return err
	}
	defer result.Close()
	if _, attested := StatusOf(result); attested {
		return unfinished("has a result that you have not merged")
	}
	return nil
}

// Cleared is the outcome of [Mailbox.DeleteFinished]. It names tasks by their pads' ids.
type Cleared struct {
	Deleted []string `json:"deleted"`
	// Kept holds the tasks that have ended, but have unread news or a result that was not merged.
	Kept []string `json:"kept"`
}

// DeleteFinished is [Mailbox.Delete] for every finished task that this member sent. Its outcome also comes with an
// error.
func (m *Mailbox) DeleteFinished(ctx context.Context) (Cleared, error) {
	cleared, tried := Cleared{Deleted: []string{}, Kept: []string{}}, map[string]bool{}
	// A list is bounded, so each round of deleting can bring older tasks into it.
	for before := -1; len(cleared.Deleted) > before; {
		before = len(cleared.Deleted)
		listed, err := m.daemon.Tasks(ctx, pad.ViewAll, "", 0)
		if err != nil {
			return cleared, err
		}
		var padIDs []string
		for _, t := range listed.Tasks {
			padIDs = append(padIDs, t.PadID)
			tried[t.PadID] = tried[t.PadID] || t.From != m.Name() || !t.State.Ended()
		}
		if listed.More {
			padIDs = append(padIDs, m.metPads()...)
		}
		for _, padID := range padIDs {
			if tried[padID] {
				continue
			}
			tried[padID] = true
			if err := m.clear(ctx, padID, &cleared); err != nil && client.ReasonOf(err) != pad.UnknownTask {
				return cleared, err
			}
		}
	}
	return cleared, nil
}

func (m *Mailbox) clear(ctx context.Context, padID string, cleared *Cleared) error {
	status, err := m.daemon.Task(ctx, padID, "", 0)
	if err != nil || status.From != m.Name() || !status.State.Ended() {
		return err
	}
	switch _, err := m.delete(ctx, status, false); {
	case err == nil:
		cleared.Deleted = append(cleared.Deleted, padID)
	case errors.Is(err, ErrUnfinished):
		cleared.Kept = append(cleared.Kept, padID)
	default:
		return err
	}
	return nil
}
