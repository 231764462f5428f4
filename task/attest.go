package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/shell"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// The parts of an attestation. docs/review.md gives its format.
type (
	// Attestation records what a command did at a commit.
	Attestation = attest.Attestation
	// Status sums up an attested run.
	Status = attest.Status
	// Command is a program to run and measure. It must come from the user, never from a pad.
	Command = attest.Command
	// Run says what to run, and what to record about it.
	Run = attest.Options
)

// The statuses of an attestation.
const (
	Completed   = attest.Completed
	Failed      = attest.Failed
	FailedDirty = attest.FailedDirty
)

// AttestOptions describe one attested run.
type AttestOptions struct {
	Run
	// From and To name the result's agents. They default to the task's, swapped.
	From, To string
	// Private names files that never travel: see [handoff.PrivateFiles].
	Private []string
	Send    handoff.SendOptions
	// Note is the worker's own account of the work.
	Note string
	// Attached are artifacts that the caller has collected already.
	Attached []handoff.Item
	// A task that was delivered, or came with its code, gets the commits since its base and the end of
	// the command's output. Commits and Output ask for those in any other result.
	Commits, Output, NoOutput bool
	// Unfinished makes the result a failure whatever the command gives, as when its agent was stopped.
	Unfinished bool
	// Member finds the membership under which a delivered task was taken.
	Member Settings
}

// Attested is a result that has been deposited.
type Attested struct {
	handoff.Sent
	Attestation Attestation
	// Delivered says that the result has joined its task's thread.
	Delivered bool
	// Omitted lists what was left out of the artifacts.
	Omitted []handoff.Omission
}

// NoTask returns the assignment for a run that answers no task, as in CI. Both arguments may be empty.
func NoTask(id, from string) Assignment {
	return Assignment{TaskID: cmp.Or(id, "no-task"), To: cmp.Or(from, "padlock"), From: "anyone"}
}

// Attest runs a command, and sends what happened as the result of a task: to the thread of a
// delivered task, and otherwise as a pad that sender deposits. The task's own check runs at the top of
// the checkout. A command that fails is a result too, and no error. Whatever can be checked is checked
// before the run. If the result still cannot be sent, it is saved in the sender's state and the
// error is an [*UnsentError]. If its task no longer takes it, the error is a [*LateError].
func Attest(ctx context.Context, sender handoff.Sender, task Assignment, options AttestOptions) (Attested, error) {
	repo, err := checkout.Open(ctx, options.Dir)
	if err != nil {
		return Attested{}, err
	}
	options.AtRoot = task.MatchesCheck(shell.Quote(options.Command.Args...))
	out, err := openOutlet(ctx, sender, task, options)
	if err != nil {
		return Attested{}, fmt.Errorf("the command was not run: %w", err)
	}
	defer out.keepClaim(ctx)()
	limits, err := out.Client.Limits(ctx)
	if err != nil {
		return Attested{}, err
	}
	run := result{
		Task: task, Signed: out.Protection.Signer != nil, ToRecipients: len(out.Protection.Recipients) > 0,
		// A result repeats the task's id and agents, so it is as secret as the task.
		Encrypted: out.Protection.Encrypt || task.Encrypted, Once: options.Send.Once,
	}
	var proof evidence
	defer proof.Close()
	err = proof.gather(ctx, repo, task, options)
	if err == nil {
		err = run.rehearse(ctx, out.Sender, proof.all(), options, limits)
	}
	if err != nil {
		return Attested{}, fmt.Errorf("the command was not run: %w", err)
	}
	if proof.tail != nil {
		options.Command.Output = io.MultiWriter(proof.tail, cmp.Or(options.Command.Output, io.Discard))
	}
	attestation, uncounted := attest.Record(ctx, repo, options.Run)
	if uncounted != nil && !errors.Is(uncounted, attest.ErrUncounted) {
		return Attested{}, uncounted
	}
	if options.Unfinished && attestation.Status == Completed {
		attestation.Status = Failed
	}
	run.Attestation = attestation
	run.Attestation.FromAgent, run.Attestation.ToAgent = options.From, options.To
	artifacts, badArtifact := run.collect(ctx, options, limits)
	items, place := append(proof.all(), artifacts.Items...), unsentFolder(repo)
	defer artifacts.Close()
	if badArtifact != nil || uncounted != nil {
		cause := &UnsentError{BadArtifact: badArtifact != nil, Err: errors.Join(badArtifact, uncounted)}
		return Attested{}, run.keep(out.State, place, items, cause)
	}
	attested, err := run.send(ctx, repo, out, items, options)
	if err != nil && !errors.As(err, new(*LateError)) {
		return Attested{}, run.keep(out.State, place, items, &UnsentError{Err: err})
	}
	run.forget(out.State, place)
	attested.Omitted = append(proof.omitted, artifacts.Omitted...)
	return attested, err
}

// rehearse drafts a result with the artifacts that exist already, so that a mistake costs no run.
func (r result) rehearse(
	ctx context.Context, sender handoff.Sender, proof []handoff.Item, options AttestOptions, limits pad.Limits,
) error {
	existing := slices.DeleteFunc(slices.Clone(options.Outputs), func(name string) bool {
		info, err := os.Stat(name)
		// The command may be about to write the file, and a pipe can be read only once.
		return errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode()&fs.ModeNamedPipe != 0
	})
	artifacts, err := collectArtifacts(ctx, options, existing, limits.MaxPadBytes)
	if err != nil {
		return err
	}
	defer artifacts.Close()
	for _, item := range slices.Concat(options.Attached, artifacts.Items) {
		if isEvidence(item) {
			return fmt.Errorf("an artifact cannot be called %s, a name that Padlock uses; rename it", item.Path)
		}
	}
	r.Attestation = Attestation{FromAgent: options.From, ToAgent: options.To}
	r.Attestation.Verification.TestCommand = shell.Quote(options.Command.Args...)
	draft, err := r.Attestation.Reply(r.Task, append(proof, artifacts.Items...))
	if err != nil {
		return err
	}
	if err := sender.Client.CheckSize(ctx, draft.Size()); err != nil {
		return err
	}
	return sender.Client.CheckCreate(ctx)
}

// collect gathers the artifacts after the run. It forgives a missing one if the run failed, since
// that run is still worth reporting. With an error, it returns the artifacts that can be sent.
func (r result) collect(ctx context.Context, options AttestOptions, limits pad.Limits) (*handoff.Collector, error) {
	var unwritten []handoff.Omission
	var faults error
	for names := slices.Clone(options.Outputs); ; {
		artifacts, err := collectArtifacts(context.WithoutCancel(ctx), options, names, limits.MaxPadBytes)
		bad, found := errors.AsType[*artifactError](err)
		if !found {
			artifacts.Omitted = append(artifacts.Omitted, unwritten...)
			return artifacts, faults
		}
		if errors.Is(err, fs.ErrNotExist) && !r.Attestation.Verification.Passed() {
			unwritten = append(unwritten, handoff.Omission{Path: bad.name, Reason: "the command did not write it"})
		} else {
			faults = cmp.Or(faults, err)
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name == bad.name })
	}
}

func (r result) send(
	ctx context.Context, repo checkout.Checkout, out outlet, items []handoff.Item, options AttestOptions,
) (Attested, error) {
	out.Protection.Encrypt = out.Protection.Encrypt || r.Encrypted
	options.Send.Once = options.Send.Once || r.Once
	r.Attestation.FromAgent = cmp.Or(options.From, r.Attestation.FromAgent)
	r.Attestation.ToAgent = cmp.Or(options.To, r.Attestation.ToAgent)
	draft, err := r.Attestation.Reply(r.Task, items)
	if err != nil {
		return Attested{}, err
	}
	attested := Attested{Attestation: r.Attestation, Delivered: out.mailbox != nil}
	if attested.Sent, err = out.send(ctx, draft, r.Attestation.Status, options.Send); err == nil {
		var sent string
		if slices.ContainsFunc(items, func(item handoff.Item) bool { return item.Path == attest.CommitsFile }) {
			sent = r.Attestation.CanonicalRef.CommitSHA
		}
		markAttested(repo.GitDir, r.Task.Head, sent)
	}
	return attested, err
}

// artifactError names the artifact that could not be taken.
type artifactError struct {
	name string
	err  error
}

func (e *artifactError) Error() string { return fmt.Sprintf("the artifact %s: %v", e.name, e.err) }
func (e *artifactError) Unwrap() error { return e.err }

// collectArtifacts takes the named files and folders, up to limit bytes. Its error is an [*artifactError].
func collectArtifacts(
	ctx context.Context, options AttestOptions, names []string, limit int64,
) (*handoff.Collector, error) {
	files := &handoff.Collector{Private: options.Private, Limit: limit}
	for _, name := range names {
		// Git usually ignores a command's output. Among source files, what it ignores may be a secret.
		repo, err := checkout.Open(ctx, options.Dir)
		if err == nil {
			files.Ignored = !repo.HoldsSource(ctx, name)
			err = files.AddPath(ctx, name)
		}
		if err != nil {
			_ = files.Close() // They were only read.
			return nil, &artifactError{name, err}
		}
	}
	return files, nil
}
