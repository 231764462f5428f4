// Package filelock keeps finished files finished. It records which files of a project are
// locked and why, holds a checkout to the scope of a handoff, and enforces both.
//
// # Locking
//
// [Open] a project, then [Project.Lock] a file, a folder or a glob to a purpose. A file in
// the state [LockedContext] may still be edited in three steps: [Project.RequestEdit], the
// edit itself, and [Project.Update], which records the new content. A file in the state
// [Locked] is final: only an [Actor] whom a person has confirmed can lift that lock.
//
// # Enforcing
//
// [Guard] answers before an edit, and [Project.Check] before a commit or a merge.
// [Project.Install] has Claude Code and git call them.
//
// # Git
//
// The state is committed, with a file for each lock, so branches that lock different files
// merge cleanly. When two branches change one lock, [Project.Repair] joins their histories.
// A scope ([Project.SetScope]) belongs to one checkout, and is never committed.
//
// # The state
//
// The folder .reporepo/locker holds:
//
//	locker.json    the format's version, 2, and any entries from version 1 or Locker-MCP, which still count
//	locks/         a file for each lock, named by a hash of its path, with one line for each event
//	settings.json  whether headers are on
//	local/         the writers' lock, and copies of damaged files that repair replaced; git ignores it
//
// Each lock's events form a hash chain. A content hash is the SHA-256 of the file, header
// included, with CRLF read as LF unless the file has a NUL byte. The first change to older
// state sets the version to 2 and moves nothing, so a branch that has not upgraded still
// merges. A scope that was committed in locker.json holds until it is cleared.
//
// Everything is local. Any number of goroutines and processes may use one project at once.
// Relative paths start at the project's root. State written by any earlier release, or by
// Locker-MCP, opens as it is.
package filelock

import (
	"errors"
	"fmt"
	"os"
	"os/user"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/edit"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
)

// StateFile marks a project's root and holds the version of its state. The locks are in the folder beside it.
const StateFile = checkout.StateFile

// IsState reports whether a slash-separated path from the project's root holds lock state.
// Recording a granted edit changes such files, so no scope applies to them.
func IsState(name string) bool { return state.Owns(name) }

// Limits and rules.
const (
	MinConfidence = edit.MinConfidence    // 80, the least confidence that earns a grant
	GrantLifetime = edit.GrantLifetime    // 15 minutes
	MaxFileBytes  = checkout.MaxFileBytes // 256 MiB, of a locked file and of a state file
	MaxTextBytes  = record.MaxTextBytes   // 4,096, of a purpose, intent, reason or name
)

// State says how far a file may be edited.
type State = record.State

// The states, from weakest to strongest.
const (
	Unlocked      = record.Unlocked
	LockedContext = record.LockedContext // editable under a grant, in line with its purpose
	Locked        = record.Locked        // final
)

// Record is a lock: its FilePath, State, Context (the purpose), ID, ContentHash and History.
// Its Kind is "folder" or "glob" if it covers many files.
type Record = record.Record

// Event is one step of a history: its State, Timestamp, Action and Actor, and the details that apply.
type Event = record.Event

// Action says what an event did. Events written by Locker-MCP have none.
type Action = record.Action

// The actions in a history.
const (
	ActionImport   = record.Import // took over an entry of Locker-MCP's
	ActionLock     = record.Create
	ActionUpdate   = record.Update // changed the purpose or the header, or weakened the state
	ActionAccept   = record.Accept // took changed content under a grant
	ActionFinalize = record.Finalize
	ActionUnlock   = record.Unlock
	ActionGrant    = record.Grant
	ActionDeny     = record.Deny
	ActionMove     = record.Move
	ActionMerge    = record.Merge // joined two branches' histories, or took their merged content
)

// Actor is who makes a change. Its Name goes into the history. Confirmed says that a person
// confirmed this very call at a terminal; code that acts for an agent must never set it.
type Actor = record.Actor

// UserActor returns the actor with this name or, if name is empty, the user who runs the program.
func UserActor(name string) Actor {
	if name != "" {
		return Actor{Name: name}
	}
	if account, err := user.Current(); err == nil {
		return Actor{Name: account.Username}
	}
	return Actor{Name: fmt.Sprint("uid ", os.Getuid())}
}

// Errors that a caller may branch on, with [errors.Is].
var (
	// ErrRefused means that a lock or the scope forbids the call.
	ErrRefused = record.ErrRefused
	// ErrNeedsPerson comes with an ErrRefused that a confirmed [Actor] overrides.
	ErrNeedsPerson = record.ErrNeedsPerson
	// ErrOutOfScope is the [ErrRefused] for a write that only a scope forbids.
	ErrOutOfScope = record.ErrOutOfScope
	// ErrDamaged means that a part of the state cannot be trusted. It is left as it is.
	ErrDamaged = record.ErrDamaged
)

// NeedsConfirming returns a sentence for each [ErrNeedsPerson] in err.
func NeedsConfirming(err error) []string {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		var all []string
		for _, each := range joined.Unwrap() {
			all = append(all, NeedsConfirming(each)...)
		}
		return all
	}
	if refusal, ok := errors.AsType[record.PersonError](err); ok {
		return []string{refusal.Obstacle + "."}
	}
	return nil
}
