package state_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/padlock-kit/padlock/internal/state"
)

func TestRacingWritersLoseNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	var writers sync.WaitGroup
	for i := range 100 {
		writers.Go(func() {
			if err := state.Open(dir).Remember(state.Pad{PadID: fmt.Sprint(i),
				WriteKey: fmt.Sprint("key", i)}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	for i := range 100 {
		if record, err := state.Open(dir).Find(fmt.Sprint(i)); record == nil ||
			record.WriteKey != fmt.Sprint("key", i) {
			t.Errorf("pad %d: %+v, %v", i, record, err)
		}
	}
	for _, path := range []string{dir, filepath.Join(dir, "pads.jsonl")} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
}

func storeHolding(t *testing.T, content string) *state.Store {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "pads.jsonl"), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return state.Open(dir)
}

func TestTornLineCostsOnlyItself(t *testing.T) {
	store := storeHolding(t, `{"v":1,"daemon":"d","pad_id":"a","write_key":"k"}`+"\n"+`{"v":1,"pad_id":"b","wri`)
	if err := store.Remember(state.Pad{PadID: "c"}); err != nil {
		t.Fatal(err)
	}
	if pads, err := store.Pads(); err != nil || len(pads) != 2 || pads[0].WriteKey != "k" || pads[1].PadID != "c" {
		t.Errorf("Pads() = %+v, %v", pads, err)
	}
}

func TestLaterVersionIsReported(t *testing.T) {
	if _, err := storeHolding(t, `{"v":2,"pad_id":"a"}`).Find("a"); err == nil ||
		!strings.Contains(err.Error(), "upgrade") {
		t.Errorf("Find() = %v", err)
	}
}
