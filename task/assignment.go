package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task/internal/attest"
)

// Assignment is all that a result needs to know of the verified task that it answers.
type Assignment = attest.Assignment

// AssignmentOf returns the assignment in a received task.
func AssignmentOf(task *handoff.Received) Assignment { return attest.AssignmentOf(task) }

const (
	rememberedFolder = "tasks"
	rememberedFor    = 90 * 24 * time.Hour
)

// remembered is what the state folder keeps of a task, under its head. It has none of the task's
// content, and neither the ticket nor the key of its link.
type remembered struct {
	Assignment
	// SignerKey is the key that signed the task, in SSH's wire format. It is empty if none did.
	SignerKey []byte    `json:"signer_key,omitempty"`
	SignedAt  time.Time `json:"signed_at,omitzero"`
}

// meets holds the task to today's policy, which may differ from the one that it was received under.
func (r remembered) meets(policy handoff.Policy) error {
	var signature *handoff.Signature
	if r.SignerKey != nil {
		key, err := ssh.ParsePublicKey(r.SignerKey)
		if err != nil {
			return fmt.Errorf("the state folder's record of task %s is damaged: %w", r.Head, err)
		}
		signature = &handoff.Signature{Key: key, SignedAt: r.SignedAt}
	}
	return policy.Enforce(handoff.Envelope{TaskID: r.TaskID, FromAgent: r.From, ToAgent: r.To}, signature, time.Now())
}

// Remember keeps what is needed to answer a task after its link's lease has ended.
// It keeps nothing of a task whose link has no lease, or if store is nil.
func Remember(store *handoff.State, task *handoff.Received) error {
	if store == nil || task.Pad.Access().TicketType == pad.ReadUnlimited {
		return nil
	}
	record := remembered{Assignment: AssignmentOf(task)}
	if task.Signature != nil {
		record.SignerKey, record.SignedAt = task.Signature.Key.Marshal(), task.Signature.SignedAt
	}
	if err := record.save(store); err != nil {
		return fmt.Errorf("the task cannot be answered once its lease has ended: %w", err)
	}
	return nil
}

func (r remembered) save(store *handoff.State) error {
	folder, err := store.Folder(rememberedFolder)
	if err != nil {
		return err
	}
	older, _ := os.ReadDir(folder) // A leftover only takes space.
	for _, entry := range older {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > rememberedFor {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
	return writeJSON(filepath.Join(folder, r.Head.String()+".json"), r)
}

// Reader follows the links of tasks.
type Reader struct {
	Client *client.Client
	// State is optional. It lets a worker and a planner use a task after its link's lease has ended.
	State    *handoff.State
	Policy   handoff.Policy
	Progress client.Progress
}

// Assignment verifies the task that a link names. If the link's lease has ended, it takes the
// task as [Remember] kept it. A link that was revoked is still refused.
func (r Reader) Assignment(ctx context.Context, link pad.Link) (Assignment, error) {
	task, err := handoff.Receive(ctx, r.Client, link, r.Policy, r.Progress)
	if err == nil {
		defer task.Close()
		_ = Remember(r.State, task) // This call needs no record, and the record serves only a later one.
		return AssignmentOf(task), nil
	}
	if client.ReasonOf(err) != pad.LeaseOver || r.State == nil {
		return Assignment{}, err
	}
	var record remembered
	readErr := readJSON(filepath.Join(r.State.Dir(), rememberedFolder, link.Head.String()+".json"), &record)
	if errors.Is(readErr, fs.ErrNotExist) {
		return Assignment{}, err
	}
	if err := cmp.Or(readErr, record.meets(r.Policy)); err != nil {
		return Assignment{}, err
	}
	return record.Assignment, nil
}

// Sent reads a task in order to review its result. If this user sent the task, the read
// neither starts the lease of the worker's link nor depends on it. Close the task when done with it.
func (r Reader) Sent(ctx context.Context, link pad.Link) (*handoff.Received, error) {
	if r.State == nil {
		return handoff.Receive(ctx, r.Client, link, r.Policy, r.Progress)
	}
	verified, err := handoff.Peek(ctx, r.Client, r.State, link, r.Progress)
	if client.ReasonOf(err) == pad.LeaseOver {
		verified, err = r.readOwn(ctx, link, err)
	}
	if err != nil {
		return nil, err
	}
	task, err := handoff.Open(verified, link.Key, r.Policy)
	if err != nil {
		return nil, errors.Join(err, verified.Close())
	}
	return task, nil
}

// readOwn reads a pad with its write key, or returns refusal if the pad is someone else's.
func (r Reader) readOwn(ctx context.Context, link pad.Link, refusal error) (*client.Verified, error) {
	own, err := handoff.FindOwn(r.Client, r.State, link.PadID)
	if err != nil {
		return nil, refusal
	}
	issuer, err := r.Client.At(own.Daemon) // The key goes only to the daemon that issued it.
	if err != nil {
		return nil, err
	}
	return issuer.Read(ctx, link.PadID, client.ReadOptions{
		WriteKey: own.WriteKey, Head: &link.Head, Progress: r.Progress,
	})
}

func writeJSON[Record any](name string, record Record) error {
	content, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return durable.WriteFile(name, content)
}

func readJSON[Record any](name string, record *Record) error {
	content, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(content, record); err != nil {
		return fmt.Errorf("%s is damaged: %w", name, err)
	}
	return nil
}

// IsDescribed reports whether a person who is shown an assignment needs no look at this key of its envelope.
func IsDescribed(task Assignment, key string) bool {
	return key == threadKey || key == attest.CheckKey && task.Check != "" ||
		task.Code && (key == attest.CodeKey || key == attest.BaseKey)
}
