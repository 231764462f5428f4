package task

import (
	"context"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/handoff"
)

// HoldToScope holds the project that contains dir to a received task's allowed_paths,
// and returns the project's root. actor is the name for the history, or "" for the user's.
func HoldToScope(ctx context.Context, dir, actor string, task *handoff.Received) (root string, err error) {
	project, err := filelock.Open(dir)
	if err != nil {
		return "", err
	}
	defer project.Close()
	reason := "pad " + task.Pad.Manifest().PadID
	return project.Dir(), project.SetScope(ctx, filelock.UserActor(actor), reason, task.Envelope.AllowedPaths)
}

// MayHoldToScope returns the error that [HoldToScope] would, and changes nothing. Call it
// before saving a task and HoldToScope after, so that a failed save leaves no scope behind.
func MayHoldToScope(dir string, task *handoff.Received) error {
	project, err := filelock.Open(dir)
	if err != nil {
		return err
	}
	defer project.Close()
	return project.MaySetScope(task.Envelope.AllowedPaths)
}

// IsLockState reports whether a path holds the state of file locks, which a review judges apart from the scope.
func IsLockState(name string) bool { return filelock.IsState(name) }
