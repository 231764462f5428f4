package task

import (
	"context"
	"errors"
	"io/fs"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/task/internal/attest"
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

// Attest runs a command, and deposits what happened as the result of a task. A
// command that fails is a result too, and no error.
func Attest(
	ctx context.Context, sender handoff.Sender, task *handoff.Received, options AttestOptions,
) (Attested, error) {
	// A result repeats the task's id and agents, so it is as secret as the task.
	sender.Protection.Encrypt = sender.Protection.Encrypt || task.Encrypted
	// The run may be long, so an absent daemon is met before it.
	if _, err := sender.Client.Limits(ctx); err != nil {
		return Attested{}, err
	}
	attestation, err := attest.Record(ctx, options.Run)
	if err != nil {
		return Attested{}, err
	}
	artifacts, err := collectArtifacts(ctx, options, attestation.Verification.Passed())
	if err != nil {
		return Attested{}, err
	}
	attestation.FromAgent, attestation.ToAgent = options.From, options.To
	draft, err := attestation.Reply(task, artifacts.Items)
	if err != nil {
		return Attested{}, err
	}
	sent, err := sender.Send(ctx, draft, options.Send)
	return Attested{Sent: sent, Attestation: attestation, Omitted: artifacts.Omitted}, err
}

// collectArtifacts forgives a missing artifact after a failed run, which is still worth reporting.
func collectArtifacts(ctx context.Context, options AttestOptions, passed bool) (*handoff.Collector, error) {
	files := &handoff.Collector{Ignored: true, Private: options.Private}
	for _, name := range options.Outputs {
		err := files.AddPath(ctx, name)
		if errors.Is(err, fs.ErrNotExist) && !passed {
			files.Omitted = append(files.Omitted, handoff.Omission{Path: name, Reason: "the command did not write it"})
		} else if err != nil {
			return nil, err
		}
	}
	return files, nil
}
