package filelock

import (
	"context"
	"io"

	"github.com/padlock-kit/padlock/filelock/internal/check"
	"github.com/padlock-kit/padlock/filelock/internal/edit"
	"github.com/padlock-kit/padlock/filelock/internal/guard"
	"github.com/padlock-kit/padlock/filelock/internal/install"
	"github.com/padlock-kit/padlock/filelock/internal/state"
)

// Guard returns nil if an agent working in sessionDir may now write to an
// absolute path, and [ErrRefused] if a lock or a scope forbids it. The locks that
// count are those of the projects that hold the file, wherever the agent works.
// In a linked worktree, those of the checkout that it came from count as well.
func Guard(sessionDir, path string) error { return NewBatch(sessionDir).MayWrite(path) }

// Batch judges many writes against one reading of each project's state, for one goroutine and one
// operation. Its MayWrite is [Guard], and MayCreate is faster for a clean path that holds nothing yet.
type Batch = guard.Batch

// NewBatch starts a batch for an agent working in sessionDir.
func NewBatch(sessionDir string) *Batch { return guard.NewBatch(sessionDir) }

// Hook judges the PreToolUse event in input, from Claude Code or Copilot CLI. The call must
// be blocked on any error. sessionDir is the session's project; "" means the event's cwd.
func Hook(input io.Reader, sessionDir string) error { return guard.Hook(input, sessionDir) }

// CheckOptions choose what [Project.Check] compares. By default that is the working tree with HEAD.
//
//   - Staged checks what the next commit would hold.
//   - Base compares with the commit at which the work parted from that ref.
//   - Head, with Base, checks that commit in place of the working tree. Only git's objects
//     are read, no filter is run, and the checkout's own scope does not count.
type CheckOptions = check.Options

// Report is the outcome of a check. It passes if it has no Findings. Its Notices are recorded
// steps that a reviewer should see, and Altered names the files whose locks changed.
type Report = check.Report

// Item is one line of a [Report]: a Kind, a FilePath and a Message.
type Item = check.Item

// Kind classifies a finding or a notice.
type Kind = check.Kind

// Kinds of finding.
const (
	KindChanged    = check.Changed    // edited, or added to a locked folder
	KindMissing    = check.Missing    // deleted, moved, or no longer a regular file
	KindUnrecorded = check.Unrecorded // a lock or the scope was altered with no record
	KindOutOfScope = check.OutOfScope
	KindDamaged    = check.Damaged // the file's lock cannot be trusted
)

// Kinds of notice.
const (
	KindLifted       = check.Lifted // unlocked, or no longer final
	KindRepurposed   = check.Repurposed
	KindEdited       = check.Edited // under a grant
	KindMoved        = check.Moved
	KindReverted     = check.Reverted // a granted edit was taken back
	KindScopeCleared = check.ScopeCleared
	KindUnverified   = check.Unverified // something could not be compared
)

// Check looks for locked files that were changed, moved or deleted, locks that
// went with no record, and changes outside the scope. It writes nothing. Outside
// a git repository it can only compare the files with their recorded hashes.
func (p *Project) Check(ctx context.Context, options CheckOptions) (Report, error) {
	return check.Run(ctx, p.edit.Folder, options)
}

// Installed says what was done about one Hook in the file at Path: whether it was Added or Removed.
type Installed = install.Hook

// Install adds the Claude Code hook, and the check before a commit or a merge. It keeps the hooks
// that are there, and uses the settings of husky, pre-commit or lefthook where a project has
// them. program is how a shell finds padlock.
func (p *Project) Install(ctx context.Context, program string) (hooks []Installed, err error) {
	err = edit.View(p.edit.Folder, func(locks *state.State) (err error) {
		hooks, err = install.Install(ctx, p.edit.Folder, locks, program)
		return err
	})
	return hooks, err
}

// MissingHooks returns the hooks that [Project.Install] would add. It writes nothing.
func (p *Project) MissingHooks(ctx context.Context) (hooks []Installed, err error) {
	err = edit.View(p.edit.Folder, func(locks *state.State) (err error) {
		hooks, err = install.Missing(ctx, p.edit.Folder, locks)
		return err
	})
	return hooks, err
}

// Uninstall removes what [Project.Install] adds, and nothing else. The locks stay.
func (p *Project) Uninstall(ctx context.Context) (hooks []Installed, err error) {
	err = edit.View(p.edit.Folder, func(locks *state.State) (err error) {
		hooks, err = install.Uninstall(ctx, p.edit.Folder, locks)
		return err
	})
	return hooks, err
}
