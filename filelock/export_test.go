package filelock

import (
	"context"

	"github.com/padlock-kit/padlock/filelock/internal/edit"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
)

// Forge appends well-chained events that no rule has approved, as a program
// that rewrites the state could. Each event takes the file's present hash.
func (p *Project) Forge(ctx context.Context, name string, events ...Event) error {
	return p.edit.Run(ctx, Actor{Name: "forger"}, func(tx *edit.Tx) error {
		l, err := tx.State.Get(name, "")
		if err != nil {
			return err
		}
		content, err := tx.Read(name)
		for _, e := range events {
			e.ContentHash = record.Digest(content)
			tx.Record(&l, e)
		}
		return err
	})
}

// LockFile returns the state file that holds a file's lock.
func LockFile(name string) string { return state.FileOf(record.New(name, "")) }
