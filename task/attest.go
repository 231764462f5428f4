package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
}

// Attested is a result that has been deposited.
type Attested struct {
	handoff.Sent
	Attestation Attestation
	// Omitted lists what was left out of the artifacts.
	Omitted []handoff.Omission
}

// Attest runs a command, and deposits what happened as the result of a task. A command that
// fails is a result too, and no error. Whatever can be checked is checked before the run. If the
// result still cannot be sent, it is saved in the sender's state and the error is an [*UnsentError].
func Attest(ctx context.Context, sender handoff.Sender, task Assignment, options AttestOptions) (Attested, error) {
	place, err := unsentFolder(ctx, options.Dir)
	if err != nil {
		return Attested{}, err
	}
	limits, err := sender.Client.Limits(ctx)
	if err != nil {
		return Attested{}, err
	}
	run := result{
		Task: task, Signed: sender.Protection.Signer != nil, ToRecipients: len(sender.Protection.Recipients) > 0,
		// A result repeats the task's id and agents, so it is as secret as the task.
		Encrypted: sender.Protection.Encrypt || task.Encrypted, Once: options.Send.Once,
	}
	if err := run.rehearse(ctx, sender, options, limits); err != nil {
		return Attested{}, fmt.Errorf("the command was not run: %w", err)
	}
	attestation, uncounted := attest.Record(ctx, options.Run)
	if uncounted != nil && !errors.Is(uncounted, attest.ErrUncounted) {
		return Attested{}, uncounted
	}
	run.Attestation = attestation
	run.Attestation.FromAgent, run.Attestation.ToAgent = options.From, options.To
	artifacts, err := run.collect(ctx, options, limits)
	defer artifacts.Close() //nolint:staticcheck // There are artifacts even with an error.
	if err != nil || uncounted != nil {
		cause := &UnsentError{BadArtifact: err != nil, Err: errors.Join(err, uncounted)}
		return Attested{}, run.keep(sender.State, place, artifacts.Items, cause)
	}
	attested, err := run.send(ctx, sender, artifacts, options)
	if err != nil {
		return Attested{}, run.keep(sender.State, place, artifacts.Items, &UnsentError{Err: err})
	}
	run.forget(sender.State, place)
	return attested, nil
}

// rehearse drafts a result with the artifacts that exist already, so that a mistake costs no run.
func (r result) rehearse(ctx context.Context, sender handoff.Sender, options AttestOptions, limits pad.Limits) error {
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
	r.Attestation = Attestation{FromAgent: options.From, ToAgent: options.To}
	r.Attestation.Verification.TestCommand = shell.Quote(options.Command.Args...)
	draft, err := r.Attestation.Reply(r.Task, artifacts.Items)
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
	ctx context.Context, sender handoff.Sender, artifacts *handoff.Collector, options AttestOptions,
) (Attested, error) {
	sender.Protection.Encrypt = sender.Protection.Encrypt || r.Encrypted
	options.Send.Once = options.Send.Once || r.Once
	r.Attestation.FromAgent = cmp.Or(options.From, r.Attestation.FromAgent)
	r.Attestation.ToAgent = cmp.Or(options.To, r.Attestation.ToAgent)
	draft, err := r.Attestation.Reply(r.Task, artifacts.Items)
	if err != nil {
		return Attested{}, err
	}
	sent, err := sender.Send(ctx, draft, options.Send)
	return Attested{Sent: sent, Attestation: r.Attestation, Omitted: artifacts.Omitted}, err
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
