package crew

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/padlock-kit/padlock/crew/internal/action"
	"github.com/padlock-kit/padlock/internal/desk"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/scope"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

const (
	maxSlowCalls = 8
	// maxShownBytes bounds the diff, and the output, that a lead agent is shown.
	maxShownBytes = 24 << 10
)

// slowCall is a tool's run that may outlast the request which started it.
type slowCall struct {
	done   chan struct{}
	answer []byte
	err    error
}

// slowly lets a tool wait for a check or a person for longer than a host waits for a call.
// The same call again joins the run that is under way.
func (t *tower) slowly(name desk.Tool, tool deskTool) deskTool {
	return func(ctx context.Context, arguments []byte) ([]byte, error) {
		canonical := jsontext.Value(slices.Clone(arguments))
		if err := canonical.Canonicalize(); err != nil {
			return nil, err
		}
		key := string(name) + string(canonical)
		t.mu.Lock()
		call := t.calls[key]
		if call == nil && len(t.calls) < maxSlowCalls && t.ctx.Err() == nil {
			call = &slowCall{done: make(chan struct{})}
			t.calls[key] = call
			t.busy.Go(func() {
				call.answer, call.err = tool(t.ctx, arguments)
				close(call.done)
			})
		}
		t.mu.Unlock()
		if call == nil {
			return nil, errors.New("too many of your calls are pending; repeat them to get their answers")
		}
		select {
		case <-call.done:
			t.mu.Lock()
			defer t.mu.Unlock()
			delete(t.calls, key)
			return call.answer, call.err
		case <-time.After(desk.MaxWaitSeconds * time.Second):
		case <-ctx.Done():
		}
		return []byte(`{"status":"` + desk.Pending + `","next":"Make the same call again to go on waiting."}`), nil
	}
}

// judged is a delegated task whose result has been reviewed.
type judged struct {
	thread *task.Thread
	result pad.Hash
	report task.ReviewReport
}

// judge reviews a task's result in the host's checkout, with a rerun in a fresh container.
func (t *tower) judge(ctx context.Context, name string) (j judged, err error) {
	sent, thread, err := t.threadOf(ctx, name)
	if err != nil {
		return j, err
	} else if sent.Judges != (pad.Hash{}) {
		return j, fmt.Errorf("%s is a review, whose verdict task_status gives; name the task that it judged", name)
	}
	j = judged{thread: thread, result: thread.Messages[len(thread.Messages)-1].SignedHead}
	if thread.HasResult() {
		j.result = thread.Messages[thread.LastResult()].SignedHead
	}
	t.mu.Lock()
	j.report = t.reviews[j.result]
	t.mu.Unlock()
	if j.report.Passed && thread.Status.State == pad.TaskDone {
		return j, nil
	}
	options := task.ReviewOptions{Dir: t.settings.Repo}
	if sent.Check != "" {
		words, _ := task.SplitCheck(sent.Check) // It was tried when the task was sent.
		options.Rerun = &task.Command{Args: words, Apart: t.runCheck}
	}
	if j.report, err = t.sender.Review(ctx, thread, options); err != nil {
		return j, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reviews[j.result] = j.report
	return j, nil
}

type reviewCall struct {
	Task string `json:"task"`
}

type reviewAnswer struct {
	Passed bool `json:"passed"`
	// Checks lists those that did not pass.
	Checks  []string `json:"problems,omitempty"`
	Note    string   `json:"note,omitempty"`
	Changes []string `json:"changes"`
	Output  string   `json:"end_of_output,omitempty"`
	Diff    string   `json:"diff,omitempty"`
}

func (t *tower) review(ctx context.Context, call reviewCall) (reviewAnswer, error) {
	const mostChanges, outputBytes = 200, 2000
	j, err := t.judge(ctx, call.Task)
	if err != nil {
		return reviewAnswer{}, err
	}
	report := j.report
	answer := reviewAnswer{
		Passed: report.Passed, Checks: problemsOf(report), Note: fmt.Sprintf("%.4000s", report.Note),
		Output: report.Output[max(0, len(report.Output)-outputBytes):],
	}
	for _, change := range report.Changes[:min(len(report.Changes), mostChanges)] {
		answer.Changes = append(answer.Changes, change.String())
	}
	patch := report.OpenDiff(ctx)
	defer patch.Close()
	diff, _ := io.ReadAll(io.LimitReader(patch, maxShownBytes)) // Work that could not be measured has no diff.
	answer.Diff = string(diff)
	if len(diff) == maxShownBytes {
		answer.Diff += "\n(The diff is cut here. A reviewer gets all of it.)"
	}
	return answer, nil
}

func problemsOf(report task.ReviewReport) (problems []string) {
	for _, check := range report.Checks {
		if check.Outcome == task.CheckFailed || check.Outcome == task.CheckUnknown {
			problems = append(problems, fmt.Sprintf("%s: %s", check.Name, check.Detail))
		}
	}
	if len(report.InHistory) > 0 {
		problems = append(problems, "its history changes files out of scope: "+phrase.List(report.InHistory))
	}
	return problems
}

// cleared returns a task whose work may leave the crew: it has passed its review, lies within the
// request's own scope, and has the yes of every agent that was asked to judge it.
func (t *tower) cleared(ctx context.Context, name string) (judged, error) {
	j, err := t.judge(ctx, name)
	if err != nil {
		return j, err
	}
	if problems := problemsOf(j.report); len(problems) > 0 {
		return j, fmt.Errorf("the result did not pass its review: %s", strings.Join(problems, "; "))
	}
	allowed, err := scope.New(t.taken.Task.Envelope.AllowedPaths)
	if err != nil {
		return j, err
	}
	for _, changed := range j.report.Changed {
		if !mayChange(allowed, changed) {
			return j, fmt.Errorf("the result changes %.200q, which the request does not allow", changed)
		}
	}
	for _, sent := range t.known() {
		if sent.Judges != j.result {
			continue
		}
		verdict, err := t.sender.Thread(ctx, sent.PadID)
		if err != nil {
			return j, err
		} else if state := verdict.Status.State; state != pad.TaskDone {
			return j, fmt.Errorf("its review %s is %s; wait for it, or ask for the changes that it wants",
				sent.Name, state)
		}
	}
	return j, nil
}

type actCall struct {
	Action action.Kind `json:"action"`
	Task   string      `json:"task"`
	Title  string      `json:"title"`
	Text   string      `json:"text"`
	Issue  int         `json:"issue"`
}

type actAnswer struct {
	Status string `json:"status"`
	Detail string `json:"detail"`
}

// act has the host do something, under an allowance or a person's yes.
func (t *tower) act(ctx context.Context, call actCall) (answer actAnswer, err error) {
	request := action.Request{
		Repo: t.settings.Repo, Task: t.taken.ID(),
		Ask: func(ctx context.Context, question string) (bool, error) {
			return t.board.ask(ctx, t.agent, AskAction, question)
		},
	}
	answer.Status = "done"
	switch call.Action {
	case action.Merge, action.PullRequest:
		answer.Detail, err = t.passOn(ctx, request, call)
	case action.Push:
		answer.Detail, err = t.host.Push(ctx, request)
	case action.Issues:
		answer.Detail, err = fmt.Sprintf("closed issue %d", call.Issue),
			t.host.CloseIssue(ctx, request, call.Issue, call.Text)
	default:
		err = fmt.Errorf("the action must be %s, %s, %s or %s",
			action.Merge, action.Push, action.PullRequest, action.Issues)
	}
	if err == nil {
		t.board.set(t.agent, Working, answer.Detail)
	}
	return answer, err
}

// passOn merges a task's work, or opens a pull request for it.
func (t *tower) passOn(ctx context.Context, request action.Request, call actCall) (string, error) {
	j, err := t.cleared(ctx, call.Task)
	if err != nil {
		return "", err
	}
	commit := j.report.Attestation.CanonicalRef.CommitSHA
	request.Task = j.thread.ID()
	if call.Action == action.PullRequest {
		branch := fmt.Sprintf("padlock/%s-%.8s", call.Task, commit)
		return t.host.OpenPullRequest(ctx, request, commit, branch, cmp.Or(call.Title, call.Task),
			cmp.Or(call.Text, j.report.Note))
	}
	err = t.host.Merge(ctx, request, commit, func() error {
		t.repo.Lock()
		defer t.repo.Unlock()
		return j.report.MergeWork(ctx, func() error { return t.sender.Accept(ctx, j.thread) })
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("merged %s into %s, which is now at %.12s", call.Task, j.report.Merge.Branch, j.report.Merge.To),
		nil
}
