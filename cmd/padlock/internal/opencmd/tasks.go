package opencmd

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

const (
	// holdTime is how long the page's request for news is held.
	holdTime = 20 * time.Second
	// excerptBytes is how much of a task's last message the board gets.
	excerptBytes = 300
	// maxExcerptedPad is the largest pad that is fetched only for that.
	maxExcerptedPad = 8 << 20
)

// tasks is a member's tasks, as the board and their pages need them.
type tasks struct {
	mailbox *task.Mailbox

	mu sync.Mutex
	// threads holds the longest verified form of each thread that a page has asked for.
	threads map[string]*task.Thread
}

func newTasks(mailbox *task.Mailbox) *tasks {
	return &tasks{mailbox: mailbox, threads: map[string]*task.Thread{}}
}

type board struct {
	task.List
	Me    string `json:"me"`
	Stamp string `json:"stamp"`
}

// board returns the tasks once their stamp differs from this one, or as they are after holdTime.
// A daemon that goes away meanwhile is an error only then, so that a restart passes unnoticed.
func (t *tasks) board(ctx context.Context, stamp string) (board, error) {
	list, err := t.mailbox.AwaitChange(ctx, pad.ViewAll, stamp, holdTime)
	if errors.Is(err, task.ErrNothingYet) {
		err = nil
	}
	return board{List: list, Me: t.mailbox.Name(), Stamp: list.Stamp}, err
}

func (t *tasks) await(r *http.Request) (any, error) {
	return t.board(r.Context(), r.FormValue("stamp"))
}

// fetch verifies a task's thread as it is now.
func (t *tasks) fetch(ctx context.Context, id string) (*task.Thread, error) {
	if !pad.IsID(id) {
		return nil, task.ErrNoSuchTask
	}
	thread, err := t.mailbox.Thread(ctx, id)
	if err != nil {
		return nil, err
	}
	return thread, t.keep(thread)
}

// keep refuses a thread that disagrees with an earlier form of itself. A page is put together from several
// requests, between which a daemon could otherwise show one result and have another reviewed.
func (t *tasks) keep(thread *task.Thread) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := thread.Status.PadID
	earlier, known := t.threads[id]
	if known {
		// Each message names the one before it, so the last that both have stands for them all.
		last := min(len(earlier.Messages), len(thread.Messages)) - 1
		if earlier.Messages[last].SignedHead != thread.Messages[last].SignedHead {
			return &handoff.RefusalError{
				Cause: task.CauseBrokenThread, Detail: "the daemon has given two different threads for this task",
			}
		}
	}
	if !known || len(thread.Messages) > len(earlier.Messages) {
		t.threads[id] = thread
	}
	return nil
}

// open fetches a message of a thread that has been kept.
func (t *tasks) open(ctx context.Context, at place) (*handoff.Received, error) {
	t.mu.Lock()
	thread := t.threads[at.work]
	t.mu.Unlock()
	if thread == nil || at.seq < 0 || at.seq >= len(thread.Messages) {
		return nil, errNotHere
	}
	return t.mailbox.Open(ctx, thread.Messages[at.seq], nil)
}

func (t *tasks) describe(thread *task.Thread) work {
	described := work{Summary: new(t.mailbox.Summarize(thread)), Result: currentResult(thread), Actions: []string{}}
	for _, m := range thread.Messages {
		described.Messages = append(described.Messages, message{m.Kind, m.From, m.SignedAt, m.TotalBytes})
	}
	switch status := thread.Status; {
	case status.State == pad.TaskCancelled:
	case status.From != t.mailbox.Name():
		described.Actions = []string{"reply"}
	case status.State.Ended():
		described.Actions = []string{"reply", "reopen"}
	default:
		described.Actions = []string{"reply", "cancel"}
	}
	return described
}

// currentResult returns the position of the current round's result, or -1.
func currentResult(thread *task.Thread) int {
	if !thread.HasResult() {
		return -1
	}
	return thread.LastResult()
}

// review checks the result that the page shows, and no later one.
func (t *tasks) review(ctx context.Context, shown place) (task.ReviewReport, error) {
	thread, err := t.fetch(ctx, shown.work)
	if err != nil {
		return task.ReviewReport{}, err
	} else if currentResult(thread) != shown.seq {
		return task.ReviewReport{}, errors.New("the task has moved on since this result; reload the page")
	}
	// Review would mark unread news as seen, and so take it from an agent that waits under the same name.
	looked := *thread
	looked.Status.SenderUnread, looked.Status.WorkerUnread = false, false
	return t.mailbox.Review(ctx, &looked, task.ReviewOptions{})
}

type excerpt struct {
	From string          `json:"from"`
	Kind pad.MessageKind `json:"kind"`
	Text string          `json:"text"`
}

// last gives the start of a task's last message or, if that has no text or note, the names of its files.
func (t *tasks) last(r *http.Request) (any, error) {
	thread, err := t.fetch(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	newest := thread.Messages[len(thread.Messages)-1]
	result := excerpt{From: newest.From, Kind: newest.Kind}
	if newest.TotalBytes > maxExcerptedPad {
		return result, nil
	}
	received, err := t.mailbox.Open(r.Context(), newest, nil)
	if err != nil {
		return nil, err
	}
	defer received.Close()
	var names []string
	for _, item := range received.Items {
		switch {
		case !item.IsFile() || item.Path == task.NoteFile:
			start, err := io.ReadAll(io.LimitReader(item.Open(), excerptBytes))
			result.Text = strings.ToValidUTF8(strings.TrimPrefix(string(start), "\ufeff"), "")
			return result, err
		case item.Path != task.AttestationFile && !strings.HasPrefix(item.Path, "padlock-"):
			names = append(names, item.Path)
		}
	}
	if names != nil {
		result.Text = phrase.List(names)
	}
	return result, nil
}

// seen takes a task out of the inbox, unless a message has come that the page has not shown.
func (t *tasks) seen(r *http.Request) (any, error) {
	shown, err := decode[struct{ Messages int }](r)
	if err != nil {
		return nil, err
	}
	thread, err := t.fetch(r.Context(), r.PathValue("id"))
	if err != nil || len(thread.Messages) != shown.Messages {
		return nil, err
	}
	return nil, t.mailbox.MarkSeen(r.Context(), thread)
}

type typedReply struct {
	Kind pad.MessageKind
	Text string
}

func (t *tasks) reply(r *http.Request) (any, error) {
	typed, err := decode[typedReply](r)
	if err != nil {
		return nil, err
	} else if typed.Kind != pad.KindNote && typed.Kind != pad.KindReopen || strings.TrimSpace(typed.Text) == "" {
		return nil, errors.New("the page can send only a message or a request for changes, and either needs a text")
	}
	thread, err := t.fetch(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	_, err = t.mailbox.Reply(r.Context(), thread, task.Reply{
		Kind: typed.Kind, Items: []handoff.Item{{Data: []byte(typed.Text)}},
		Claim: task.ClaimIn(r.Context(), "", thread.Status.PadID),
	})
	return nil, err
}

func (t *tasks) cancel(r *http.Request) (any, error) {
	thread, err := t.fetch(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	_, err = t.mailbox.Cancel(r.Context(), thread.Status.PadID)
	return nil, err
}
