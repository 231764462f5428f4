package state_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
)

// Whatever opens as locker.json still opens after migration, and each entry survives being given its own file.
func FuzzRoot(f *testing.F) {
	released, _ := os.ReadFile("../../testdata/released/scope/locker.json")
	f.Add(released)
	f.Add([]byte(`{"entries": [{"filePath": "a", "id": "1", "state": "locked", "history": [{"state": "locked"}]}]}`))
	folder := checkout.Folder{Dir: f.TempDir()}
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := state.ParseRoot(folder, folder, data)
		if err != nil {
			return
		}
		for _, name := range root.Names() {
			l, err := root.Entry(name)
			if err != nil {
				return
			}
			if l.Legacy {
				l.Import("")
			}
			roundTrip(t, l)
		}
		if migrated, err := state.ParseRoot(folder, folder, root.Migrated()); err != nil || migrated.Version != 2 {
			t.Fatalf("%v after migrating %s", err, data)
		}
	})
}

func FuzzLock(f *testing.F) {
	ours, theirs := record.New("a", ""), record.New("a", "")
	ours.Add(record.Event{State: record.Locked, ID: "1"})
	theirs.Add(record.Event{State: record.LockedContext, ID: "2"})
	joined := record.Union(ours, theirs)
	joined.Add(record.Event{State: record.Locked, Action: record.Deny})
	data, _ := state.Encode(joined)
	f.Add(data)
	f.Fuzz(func(t *testing.T, input []byte) {
		if l, err := state.Decode(state.FileOf(ours), input); err == nil {
			roundTrip(t, l)
		} else if bytes.Equal(input, data) {
			t.Fatal(err)
		}
	})
}

func roundTrip(t *testing.T, l record.Lock) {
	data, err := state.Encode(l)
	if err != nil {
		t.Fatal(err)
	}
	again, err := state.Decode(state.FileOf(l), data)
	if err != nil || again.State != l.State || len(again.Lacks(l)) > 0 {
		t.Fatalf("%v: %s came back as %+v", err, data, again.Standing)
	}
}
