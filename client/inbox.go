package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/padlock-kit/padlock/pad"
)

// The calls in this file are made as the member whose token is [Config.MemberToken].
// What they return is the daemon's word. Only its form is checked, so that it holds no
// free text; package task checks it against the signatures in the pads.

// maxInboxReply holds the longest list of members or tasks.
const maxInboxReply = 8 << 20

// Join registers the client's token as a new member's. It is safe to repeat.
func (c *Client) Join(ctx context.Context, join pad.JoinRequest) (pad.Member, error) {
	offered, err := c.Offers(ctx, pad.FeatureInbox)
	if err == nil && !offered {
		err = fmt.Errorf("%w: the daemon at %s has no inboxes; that needs a writable lockerd of release 0.3 or later",
			errors.ErrUnsupported, c.config.URL)
	}
	if err != nil {
		return pad.Member{}, err
	}
	return call[pad.Member](ctx, c, memberPost(c, "/v1/members", join))
}

// Member returns the member that has this name, or that had it last.
func (c *Client) Member(ctx context.Context, name string) (pad.Member, error) {
	name, err := pad.ParseName(name)
	if err != nil {
		return pad.Member{}, invalid("%v", err)
	}
	member, err := call[pad.Member](ctx, c, c.memberGet("/v1/members/"+name, 0))
	if err == nil && member.Name != name {
		return pad.Member{}, failed(InconsistentTask, "the daemon answered with another member than %s", name)
	}
	return member, err
}

// Members lists the daemon's members by name.
func (c *Client) Members(ctx context.Context) ([]pad.Member, error) {
	list, err := call[pad.MemberList](ctx, c, c.memberGet("/v1/members", 0))
	if slices.ContainsFunc(list.Members, func(member pad.Member) bool { return !isName(member.Name) }) {
		return nil, failed(InconsistentTask, "the daemon lists a member whose name is malformed")
	}
	return list.Members, err
}

// Take claims the oldest task that waits, or returns nil. A repeat with the same key,
// which [pad.NewSecret] makes, gets the task that an earlier attempt claimed.
func (c *Client) Take(ctx context.Context, take pad.TakeRequest, key string) (*pad.Task, error) {
	r := memberPost(c, "/v1/inbox/take", take)
	r.header.Set(pad.HeaderIdempotencyKey, key)
	r.held = time.Duration(take.WaitMillis) * time.Millisecond
	taken, err := call[pad.Taken](ctx, c, r)
	if err != nil || taken.Task == nil {
		return nil, err
	}
	return taken.Task, checkTask(*taken.Task, "")
}

// Task returns a task with its thread. The daemon holds the request for up to wait, until
// the task has ended or has news for this role.
func (c *Client) Task(ctx context.Context, padID string, role pad.Role, wait time.Duration) (pad.Task, error) {
	if !pad.IsID(padID) {
		return pad.Task{}, invalid("a task is named by the id of its first pad")
	}
	r := c.memberGet("/v1/tasks/"+padID, wait)
	r.query.Set("role", string(role))
	task, err := call[pad.Task](ctx, c, r)
	if err != nil {
		return pad.Task{}, err
	}
	return task, checkTask(task, padID)
}

// Tasks lists the member's tasks. If stamp is still that of the list, the daemon holds
// the request for up to wait, until the list changes.
func (c *Client) Tasks(ctx context.Context, view pad.TaskView, stamp string, wait time.Duration) (pad.TaskList, error) {
	r := c.memberGet("/v1/tasks", wait)
	r.query.Set("view", string(view))
	r.query.Set("stamp", stamp)
	list, err := call[pad.TaskList](ctx, c, r)
	for _, task := range list.Tasks {
		if err := checkTask(task, ""); err != nil {
			return pad.TaskList{}, err
		}
	}
	return list, err
}

// Act changes a task in a way that needs no message, and returns it with its first message.
func (c *Client) Act(ctx context.Context, padID string, action pad.Action, body pad.ActionRequest) (pad.Task, error) {
	if !pad.IsID(padID) {
		return pad.Task{}, invalid("a task is named by the id of its first pad")
	}
	task, err := call[pad.Task](ctx, c, memberPost(c, "/v1/tasks/"+padID+"/"+string(action), body))
	if err != nil {
		return pad.Task{}, err
	}
	return task, checkTask(task, padID)
}

// DeleteTask is [Client.Delete] for the first pad of a task that the member sent, and needs no write key.
func (c *Client) DeleteTask(ctx context.Context, padID string) (pad.Manifest, error) {
	return c.Delete(ctx, padID, c.config.MemberToken)
}

func memberPost[Body any](c *Client, path string, body Body) request {
	r := post(path, c.config.MemberToken)
	r.body, _ = json.Marshal(body) // Every request type can be encoded.
	r.repeatable, r.maxReply = true, maxInboxReply
	return r
}

func (c *Client) memberGet(path string, wait time.Duration) request {
	r := request{
		method: http.MethodGet, path: path, query: url.Values{}, bearer: c.config.MemberToken,
		repeatable: true, maxReply: maxInboxReply, held: wait,
	}
	if wait > 0 {
		r.query.Set("wait_ms", strconv.FormatInt(wait.Milliseconds(), 10))
	}
	return r
}

func isName(text string) bool {
	name, err := pad.ParseName(text)
	return err == nil && name == text
}

// checkTask leaves no free text in a task. An empty padID accepts any task.
func checkTask(task pad.Task, padID string) error {
	endings := []pad.Ending{"", pad.EndedByLapses, pad.EndedByRefusal, pad.EndedByRemoval, pad.EndedByMerge}
	malformed := func(m pad.Message) bool { return !pad.IsID(m.PadID) || !m.Kind.AllowedFor(m.Role) }
	switch {
	case padID != "" && task.PadID != padID:
		return failed(InconsistentTask, "the daemon answered with another task than the one asked for")
	case len(task.Messages) == 0 || len(task.Messages) > pad.MaxThreadMessages,
		task.Messages[0].PadID != task.PadID,
		slices.ContainsFunc(task.Messages, malformed):
		return failed(InconsistentTask, "the daemon lists a malformed thread")
	case !isName(task.From) || !isName(task.To) || task.Holder != "" && !pad.IsID(task.Holder),
		!task.State.Ended() && task.State != pad.TaskWaiting && task.State != pad.TaskTaken,
		!slices.Contains(endings, task.Ending):
		return failed(InconsistentTask, "the daemon describes a task with a malformed name or an unknown state")
	}
	return nil
}
