package filelock

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/filelock/internal/header"
	"github.com/padlock-kit/padlock/pad"
)

// State says how far a file may be edited.
type State string

// The states, from weakest to strongest.
const (
	Unlocked      State = "unlocked"
	LockedContext State = "locked-context" // editable under a grant, in line with its purpose
	Locked        State = "locked"         // final
)

func (s State) strength() int { return slices.Index([]State{Unlocked, LockedContext, Locked}, s) }

func (s State) validate() error {
	if s.strength() < 0 {
		return fmt.Errorf("state %.40q is not one of unlocked, locked-context and locked", s)
	}
	return nil
}

// Action says what an event did. Events written by Locker-MCP have none.
type Action string

// The actions in a file's history.
const (
	ActionImport   Action = "import" // took over an entry of Locker-MCP's
	ActionLock     Action = "lock"
	ActionUpdate   Action = "update" // changed the purpose or weakened the state
	ActionAccept   Action = "accept" // took changed content under a grant
	ActionFinalize Action = "finalize"
	ActionUnlock   Action = "unlock"
	ActionGrant    Action = "grant"
	ActionDeny     Action = "deny"
)

// Record is a file's lock and history: Locker-MCP's record with more fields.
type Record struct {
	FilePath string `json:"filePath"`
	State    State  `json:"state"`
	Context  string `json:"context"`
	ID       string `json:"id"`
	// ContentHash is the SHA-256 of the locked file, header included, with
	// CRLF read as LF unless the file is binary.
	ContentHash string  `json:"contentHash,omitempty"`
	History     []Event `json:"history"`
}

// Event is one step of a file's history. As in Locker-MCP, every value is a string.
type Event struct {
	State     State  `json:"state"`
	Timestamp string `json:"timestamp"`
	Action    Action `json:"action,omitempty"`
	Actor     string `json:"actor,omitempty"`
	Reason    string `json:"reason,omitempty"`
	// Context and ContentHash are set when the event gives them a new value.
	Context     string `json:"context,omitempty"`
	ContentHash string `json:"contentHash,omitempty"`
	Confidence  string `json:"confidence,omitempty"`
	Expires     string `json:"expires,omitempty"`
	// Confirmed is "terminal" when a person confirmed the step.
	Confirmed string   `json:"confirmed,omitempty"`
	Hash      pad.Hash `json:"hash,omitzero"`
}

func untracked(name string) Record {
	return Record{FilePath: name, State: Unlocked, History: []Event{}}
}

// appendPayload adds what the chain hashes. It is built from values, not from JSON,
// so that reformatting the state file breaks nothing.
func appendPayload(out []byte, values ...string) []byte {
	for _, value := range values {
		out = strconv.AppendInt(out, int64(len(value)), 10)
		out = append(append(append(out, ':'), value...), ',')
	}
	return out
}

func (r *Record) appendPayload(out []byte, e Event) []byte {
	return appendPayload(out, r.FilePath, r.ID, string(e.State), e.Timestamp, string(e.Action), e.Actor, e.Reason,
		e.Context, e.ContentHash, e.Confidence, e.Expires, e.Confirmed)
}

// add chains an event to the history and applies it.
func (r *Record) add(e Event) {
	var head pad.Hash
	if len(r.History) > 0 {
		head = r.History[len(r.History)-1].Hash
	}
	e.Hash = head.Next(r.appendPayload(nil, e))
	r.History = append(r.History, e)
	r.apply(e)
}

func (r *Record) apply(e Event) {
	r.State, r.Context, r.ContentHash = e.State, cmp.Or(e.Context, r.Context), cmp.Or(e.ContentHash, r.ContentHash)
	if r.State == Unlocked {
		r.ContentHash = ""
	}
}

func (r *Record) validate() error {
	if strings.TrimSpace(r.FilePath) == "" || !safeID(r.ID) {
		return errors.New("it needs a filePath, and an id of letters, digits and hyphens")
	}
	return r.State.validate()
}

// verify checks the chain, and that the record is what its history adds up to.
func (r *Record) verify() error {
	var replay Record
	var head pad.Hash
	payload := make([]byte, 0, 1024)
	for i, e := range r.History {
		payload = r.appendPayload(payload[:0], e)
		if head = head.Next(payload); head != e.Hash {
			return fmt.Errorf("its history was edited: event %d does not match its hash", i+1)
		}
		replay.apply(e)
	}
	if replay.State != r.State || replay.Context != r.Context || replay.ContentHash != r.ContentHash {
		return errors.New("its state, context or contentHash is not what its history says")
	}
	return nil
}

// grant returns the last event that granted an edit, unless the edit has been
// accepted or the state has changed since. The grant may have expired.
func (r *Record) grant() (Event, bool) {
	for _, e := range slices.Backward(r.History) {
		if e.State != LockedContext || e.Action == ActionAccept {
			break
		}
		if e.Action == ActionGrant {
			return e, true
		}
	}
	return Event{}, false
}

// GrantedUntil returns when the file's unused grant ends, or the zero time.
func (r *Record) GrantedUntil() time.Time {
	grant, granted := r.grant()
	if !granted {
		return time.Time{}
	}
	expires, _ := time.Parse(time.RFC3339, grant.Expires)
	return expires
}

// body returns content without this record's header.
func (r *Record) body(content []byte) []byte {
	for _, e := range slices.Backward(r.History) {
		if e.Action == ActionImport {
			break
		}
		if e.ContentHash != "" {
			return header.Remove(r.FilePath, content, r.ID)
		}
	}
	return header.RemoveLine(content, r.ID)
}

// withHeader returns content as it should be on disk in a state.
func (r *Record) withHeader(content []byte, state State) []byte {
	if state == Unlocked {
		return r.body(content)
	}
	return header.Add(r.FilePath, r.body(content), r.ID, string(state))
}

// holds reports whether content is what was locked, apart from its header.
func (r *Record) holds(content []byte) bool {
	return digest(content) == r.ContentHash || digest(r.withHeader(content, r.State)) == r.ContentHash
}

func digest(content []byte) string {
	if !header.IsBinary(content) && bytes.Contains(content, []byte("\r\n")) {
		content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	}
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// safeID reports whether an id can stand inside any kind of comment.
func safeID(id string) bool { return isWord(id) && !strings.Contains(id, "--") }

// isWord reports whether text has only ASCII letters, digits, - and _.
func isWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r != '-' && r != '_' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	})
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
