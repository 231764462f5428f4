package storetest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

func (f fixture) stats() store.Stats {
	stats, err := f.store.Stats(f.Context(), time.Unix(0, 0))
	f.must(err)
	return stats
}

func (f fixture) sweep(now int64) {
	for worked := true; worked; {
		var err error
		worked, err = f.store.Sweep(f.Context(), time.Unix(now, 0))
		f.must(err)
	}
}

func (f fixture) upload(id string) (upload store.Upload, found bool) {
	found = view(f, func(r store.Reader) (_ bool, err error) {
		upload, err = r.Upload(id)
		if errors.Is(err, store.ErrNotFound) {
			return false, nil
		}
		return true, err
	})
	return upload, found
}

// stage stores blocks one at a time, in an upload that is kept until the time given.
func (f fixture) stage(id string, keepUntil int64, blocks []store.Block) store.Upload {
	upload := store.Upload{PadID: id, KeepUntil: keepUntil}
	for _, block := range blocks {
		upload.Bytes += int64(len(block.Payload))
		f.apply(store.Change{Upload: &upload, Blocks: []store.Block{block}})
		upload, _ = f.upload(id)
	}
	return upload
}

func uploadBecomesAPad(f fixture) {
	whole := newPad("a", "one", "two", "three")
	upload := f.stage("a", 100, whole.Blocks[:2])
	f.apply(newPad("b", "other"))
	equal(f, "visible pads", 1, len(view(f, func(r store.Reader) ([]store.Pad, error) { return r.Pads(0, 9) })))
	f.apply(store.Change{Pad: whole.Pad, Upload: &upload, Blocks: whole.Blocks[2:]})
	f.sweep(200)
	equal(f, "blocks", whole.Blocks, f.blocks(f.pad("a"), 0, 9, 9))
	equal(f, "other blocks", 1, len(f.blocks(f.pad("b"), 0, 9, 9)))
	_, found := f.upload("a")
	equal(f, "upload remains", false, found)
}

func abandonedUploadsAreSwept(f fixture) {
	blocks := newPad("", slices.Repeat([]string{strings.Repeat("x", pad.MaxBlockBytes)}, 20)...).Blocks
	kept := f.stage("kept", 101, blocks[:1])
	before := f.stats().Bytes
	f.stage("abandoned", 100, blocks)
	equal(f, "upload takes room", true, f.stats().Bytes > before+1<<20)
	_, err := f.store.Sweep(f.Context(), time.Unix(100, 0))
	f.must(err)
	_, found := f.upload("abandoned")
	equal(f, "half-swept upload is found", false, found)
	f.sweep(100)
	equal(f, "room", before, f.stats().Bytes)
	still, _ := f.upload("kept")
	equal(f, "other upload", kept, still)
}

func oldPurgedPadsAreForgotten(f fixture) {
	const writers, pads = 50, store.MaxPurgedPads + 100
	f.apply(newPad("live"))
	race(writers, func(writer int) {
		for i := writer; i < pads; i += writers {
			change := newPad(fmt.Sprint(i))
			change.Pad.State, change.Pad.DeleteAt = pad.Purged, int64(i)
			err := f.store.Update(f.Context(), func(store.Reader) (store.Change, error) { return change, nil })
			if err != nil {
				f.Error(err)
			}
		}
	})
	f.sweep(0)
	equal(f, "counts", pad.PadCounts{Total: store.MaxPurgedPads + 1, Unsealed: 1}, f.stats().Pads)
	equal(f, "oldest that is remembered", pad.Purged, f.pad("100").State)
}

func duePadsAreFound(f fixture) {
	for id, times := range map[string][2]int64{"old": {1, 0}, "mortal": {5, 10}, "later": {5, 11}, "purged": {1, 1}} {
		change := newPad(id)
		change.Pad.CreatedAt, change.Pad.DeleteAt = times[0], times[1]
		if id == "purged" {
			change.Pad.State = pad.Purged
		}
		f.apply(change)
	}
	for createdBefore, want := range map[int64][]string{math.MinInt64: {"mortal"}, 5: {"mortal", "old"}} {
		equal(f, "due pads", want, view(f, func(r store.Reader) ([]string, error) {
			return r.DuePads(10, createdBefore, 9)
		}))
	}
}
