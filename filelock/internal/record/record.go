// Package record defines a lock: its states, its hash-chained history, and how the
// histories of two branches add up. It does no I/O.
package record

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/padlock-kit/padlock/pad"
)

// State says how far a file may be edited.
type State string

// The states, from weakest to strongest.
const (
	Unlocked      State = "unlocked"
	LockedContext State = "locked-context"
	Locked        State = "locked"
)

var states = []State{Unlocked, LockedContext, Locked}

// Weaker reports whether a protects a file less than b does.
func Weaker(a, b State) bool { return slices.Index(states, a) < slices.Index(states, b) }

// CheckState refuses a state that does not exist.
func CheckState(s State) error {
	if !slices.Contains(states, s) {
		return fmt.Errorf("state %.40q is not one of unlocked, locked-context and locked", s)
	}
	return nil
}

// Action says what an event did. Events written by Locker-MCP have none.
type Action string

// The actions in a history.
const (
	Import   Action = "import"
	Create   Action = "lock"
	Update   Action = "update"
	Accept   Action = "accept"
	Finalize Action = "finalize"
	Unlock   Action = "unlock"
	Grant    Action = "grant"
	Deny     Action = "deny"
	Move     Action = "move"
	Merge    Action = "merge"
)

// The kinds of lock that cover many files. The lock of one file has no kind.
const (
	KindFolder = "folder"
	KindGlob   = "glob"
)

// Record is a lock and its history: Locker-MCP's record with more fields.
type Record struct {
	FilePath string `json:"filePath"`
	State    State  `json:"state"`
	Context  string `json:"context"`
	ID       string `json:"id"`
	// Kind is "folder" or "glob" if FilePath covers many files.
	Kind string `json:"kind,omitempty"`
	// ContentHash is the SHA-256 of the locked file, header included, with
	// CRLF read as LF unless the file is binary.
	ContentHash string  `json:"contentHash,omitempty"`
	History     []Event `json:"history"`
}

// IsGranted reports whether a grant lets the file be edited at this time.
func (l Lock) IsGranted(now time.Time) bool {
	shown := l.Record()
	return l.Grant != nil && now.Before(shown.GrantedUntil())
}

// GrantedUntil returns when the file's unused grant ends, or the zero time.
func (r *Record) GrantedUntil() time.Time {
	for _, e := range slices.Backward(r.History) {
		if e.endsGrant() {
			break
		}
		if e.Action == Grant {
			expires, _ := time.Parse(time.RFC3339, e.Expires)
			return expires
		}
	}
	return time.Time{}
}

// Event is one step of a history. As in Locker-MCP, every value is a string.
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
	Confirmed string `json:"confirmed,omitempty"`
	// Path is the other end of a move.
	Path string `json:"path,omitempty"`
	// Folder is the folder or glob whose lock this one came with or, in an unlock, is an exception to.
	Folder string `json:"folder,omitempty"`
	// ID is set when the event gives the lock a new id.
	ID string `json:"id,omitempty"`
	// Parent is the event that this one follows, unless that is the one listed before it.
	// It is "none" for the first event of a second branch that locked the same file.
	Parent string `json:"parent,omitempty"`
	// Merged is the last event of the other branch, in a merge.
	Merged pad.Hash `json:"merged,omitzero"`
	Hash   pad.Hash `json:"hash,omitzero"`
}

func (e *Event) endsGrant() bool {
	return e.State != LockedContext || e.Action == Accept || e.Action == Merge
}

// payload is what the chain hashes. It is built from values, not from JSON, so that
// reformatting a state file breaks nothing. The last three values are left out when
// they are empty, which keeps the hashes of format version 1.
func (e *Event) payload(name, id string) []byte {
	out := netstrings(name, id, string(e.State), e.Timestamp, string(e.Action), e.Actor, e.Reason,
		e.Context, e.ContentHash, e.Confidence, e.Expires, e.Confirmed)
	if e.Path != "" || e.Folder != "" || e.Merged != (pad.Hash{}) {
		out = append(out, netstrings(e.Path, e.Folder, e.Merged.String())...)
	}
	return out
}

func netstrings(values ...string) []byte {
	out := make([]byte, 0, 256)
	for _, value := range values {
		out = strconv.AppendInt(out, int64(len(value)), 10)
		out = append(append(append(out, ':'), value...), ',')
	}
	return out
}

// Actor is who makes a change.
type Actor struct {
	Name string
	// Confirmed says that a person confirmed this very call at a terminal.
	// Code that acts for an agent must never set it.
	Confirmed bool
}

// Confirmation returns the value of [Event.Confirmed] for a step that the actor takes.
func Confirmation(a Actor) string {
	if a.Confirmed {
		return "terminal"
	}
	return ""
}

// Timestamp writes a time as histories hold it.
func Timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// MaxTextBytes limits a purpose, intent, reason, name or path.
const MaxTextBytes = 4096

// CheckText refuses text that is too long or, if needed, blank.
func CheckText(what, text string, needed bool) error {
	switch {
	case needed && strings.TrimSpace(text) == "":
		return fmt.Errorf("%s must not be blank", what)
	case len(text) > MaxTextBytes:
		return fmt.Errorf("%s has %d bytes and the limit is %d; shorten it", what, len(text), MaxTextBytes)
	case !utf8.ValidString(text):
		return fmt.Errorf("%s is not valid UTF-8", what)
	}
	return nil
}

// CheckID refuses an id that could end the comment that it stands in.
func CheckID(id string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	if strings.Trim(id, allowed) != "" || strings.Contains(id, "--") {
		return errors.New("its id may have only letters, digits and single hyphens")
	}
	return nil
}
