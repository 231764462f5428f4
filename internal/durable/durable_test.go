package durable_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/padlock-kit/padlock/internal/durable"
)

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	name := filepath.Join(t.TempDir(), "key")
	if err := durable.WriteFile(name, []byte("old")); err != nil {
		t.Fatal(err)
	}
	broken := errors.New("the disk is full")
	err := durable.Write(name, func(w io.Writer) error {
		_, err := io.WriteString(w, "half")
		return errors.Join(err, broken)
	})
	content, _ := os.ReadFile(name)
	entries, _ := os.ReadDir(filepath.Dir(name))
	if !errors.Is(err, broken) || string(content) != "old" || len(entries) != 1 {
		t.Errorf("got %v, the content %q and %d files", err, content, len(entries))
	}
}

func TestALogOutlivesALineThatWasCutShort(t *testing.T) {
	log := durable.Log[[]int]{Path: filepath.Join(t.TempDir(), "log")}
	if err := os.WriteFile(log.Path, []byte("[1]\n[2,"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := log.AppendSynced([]int{3}); err != nil {
		t.Fatal(err)
	}
	records, err := log.Records()
	if err != nil || !slices.Equal(slices.Concat(records...), []int{1, 3}) {
		t.Errorf("got %v, %v", records, err)
	}
}
