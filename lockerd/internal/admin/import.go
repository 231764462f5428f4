package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
	"github.com/padlock-kit/padlock/pad"
)

// parallelWrites lets a store commit many changes with one sync.
const parallelWrites = 256

// Imported is the result of [Import].
type Imported struct {
	Pads     int `json:"pads"`
	Blocks   int `json:"blocks"`
	Tickets  int `json:"tickets"`
	Payments int `json:"payments"`
	// AlreadyPresent counts the pads that the store had, which are left as they are.
	AlreadyPresent int       `json:"already_present"`
	Problems       []Problem `json:"problems"`
}

// Import copies into target a store of the Python package, or a SQLite store of
// ours. SQLite works on a copy, so the source is only ever read. Each pad
// arrives whole, and an import that was cut short can be run again.
func Import(ctx context.Context, sourcePath string, target store.Store) (Imported, error) {
	copied, err := stage("")
	if err != nil {
		return Imported{}, err
	}
	defer copied.discard()
	if err := copyIdle(sourcePath, copied); err != nil {
		return Imported{}, err
	}
	im := &importer{
		target: target, result: Imported{Problems: []Problem{}}, room: semaphore.NewWeighted(pad.LargestMaxPadBytes),
	}
	im.group, im.ctx = errgroup.WithContext(ctx)
	im.group.SetLimit(parallelWrites)
	// Payments are read first: a half-done import should lack pads, not redemptions.
	switch version, versionErr := sqlite.Version(copied.path); {
	case errors.Is(versionErr, sqlite.ErrPythonStore):
		err = readPythonStore(copied.path, im.add)
	case versionErr != nil || version == 0:
		err = errors.Join(fmt.Errorf("%s is not a store that this lockerd or the Python package wrote", sourcePath),
			versionErr)
	default:
		err = copied.use(sqlite.Own, func(source *sqlite.Store) error { return readOwnStore(im.ctx, source, im.add) })
	}
	if writeErr := im.group.Wait(); writeErr != nil {
		err = writeErr
	}
	return im.result, errors.Join(err, ctx.Err())
}

// copyIdle copies a store and its log, which may hold its newest data.
func copyIdle(path string, to staged) error {
	var before []fs.FileInfo
	for _, suffix := range []string{"", "-wal"} {
		file, err := os.Open(path + suffix)
		if suffix != "" && errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return err
		}
		info, err := file.Stat()
		if err = errors.Join(err, to.fill(suffix, file), file.Close()); err != nil {
			return err
		}
		before = append(before, info)
	}
	for i, was := range before {
		now, err := os.Stat(path + []string{"", "-wal"}[i])
		if err != nil || now.Size() != was.Size() || !now.ModTime().Equal(was.ModTime()) {
			return fmt.Errorf("%s changed while it was read; stop the daemon that uses it, then import again", path)
		}
	}
	return nil
}

func readOwnStore(ctx context.Context, source *sqlite.Store, add func(store.Change) bool) error {
	if err := source.Ledger(ctx, add); err != nil {
		return err
	}
	return eachPad(ctx, source, func(r store.Reader, p store.Pad) (err error) {
		change := store.Change{Pad: &p}
		if change.Tickets, err = r.Tickets(p, math.MaxInt32); err != nil {
			return err
		}
		err = r.Blocks(p, math.MinInt32, math.MaxInt32, func(block store.Block) bool {
			change.Blocks = append(change.Blocks, block)
			return true
		})
		if err == nil && !add(change) {
			return ctx.Err()
		}
		return err
	})
}

// importer writes changes in parallel. Each holds one pad, or one other record.
type importer struct {
	ctx    context.Context
	group  *errgroup.Group
	room   *semaphore.Weighted // payload bytes in flight
	target store.Store
	mu     sync.Mutex
	result Imported
}

// add reports whether the import goes on.
func (im *importer) add(change store.Change) bool {
	var size int64
	for _, block := range change.Blocks {
		size = min(size+int64(len(block.Payload)), pad.LargestMaxPadBytes)
	}
	if im.room.Acquire(im.ctx, size) != nil {
		return false
	}
	im.group.Go(func() error {
		defer im.room.Release(size)
		if change.Pad != nil {
			return im.addPad(change)
		}
		return im.addRecord(change)
	})
	return true
}

func (im *importer) addPad(change store.Change) error {
	incoming := change.Pad
	incoming.Row = 0
	var existing store.Pad
	err := im.target.Update(im.ctx, func(r store.Reader) (_ store.Change, err error) {
		if existing, err = r.Pad(incoming.ID); errors.Is(err, store.ErrNotFound) {
			return change, nil
		}
		return store.Change{}, err
	})
	if err != nil {
		return fmt.Errorf("import pad %s: %w", incoming.ID, err)
	}
	problems := rules.AuditBlocks(*incoming, change.Blocks)
	im.mu.Lock()
	defer im.mu.Unlock()
	if existing.Row == 0 {
		im.result.Pads++
		im.result.Blocks += len(change.Blocks)
		im.result.Tickets += len(change.Tickets)
	} else {
		im.result.AlreadyPresent++
		if existing.Chain != incoming.Chain {
			problems = append(problems, "the store already has this pad with other blocks, and keeps its own")
		}
	}
	for _, detail := range problems {
		im.result.Problems = append(im.result.Problems, Problem{incoming.ID, detail})
	}
	return nil
}

func (im *importer) addRecord(change store.Change) error {
	var known bool
	err := im.target.Update(im.ctx, func(r store.Reader) (_ store.Change, err error) {
		if known, err = isKnown(r, change); known || err != nil {
			return store.Change{}, err
		}
		return change, nil
	})
	if err == nil && !known {
		im.mu.Lock()
		defer im.mu.Unlock()
		im.result.Payments += len(change.Redemptions)
	}
	return err
}

func isKnown(r store.Reader, change store.Change) (bool, error) {
	switch {
	case len(change.Requests) > 0:
		_, err := r.Request(change.Requests[0].Key)
		if errors.Is(err, store.ErrNotFound) {
			return false, nil
		}
		return true, err
	case len(change.Redemptions) > 0:
		incoming := change.Redemptions[0]
		spent, err := r.Redemptions(incoming.TxHash)
		return slices.ContainsFunc(spent, func(earlier store.Redemption) bool {
			return earlier.Payer == incoming.Payer
		}), err
	}
	return false, nil
}
