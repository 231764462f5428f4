package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task/internal/attest"
)

// A request for a review holds the task and its result as archives, each with its writer's signature.
const (
	forwardedTaskFile   = "padlock-task.pad"
	forwardedResultFile = "padlock-result.pad"
)

// forward returns a task that asks a third member to review a thread's result. It carries both signed
// pads and the code, and is encrypted if they were. Of spec, only the brief and the folder count.
func (m *Mailbox) forward(ctx context.Context, spec Spec, items []handoff.Item) (*Parcel, error) {
	thread, err := m.FindThread(ctx, spec.ReviewOf, pad.AsSender)
	if err != nil {
		return nil, err
	}
	task, err := m.Open(ctx, thread.Messages[0], nil)
	if err != nil {
		return nil, err
	}
	defer task.Close()
	result, err := m.openResult(ctx, thread)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	assigned := AssignmentOf(task)
	if assigned.Base == "" {
		return nil, errors.New("the task names no base, so a reviewer would have no code to review")
	}
	brief := withExtra(withExtra(spec.Brief, attest.ReviewOfKey, thread.ID()), attest.BaseKey, assigned.Base)
	brief = withExtra(brief, attest.CodeKey, true)
	brief.AllowedPaths = []string{}
	if assigned.Check != "" {
		brief = withExtra(brief, attest.CheckKey, assigned.Check)
	}
	parcel := &Parcel{Brief: brief, Items: slices.Clip(items), encrypt: task.Encrypted || result.Encrypted}
	parcel.Judges = thread.Messages[thread.LastResult()].SignedHead
	if len(items) == 0 {
		request := fmt.Sprintf("Please review the result of the task %q, and reply with your verdict.", thread.ID())
		parcel.Items = []handoff.Item{{Data: []byte(request)}}
	}
	err = errors.Join(parcel.addPad(forwardedTaskFile, task), parcel.addPad(forwardedResultFile, result))
	if err == nil && !assigned.Code {
		err = parcel.addCode(ctx, &spec, assigned.Base, false)
	}
	if err != nil {
		return nil, errors.Join(err, parcel.Close())
	}
	return parcel, nil
}

func (p *Parcel) addPad(name string, received *handoff.Received) error {
	item, err := p.item(name, received.WriteDecrypted)
	p.Items = append(p.Items, item)
	return err
}

// forwarded is a task and its result, as their own writers signed them.
type forwarded struct{ task, result *handoff.Received }

func (f *forwarded) Close() error { return errors.Join(f.task.Close(), f.result.Close()) }

// IsReviewRequest reports whether a task was sent with [Spec.ReviewOf].
func IsReviewRequest(task *handoff.Received) bool { return AssignmentOf(task).Review }

// openForwarded returns nil for a task that is no request for a review.
func (m *Mailbox) openForwarded(ctx context.Context, request *handoff.Received) (*forwarded, error) {
	if !IsReviewRequest(request) {
		return nil, nil
	}
	var f forwarded
	var task, result Message
	var taskErr, resultErr error
	f.task, task, taskErr = m.openEnclosed(ctx, request, forwardedTaskFile)
	f.result, result, resultErr = m.openEnclosed(ctx, request, forwardedResultFile)
	err := cmp.Or(taskErr, resultErr)
	if err == nil && (task.Kind != pad.KindTask || !result.Kind.IsResult() || result.Task != task.SignedHead) {
		err = refuse(CauseBrokenThread, "the forwarded result does not answer the forwarded task")
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &f, nil
}

func (m *Mailbox) openEnclosed(
	ctx context.Context, request *handoff.Received, name string,
) (*handoff.Received, Message, error) {
	item, found := attest.Find(request, name)
	if !found {
		return nil, Message{}, refuse(handoff.CauseMalformed, "the request for a review lacks %s", name)
	}
	verified, err := client.ReadArchive(item.Open(), client.ReadOptions{})
	if err != nil {
		return nil, Message{}, err
	}
	return m.openSigned(ctx, verified)
}
