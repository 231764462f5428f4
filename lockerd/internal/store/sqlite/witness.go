package sqlite

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/internal/durable"
)

// SQLite takes a damaged log for one that a crash cut short, and an empty file for a new
// database. Two small files beside the store let us tell the difference.
const (
	// The epoch file appears once the store has been set up, and counts its commits.
	epochSuffix = ".epoch"
	// The loss file records a loss of commits until the operator deletes it.
	lossSuffix = ".lost"
)

// ErrEmptied marks a store whose file has lost all of its content.
var ErrEmptied = errors.New("it held a store, and is now empty: a failed copy or a full disk may have cut it")

// refuseEmptied must run before SQLite opens the file, which would delete the log.
func refuseEmptied(path string) error {
	const smallestPage = 512
	if info, err := os.Stat(path); err == nil && info.Size() < smallestPage && exists(path+epochSuffix) {
		return fmt.Errorf("%s is left untouched (delete it to start a new store): %w", path, ErrEmptied)
	}
	return nil
}

// ForgetHistory removes what is known of the store at path, before another takes its place.
func ForgetHistory(path string) error {
	for _, suffix := range []string{epochSuffix, lossSuffix} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// witness notes a count of commits that are durable. The note is not synced and may fail,
// so it can fall behind the store, but it is never ahead of a sound one.
func (e epochFile) witness(commits int64) {
	_, _ = e.file.WriteAt(binary.LittleEndian.AppendUint64(nil, uint64(commits)), epochBytes)
}

// missingCommits describes the commits that were witnessed and are not in the store, or
// returns "" if there are none. c must not have begun to read, or a running daemon could be ahead of it.
func (s *Store) missingCommits(c *conn) (string, error) {
	note, _ := os.ReadFile(s.path + epochSuffix) // A backup has no such file.
	if len(note) < 2*epochBytes {
		return "", nil
	}
	witnessed, stored := int64(binary.LittleEndian.Uint64(note[epochBytes:])), int64(0)
	if err := c.scan(`SELECT commits FROM totals`, nil, &stored); err != nil || stored >= witnessed {
		return "", err
	}
	return fmt.Sprintf("the store went backwards, from commit %d to commit %d, so acknowledged writes are lost: "+
		"its -wal file was damaged or removed, or an older copy took its place", witnessed, stored), nil
}

// recordLoss keeps the evidence of a loss, which new commits would otherwise cover.
func (s *Store) recordLoss(c *conn) error {
	missing, err := s.missingCommits(c)
	if missing == "" {
		return err
	}
	text := fmt.Sprintf("%s (found %s)\n", missing, time.Now().UTC().Format(time.RFC3339))
	if err := durable.WriteFile(s.path+lossSuffix, []byte(text)); err != nil {
		return err
	}
	s.epoch.witness(0)
	return nil
}

// RecordedLoss describes a loss of commits that an owner found on opening the store, or returns "".
func (s *Store) RecordedLoss() string {
	text, err := os.ReadFile(s.path + lossSuffix)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%s; to accept the loss, delete %s", strings.TrimSpace(string(text)), s.path+lossSuffix)
}
