package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
	"github.com/padlock-kit/padlock/pad"
)

const (
	// parallelWrites lets a store commit many changes with one sync.
	parallelWrites = 256
	bytesInFlight  = 16 << 20
)

// Imported is the result of [Import].
type Imported struct {
	Pads     int `json:"pads"`
	Blocks   int `json:"blocks"`
	Tickets  int `json:"tickets"`
	Payments int `json:"payments"`
	Members  int `json:"members"`
	Tasks    int `json:"tasks"`
	// AlreadyPresent counts the pads that the store had, which are left as they are.
	AlreadyPresent int            `json:"already_present"`
	Problems       []StoreProblem `json:"problems"`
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
		target: target, result: Imported{Problems: []StoreProblem{}}, room: semaphore.NewWeighted(bytesInFlight),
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
		err = use(copied.path, sqlite.Own, im.readOwnStore)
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

func (im *importer) readOwnStore(source *sqlite.Store) error {
	// The copy may hold records of purged pads that were still to be deleted.
	if err := rules.Sweep(im.ctx, source, time.Now()); err != nil {
		return err
	}
	if err := source.View(im.ctx, im.addMembers); err != nil {
		return err
	}
	if err := source.Ledger(im.ctx, im.add); err != nil {
		return err
	}
	if err := eachPad(im.ctx, source, im.readOwnPad); err != nil {
		return err
	}
	im.adding.Wait() // A task must never arrive before its pads.
	return eachTask(im.ctx, source, func(_ store.Reader, t store.Task, thread []store.Message) error {
		im.group.Go(func() error { return im.addTask(t, thread) })
		return im.ctx.Err()
	})
}

func (im *importer) readOwnPad(r store.Reader, p store.Pad) (err error) {
	change := store.Change{Pad: &p}
	if change.Tickets, err = r.Tickets(p, math.MaxInt32); err != nil {
		return err
	}
	if p.Bytes > rules.BatchBytes && p.State != pad.Purged {
		return im.addLargePad(r, change)
	}
	err = r.Blocks(p, math.MinInt32, math.MaxInt32, func(block store.Block) bool {
		change.Blocks = append(change.Blocks, block)
		return true
	})
	if err == nil && !im.add(change) {
		return im.ctx.Err()
	}
	return err
}

// addLargePad copies a pad's blocks from source in batches, as a deposit stores them.
func (im *importer) addLargePad(source store.Reader, change store.Change) error {
	p := *change.Pad
	problems, err := rules.Audit(source, p)
	if err != nil {
		return err
	}
	// An import that was cut short may have left an upload of this pad.
	var present bool
	err = im.target.Update(im.ctx, func(r store.Reader) (store.Change, error) {
		_, err := r.Pad(p.ID)
		present = err == nil
		if left, err := r.Upload(p.ID); err == nil {
			left.KeepUntil = 0
			return store.Change{Upload: &left}, nil
		}
		return store.Change{}, nil
	})
	if err := cmp.Or(err, rules.Sweep(im.ctx, im.target, time.Now())); err != nil {
		return err
	}
	const batchBlocks = 4 * rules.BatchBytes / pad.MaxBlockBytes
	for from := 0; !present; {
		var blocks []store.Block
		err := source.Blocks(p, from, math.MaxInt32, func(block store.Block) bool {
			blocks, from = append(blocks, block), block.Seq+1
			return len(blocks) < batchBlocks
		})
		if err != nil {
			return err
		} else if len(blocks) == 0 {
			break
		}
		if err := im.upload(p.ID, blocks, change.Upload == nil); err != nil {
			return fmt.Errorf("import pad %s: %w", p.ID, err)
		}
		change.Upload = new(store.Upload) // addPad reads it.
	}
	return im.addPad(change, problems)
}

func (im *importer) upload(padID string, blocks []store.Block, first bool) error {
	return im.target.Update(im.ctx, func(r store.Reader) (_ store.Change, err error) {
		upload := store.Upload{PadID: padID}
		if !first {
			upload, err = r.Upload(padID)
		}
		upload.KeepUntil = time.Now().Add(rules.UploadHold).Unix()
		for _, block := range blocks {
			upload.Bytes += int64(len(block.Payload))
		}
		return store.Change{Upload: &upload, Blocks: blocks}, err
	})
}

// importer writes changes in parallel. Each holds one pad, or one other record.
type importer struct {
	ctx    context.Context
	group  *errgroup.Group
	room   *semaphore.Weighted // payload bytes in flight
	adding sync.WaitGroup      // the changes in flight
	target store.Store
	mu     sync.Mutex
	result Imported
}

// add reports whether the import goes on.
func (im *importer) add(change store.Change) bool {
	var size int64
	for _, block := range change.Blocks {
		size = min(size+int64(len(block.Payload)), bytesInFlight)
	}
	if im.room.Acquire(im.ctx, size) != nil {
		return false
	}
	im.adding.Add(1)
	im.group.Go(func() error {
		defer im.adding.Done()
		defer im.room.Release(size)
		if change.Pad != nil {
			return im.addPad(change, rules.AuditBlocks(*change.Pad, change.Blocks))
		}
		return im.addRecord(change)
	})
	return true
}

// addPad stores a pad unless the target has it, and reports the problems that its audit found.
func (im *importer) addPad(change store.Change, problems []string) error {
	incoming := change.Pad
	incoming.Row = 0
	var existing store.Pad
	err := im.target.Update(im.ctx, func(r store.Reader) (_ store.Change, err error) {
		existing, err = r.Pad(incoming.ID)
		if !errors.Is(err, store.ErrNotFound) {
			return store.Change{}, err
		}
		if change.Upload != nil {
			upload, err := r.Upload(incoming.ID)
			change.Upload = &upload
			return change, err
		}
		return change, nil
	})
	if err != nil {
		return fmt.Errorf("import pad %s: %w", incoming.ID, err)
	}
	if incoming.WriteKey == (pad.Digest{}) && incoming.Member == 0 { // Removing a member clears its keys.
		problems = append(problems, "the hash of its write key is malformed, so no key opens it; its tickets work")
	}
	im.mu.Lock()
	defer im.mu.Unlock()
	if existing.Row == 0 {
		im.result.Pads++
		im.result.Blocks += len(change.Blocks)
		if change.Upload != nil {
			im.result.Blocks += incoming.Blocks
		}
		im.result.Tickets += len(change.Tickets)
	} else {
		im.result.AlreadyPresent++
		if existing.Chain != incoming.Chain {
			problems = append(problems, "the store already has this pad with other blocks, and keeps its own")
		}
	}
	for _, detail := range problems {
		im.result.Problems = append(im.result.Problems, StoreProblem{PadID: incoming.ID, Detail: detail})
	}
	return nil
}

func (im *importer) addRecord(change store.Change) error {
	var known bool
	err := im.target.Update(im.ctx, func(r store.Reader) (_ store.Change, err error) {
		known, err = isKnown(r, change)
		if known || err != nil {
			return store.Change{}, err
		}
		return change, nil
	})
	if err == nil && !known {
		for range change.Redemptions {
			im.count(&im.result.Payments)
		}
	}
	return err
}

// count adds one to a field of the result.
func (im *importer) count(field *int) {
	im.mu.Lock()
	defer im.mu.Unlock()
	*field++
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
