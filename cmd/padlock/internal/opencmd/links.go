package opencmd

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/task"
)

// linksID stands in the page's address where a task has its pad's id.
const linksID = "link"

// links holds the pads that the command line named: one of any kind, or a task and its result.
// They are read once, since a link may have a lease.
type links struct {
	work work
	pads []*opened
}

// readLinks returns what it has read even with an error, so that the caller can close it.
func (r *openRun) readLinks(cmd *cobra.Command, texts []string) (*links, error) {
	l := &links{work: work{Task: 0, Result: -1}}
	for i, text := range texts {
		demands := r.as.Reader
		if i < len(texts)-1 {
			demands.As, demands.MaxAge = "", 0 // As in a review, these two speak of the result.
		}
		received, err := connect.ReadTask(cmd, text, demands, handoff.OpenState(r.as.Writer.StateDir), task.Reader.Sent)
		if err != nil {
			return l, err
		}
		l.pads = append(l.pads, newOpened(received, r.standingOf(cmd, received)))
	}
	last := len(l.pads) - 1
	if _, attested := task.StatusOf(l.pads[last].Received); attested {
		l.work = work{Task: last - 1, Result: last, Reviewable: true}
	} else if last > 0 {
		return l, errors.New("the second link is no result of 'padlock attest'; give the task's link first")
	}
	return l, nil
}

// standingOf compares a pad's signer with the user's pins. It pins nothing, since anyone can write a link's pad.
// A user who has not joined, or whose daemon does not answer, knows no key.
func (r *openRun) standingOf(cmd *cobra.Command, received *handoff.Received) standing {
	if received.Signature == nil || received.Signature.Vouched {
		return vouched
	}
	mailbox, err := r.as.Open(cmd)
	if err != nil {
		return unknownKey
	}
	colleagues, _ := mailbox.Members(cmd.Context())
	for _, colleague := range colleagues {
		pinned := colleague.PinnedFingerprint
		if colleague.Standing == task.Pinned || colleague.Standing == task.Self {
			pinned = colleague.Fingerprint
		}
		switch {
		case pinned == "" || !strings.EqualFold(colleague.Name, received.Envelope.FromAgent):
		case pinned == received.Signature.Fingerprint:
			return vouched
		default:
			return changedKey
		}
	}
	return unknownKey
}

func (l *links) pad(seq int) (*opened, error) {
	if seq < 0 || seq >= len(l.pads) {
		return nil, errNotHere
	}
	return l.pads[seq], nil
}

func (l *links) review(ctx context.Context) (task.ReviewReport, error) {
	if !l.work.Reviewable {
		return task.ReviewReport{}, task.ErrNoResult
	}
	var assigned *handoff.Received
	if l.work.Task >= 0 {
		assigned = l.pads[l.work.Task].Received
	}
	return task.Review(ctx, assigned, l.pads[l.work.Result].Received, task.ReviewOptions{})
}

func (l *links) close() {
	if l == nil {
		return
	}
	for _, p := range l.pads {
		_ = p.Close() // It was only read.
	}
}
