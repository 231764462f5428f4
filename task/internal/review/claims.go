package review

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task/internal/attest"
)

// checkTask also compares the agents: allowed signers vouch only for the name
// in the result's own envelope, which any of them could set to their own.
func (r *reviewer) checkTask(context.Context) (Check, error) {
	task, result := r.task.Envelope, r.result.Envelope
	if r.assigned.TaskID == "" && result.Extra[attest.ReplyKey] != nil {
		return Check{}, errors.New("the result answers a task; give the task's link first, and then the result's")
	} else if r.assigned.TaskID == "" {
		return pass("the run answers no task")
	}
	var answered pad.Hash
	byID := result.Extra[attest.ReplyKey] == nil && r.writtenByHand()
	switch {
	case byID: // The writer had no tool to record the head, so only the id and the agent can be compared.
	case json.Unmarshal(result.Extra[attest.ReplyKey], &answered) != nil:
		return fail("the result names no task in %s; give the task's link first, and then one from padlock attest",
			attest.ReplyKey)
	case answered != r.task.Pad.Head() && !r.Threaded:
		return fail("the result answers the pad with head %.12s, and this task's head is %.12s",
			answered, r.task.Pad.Head())
	}
	switch {
	case result.TaskID != task.TaskID:
		return fail("the result is for task %.80q, not %.80q", result.TaskID, task.TaskID)
	case result.FromAgent != task.ToAgent:
		return fail("the result is from %.80q, and the task was given to %.80q", result.FromAgent, task.ToAgent)
	case byID:
		return pass("%.80q answers %.80q, by its id alone", result.FromAgent, task.TaskID)
	}
	return pass("%.80q answers %.80q, head %.12s", result.FromAgent, task.TaskID, answered)
}

func (r *reviewer) writtenByHand() bool {
	if len(r.result.Items) == 0 {
		return false
	}
	a, err := attest.Read(r.result.Items[0])
	return err == nil && a.ByHand()
}

func (r *reviewer) checkAttestation(context.Context) (Check, error) {
	items, envelope := r.result.Items, r.result.Envelope
	if len(items) == 0 {
		return fail("the result holds only an envelope")
	}
	artifacts, err := attest.DescribeArtifacts(items[1:])
	if err != nil {
		return Check{}, err
	}
	a, err := attest.Read(items[0])
	if a.ByHand() { // What the writer did not repeat is taken from the pad.
		a.TaskID, a.Artifacts = cmp.Or(a.TaskID, envelope.TaskID), artifacts
		a.FromAgent, a.ToAgent = cmp.Or(a.FromAgent, envelope.FromAgent), cmp.Or(a.ToAgent, envelope.ToAgent)
	}
	switch {
	case err != nil:
		return fail("the result does not start with an attestation from padlock attest (%.200v)", err)
	case a.TaskID != envelope.TaskID || a.FromAgent != envelope.FromAgent || a.ToAgent != envelope.ToAgent:
		return fail("it names another task or other agents than its envelope")
	case !slices.Equal(a.Artifacts, artifacts):
		return fail("its artifacts are not the files that came with it")
	}
	r.report.Attestation = &a
	if err := r.readAccount(); err != nil {
		return Check{}, err
	}
	if a.ByHand() {
		return pass("agrees with its envelope; it has no schema, so it was written by hand and not by padlock attest")
	}
	return pass("agrees with its envelope, and lists %s", phrase.Count(len(a.Artifacts), "artifact"))
}

func (r *reviewer) checkStatus(context.Context) (Check, error) {
	a := r.report.Attestation
	run := a.Verification
	switch {
	case a.Status == attest.FailedDirty:
		return fail("%s: the worker's files differed from the commit (%.500s)", a.Status, phrase.List(a.DirtyPaths))
	case a.Status != attest.Completed && run.Passed():
		return fail("%s: the worker reports that its work is unfinished or was refused; see its note", a.Status)
	case a.Status != attest.Completed:
		return fail("%s: %.200s gave %s", a.Status, run.TestCommand, run)
	case !run.Passed():
		return fail("it claims %s, yet %.200s gave %s", a.Status, run.TestCommand, run)
	}
	return pass("%s: %.200s gave %s", a.Status, run.TestCommand, run)
}

func (r *reviewer) checkCommand(context.Context) (Check, error) {
	if ran := r.report.Attestation.Verification.TestCommand; !r.assigned.MatchesCheck(ran) {
		return fail("the task's check is %.200s, but the result attests %.200s", r.assigned.Check, ran)
	}
	return pass("the result attests the task's check")
}

func (r *reviewer) checkCommit(ctx context.Context) (Check, error) {
	if bundle, found := attest.Find(r.result, attest.CommitsFile); found && r.assigned.Base != "" {
		return r.takeCommits(ctx, bundle)
	}
	switch kind, err := r.repo.KindOf(ctx, r.commit()); {
	case err != nil:
		return Check{}, err
	case kind == "":
		return Check{}, blocked(CommitMissing, "commit %s is not in this checkout", r.commit())
	case kind != "commit":
		return fail("%s is a %s, not a commit", r.commit(), kind)
	}
	return pass("%s is in this checkout", r.commit())
}

func (r *reviewer) checkDependencies(ctx context.Context) (Check, error) {
	claimed := r.report.Attestation.Environment
	if claimed.DependencyManifest == nil {
		return r.checkNoManifest(ctx)
	}
	manifest := *claimed.DependencyManifest
	switch content, err := r.repo.ReadFile(ctx, r.commit(), manifest); {
	case errors.Is(err, fs.ErrNotExist):
		return fail("the commit has no file %.200s", manifest)
	case err != nil:
		return Check{}, cmp.Or(r.requireFiles(ctx, r.commit()), err)
	case attest.Digest(content) != *claimed.DependencyHash:
		return fail("the commit's %s hashes to %.19s, and the result claims %.19s",
			manifest, attest.Digest(content), *claimed.DependencyHash)
	}
	return pass("the commit's %s hashes to %.19s, as claimed", manifest, *claimed.DependencyHash)
}

func (r *reviewer) checkNoManifest(ctx context.Context) (Check, error) {
	switch manifest, err := r.repo.FindManifest(ctx, r.commit(), "."); {
	case err != nil:
		return Check{}, cmp.Or(r.requireFiles(ctx, r.commit()), err)
	case manifest != "":
		return fail("the result names no manifest, yet the commit has %s", manifest)
	}
	return pass("the result names no manifest, and the commit has none at its root")
}
