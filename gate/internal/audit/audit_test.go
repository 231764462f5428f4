package audit_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/padlock-kit/padlock/gate/internal/audit"
)

type files struct{ log, anchors string }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newLog(t *testing.T) (files, []byte) {
	f := files{filepath.Join(t.TempDir(), "log"), filepath.Join(t.TempDir(), "anchors")}
	f.append(t, "a", "b", "c")
	text, err := os.ReadFile(f.log)
	must(t, err)
	return f, text
}

func (f files) append(t *testing.T, ids ...string) {
	log, err := audit.Open(f.log, func(audit.Record) {})
	must(t, err)
	defer log.Close()
	for _, id := range ids {
		anchor, err := log.Append(audit.Entry{Event: audit.Ended, ID: id})
		must(t, err)
		must(t, audit.SaveAnchor(f.anchors, anchor))
	}
}

func (f files) verify() (audit.Summary, error) {
	return audit.Verify(f.log, f.anchors, func(audit.Record) {})
}

func TestEveryChangeIsFound(t *testing.T) {
	f, text := newLog(t)
	lines := slices.Collect(bytes.Lines(text))
	changes := [][]byte{
		nil, slices.Concat(lines[:2]...), slices.Concat(lines[1:]...), slices.Concat(lines[1], lines[0], lines[2]),
	}
	for i := range text {
		changed := bytes.Clone(text)
		changed[i] ^= 1
		changes = append(changes, changed)
	}
	for _, changed := range changes {
		must(t, os.WriteFile(f.log, changed, 0o600))
		if _, err := f.verify(); !errors.Is(err, audit.ErrBroken) {
			t.Fatalf("got %v for\n%s", err, changed)
		}
	}
}

func TestALogThatWasCutAndGrewAgainIsFound(t *testing.T) {
	f, _ := newLog(t)
	must(t, os.Remove(f.log))
	f.append(t, "w", "x", "y", "z")
	if _, err := f.verify(); !errors.Is(err, audit.ErrBroken) {
		t.Errorf("got %v", err)
	}
}

func TestAnUnfinishedLineIsDropped(t *testing.T) {
	f, text := newLog(t)
	must(t, os.WriteFile(f.log, append(text, text[:30]...), 0o600))
	f.append(t, "d")
	if summary, err := f.verify(); err != nil || summary.Entries != 4 || summary.Anchored != 4 {
		t.Errorf("got %+v, %v", summary, err)
	}
}
