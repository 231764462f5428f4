package attest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/shell"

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
	// CodeKey, in a task, is true if [BaseFile] holds the base.
	CodeKey = "base_included"
	// CheckKey, in a task, is the command that must pass, quoted as for a shell.
	CheckKey = "check_command"
	// ReviewOfKey, in a request for a review, is the id of the task whose result it carries.
	ReviewOfKey = "review_of"
	// ReplyKey, in a result, is the head in the task's link.
	ReplyKey = "reply_to_head"
)

// The names of the items that Padlock itself adds to a task or a result.
const (
	BaseFile    = "padlock-base.pack"
	FileName    = "attestation.json"
	NoteFile    = "padlock-note.md"
	SummaryFile = "padlock-changes.txt"
	DiffFile    = "padlock-changes.diff"
	OutputFile  = "padlock-output.txt"
	CommitsFile = "padlock-commits.bundle"
)

// Find returns the file with this name, if the handoff has one.
func Find(received *handoff.Received, name string) (item handoff.Item, found bool) {
	at := slices.IndexFunc(received.Items, func(item handoff.Item) bool { return item.Path == name })
	if at < 0 {
		return handoff.Item{}, false
	}
	return received.Items[at], true
}

// Assignment is all that a result needs to know of the verified task that it answers.
type Assignment struct {
	Head      pad.Hash `json:"head"`
	TaskID    string   `json:"task_id"`
	From      string   `json:"from_agent"`
	To        string   `json:"to_agent"`
	Encrypted bool     `json:"encrypted"`
	// Base is a full commit id or empty. Unless Pinned is set, it is only where the sender happened to be.
	Base   string `json:"base,omitempty"`
	Pinned bool   `json:"pinned,omitempty"`
	// Code says that the base came with the task.
	Code bool `json:"code,omitempty"`
	// Check is the sender's text. It is compared and shown, and is never run on the strength of a pad.
	Check string `json:"check,omitempty"`
	// Review says that the task asks for a verdict on another task's result.
	Review bool `json:"review,omitempty"`
	// Held is set for a delivered task, whose result goes to its thread.
	Held Holding `json:"held,omitzero"`
}

// Holding says as whom, and under which claim, a delivered task was taken.
type Holding struct {
	Daemon       string `json:"daemon"`
	PadID        string `json:"pad_id"`
	Claim        int64  `json:"claim"`
	LeaseSeconds int64  `json:"lease_seconds"`
}

// AssignmentOf returns the assignment in a received task.
func AssignmentOf(task *handoff.Received) Assignment {
	envelope := task.Envelope
	a := Assignment{
		Head: task.Pad.Head(), TaskID: envelope.TaskID, From: envelope.FromAgent, To: envelope.ToAgent,
		Encrypted: task.Encrypted, Base: extra[string](envelope, BaseKey), Check: extra[string](envelope, CheckKey),
	}
	a.Review = envelope.Extra[ReviewOfKey] != nil
	a.Pinned = git.IsCommitID(a.Base)
	a.Code = a.Pinned && extra[bool](envelope, CodeKey)
	if !a.Pinned {
		a.Base = extra[string](envelope, SentAtKey)
	}
	if !git.IsCommitID(a.Base) {
		a.Base = ""
	}
	return a
}

// extra returns the value of an envelope's key, or the zero value if it is absent or of another type.
func extra[T string | bool](envelope handoff.Envelope, key string) (value T) {
	_ = json.Unmarshal(envelope.Extra[key], &value)
	return value
}

// MatchesCheck reports whether a command, as an attestation records it, is the task's check.
func (a Assignment) MatchesCheck(recorded string) bool {
	wanted, wantedErr := shell.Split(a.Check)
	ran, ranErr := shell.Split(recorded)
	return wantedErr == nil && ranErr == nil && slices.Equal(wanted, ran)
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
	var extra map[string]json.RawMessage
	if task.Head != (pad.Hash{}) {
		extra = map[string]json.RawMessage{ReplyKey: json.RawMessage(strconv.Quote(task.Head.String()))}
	}
	envelope, err := handoff.Envelope{
		TaskID: a.TaskID, FromAgent: a.FromAgent, ToAgent: a.ToAgent, Artifacts: handoff.Describe(items),
		Extra: extra,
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
