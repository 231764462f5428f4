package attest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/pad"
)

// Keys that this package adds to envelopes.
const (
	// BaseKey, in a task, is the full id of the commit that the work must start from.
	BaseKey = "base_commit"
	// SentAtKey, in a task, is the commit that the planner had checked out. Unlike
	// a base, it binds nobody: the task may be for another repository.
	SentAtKey = "sent_at_commit"
	// ReplyKey, in a result, is the head in the task's link.
	ReplyKey = "reply_to_head"
)

// FileName is the name under which a result's attestation is saved.
const FileName = "attestation.json"

// Assignment is all that a result needs to know of the verified task that it answers.
type Assignment struct {
	Head      pad.Hash `json:"head"`
	TaskID    string   `json:"task_id"`
	From      string   `json:"from_agent"`
	To        string   `json:"to_agent"`
	Encrypted bool     `json:"encrypted"`
}

// AssignmentOf returns the assignment in a received task.
func AssignmentOf(task *handoff.Received) Assignment {
	return Assignment{
		Head: task.Pad.Head(), TaskID: task.Envelope.TaskID, From: task.Envelope.FromAgent, To: task.Envelope.ToAgent,
		Encrypted: task.Encrypted,
	}
}

// Reply completes the attestation and returns the result that answers the task:
// the attestation as block 1, and then the artifacts. Agents that are not set
// become the task's, swapped.
func (a *Attestation) Reply(task Assignment, artifacts []handoff.Item) (handoff.Draft, error) {
	a.TaskID = task.TaskID
	a.FromAgent, a.ToAgent = cmp.Or(a.FromAgent, task.To), cmp.Or(a.ToAgent, task.From)
	var err error
	if a.Artifacts, err = DescribeArtifacts(artifacts); err != nil {
		return handoff.Draft{}, err
	}
	for _, artifact := range a.Artifacts {
		if artifact.Name == FileName {
			return handoff.Draft{},
				fmt.Errorf("an artifact cannot be called %s, as the attestation is; rename it", FileName)
		}
	}
	payload, err := a.Encode()
	if err != nil {
		return handoff.Draft{}, err
	}
	items := append([]handoff.Item{{Path: FileName, Data: payload, ContentType: "application/json"}}, artifacts...)
	envelope, err := handoff.Envelope{
		TaskID: a.TaskID, FromAgent: a.FromAgent, ToAgent: a.ToAgent, Artifacts: handoff.Describe(items),
		Extra: map[string]json.RawMessage{ReplyKey: json.RawMessage(strconv.Quote(task.Head.String()))},
	}.Encode()
	return handoff.Draft{Envelope: envelope, Items: items}, err
}

// DescribeArtifacts lists items as an attestation does.
func DescribeArtifacts(items []handoff.Item) ([]Artifact, error) {
	artifacts := make([]Artifact, len(items))
	for i, name := range handoff.Names(items) {
		digest := sha256.New()
		if _, err := io.Copy(digest, items[i].Open()); err != nil {
			return nil, fmt.Errorf("read the artifact %q: %w", name, err)
		}
		artifacts[i] = Artifact{Name: name, Size: int(items[i].Size()), Hash: fmt.Sprintf("sha256:%x", digest.Sum(nil))}
	}
	return artifacts, nil
}
