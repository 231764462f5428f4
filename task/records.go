package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/pad"
)

// A member's folder holds five kinds of record about tasks. Each has a folder with one
// small file for each task, so that no command slows down as tasks pile up.
const (
	threadsFolder  = "threads"  // the verified messages of a task, by its pad's id
	namesFolder    = "names"    // the pads of the tasks that have one id, by that id's digest
	claimsFolder   = "claims"   // the latest claim on a task, by its pad's id
	placesFolder   = "places"   // the checkouts that were made for a task, by its pad's id
	finishedFolder = "finished" // the rounds that were finished here, by the task's signed head, and when
)

func (m *Mailbox) threadLog(padID string) durable.Log[Message] {
	return durable.Log[Message]{Path: m.me.Path(threadsFolder, padID)}
}

func (m *Mailbox) nameLog(taskID string) durable.Log[string] {
	return durable.Log[string]{Path: m.me.Path(namesFolder, fmt.Sprintf("%.16x", pad.DigestOf(taskID)))}
}

// remembered returns the messages of a task that were verified before, by their heads.
func (m *Mailbox) remembered(padID string) (map[pad.Hash]Message, error) {
	messages, err := m.threadLog(padID).Records()
	known := make(map[pad.Hash]Message, len(messages))
	for _, message := range messages {
		known[message.Head] = message
	}
	return known, err
}

// remember saves a verified message. A failure only means that the pad is fetched again. A task's id is saved
// first, so that a task which has been met can be found by its id.
func (m *Mailbox) remember(padID string, message Message) {
	if message.Kind == pad.KindTask &&
		(m.me.MakeFolder(namesFolder) != nil || m.nameLog(message.TaskID).Append(padID) != nil) {
		return
	}
	if m.me.MakeFolder(threadsFolder) == nil {
		_ = m.threadLog(padID).Append(message)
	}
}

// metPads lists the tasks that this state folder has verified.
func (m *Mailbox) metPads() (padIDs []string) {
	entries, _ := os.ReadDir(m.me.Path(threadsFolder)) // What cannot be read is not known.
	for _, entry := range entries {
		padIDs = append(padIDs, entry.Name())
	}
	return padIDs
}

// hasMet reports whether this state folder has verified a task.
func (m *Mailbox) hasMet(padID string) bool {
	_, err := os.Stat(m.threadLog(padID).Path)
	return err == nil
}

func (m *Mailbox) placeLog(padID string) durable.Log[string] {
	return durable.Log[string]{Path: m.me.Path(placesFolder, padID)}
}

// checkoutOf returns the latest checkout that was made for a task and still has it, with its record, or "".
func (m *Mailbox) checkoutOf(ctx context.Context, padID string) (string, record) {
	places, _ := m.placeLog(padID).Records() // What cannot be read is not known.
	for _, dir := range slices.Backward(places) {
		if r, has := recordAt(ctx, dir, padID); has {
			return dir, r
		}
	}
	return "", record{}
}

// IsReused reports whether this state folder has met several tasks with this id.
func (m *Mailbox) IsReused(taskID string) bool {
	padIDs, _ := m.nameLog(taskID).Records() // What cannot be read is not known.
	return len(slices.Compact(padIDs)) > 1
}

func (m *Mailbox) finishedLog(thread *Thread) durable.Log[int] {
	return durable.Log[int]{Path: m.me.Path(finishedFolder, thread.Messages[0].SignedHead.String())}
}

func (m *Mailbox) hasFinished(thread *Thread) (bool, error) {
	rounds, err := m.finishedLog(thread).Records()
	return slices.Contains(rounds, thread.Round()), err
}

func (m *Mailbox) markFinished(thread *Thread) error {
	if err := m.me.MakeFolder(finishedFolder); err != nil {
		return err
	}
	return errors.Join(m.finishedLog(thread).AppendSynced(thread.Round()),
		m.finishTimes(thread.Status.PadID).Append(time.Now()))
}

func (m *Mailbox) finishTimes(padID string) durable.Log[time.Time] {
	return durable.Log[time.Time]{Path: m.me.Path(finishedFolder, padID+".times")}
}

// finishedSince reports whether a result for a task has been sent from this state folder since then.
func (m *Mailbox) finishedSince(padID string, then time.Time) bool {
	times, _ := m.finishTimes(padID).Records() // What cannot be read is not known.
	return slices.ContainsFunc(times, then.Before)
}

// claimPaths names where this kind of process saves its claim, and then where the other kind
// does. They are apart so that a server's claim never stands in for a command's older one.
func (m *Mailbox) claimPaths(padID string) []string {
	paths := []string{m.me.Path(claimsFolder, padID), m.me.Path(claimsFolder, padID+".server")}
	if m.settings.LongLived {
		slices.Reverse(paths)
	}
	return paths
}

// saveClaim lets a later process act on a claim. This process keeps its own.
func (m *Mailbox) saveClaim(claim Claim) error {
	m.claims.Store(claim.PadID, claim)
	text, err := json.Marshal(claim)
	if err == nil {
		err = m.me.MakeFolder(claimsFolder)
	}
	if err != nil {
		return err
	}
	return durable.WriteFile(m.claimPaths(claim.PadID)[0], text)
}

// ClaimOn returns this process's claim on a task or, if it made none, the latest that was
// made from this state folder. The claim's number is zero if there is none.
func (m *Mailbox) ClaimOn(padID string) Claim {
	if own, held := m.claims.Load(padID); held {
		return own.(Claim)
	}
	claim := Claim{PadID: padID}
	for i, path := range m.claimPaths(padID) {
		if text, err := os.ReadFile(path); err == nil && json.Unmarshal(text, &claim) == nil {
			claim.borrowed = i > 0 || m.settings.LongLived
			break
		}
	}
	return claim
}
