// Package state keeps what a writer must not lose, in a private folder: the
// write key of each pad, and each paid request until it has been answered.
//
// Many processes may use one folder at once.
package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/padlock-kit/padlock/internal/fsync"
)

const (
	version  = 1
	padsFile = "pads.jsonl"
)

// Store is a state folder. It is created on the first write.
type Store struct{ dir string }

// Open returns the store in dir. If dir is empty, that is $XDG_STATE_HOME/padlock
// or else ~/.local/state/padlock. With no home either, it is empty and every write fails.
func Open(dir string) *Store {
	if dir != "" {
		return &Store{dir}
	}
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return &Store{filepath.Join(base, "padlock")}
	}
	if home, err := os.UserHomeDir(); err == nil {
		return &Store{filepath.Join(home, ".local", "state", "padlock")}
	}
	return &Store{}
}

// Dir returns the folder.
func (s *Store) Dir() string { return s.dir }

// folder makes a folder of the store, or with no parts the store itself.
func (s *Store) folder(parts ...string) (string, error) {
	dir, err := filepath.Join(s.dir, filepath.Join(parts...)), errors.New("there is no home folder")
	if s.dir != "" {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("the state folder cannot be made (%w); set PADLOCK_STATE_DIR to one that you can write", err)
	}
	return dir, nil
}

// Pad is a pad that this user wrote.
type Pad struct {
	Version   int    `json:"v"`
	Daemon    string `json:"daemon"` // where it was written, which may differ from the link's address
	PadID     string `json:"pad_id"`
	WriteKey  string `json:"write_key"`
	Ticket    string `json:"ticket,omitempty"`
	Link      string `json:"link,omitempty"` // of a finished handoff, with any key
	TaskID    string `json:"task_id,omitempty"`
	CreatedAt int64  `json:"created_at"`
	Purchase  string `json:"purchase,omitempty"` // the [Purchase.ID] that bought it
}

// Remember appends a record, in time that does not grow with the file. Only
// the record of a purchase is synced.
func (s *Store) Remember(record Pad) error {
	record.Version = version
	line, err := json.Marshal(record)
	if err != nil {
		return err
	}
	dir, err := s.folder()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, padsFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// A line feed goes first too, to end any line that a crash cut short.
	_, err = file.Write(fmt.Appendf(nil, "\n%s\n", line))
	if err == nil && record.Purchase != "" {
		err = errors.Join(file.Sync(), fsync.Folder(s.dir))
	}
	return errors.Join(err, file.Close())
}

// Pads returns every record, oldest first.
func (s *Store) Pads() ([]Pad, error) { return s.containing("") }

// Find returns the newest record of a pad, by its id or its purchase's, or nil.
func (s *Store) Find(id string) (*Pad, error) {
	pads, err := s.containing(id)
	for _, record := range slices.Backward(pads) {
		if record.PadID == id || record.Purchase == id {
			return &record, nil
		}
	}
	return nil, err
}

// containing decodes the lines that hold text, except any that a crash cut short.
func (s *Store) containing(text string) ([]Pad, error) {
	if s.dir == "" {
		return nil, nil
	}
	data, err := os.ReadFile(filepath.Join(s.dir, padsFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var pads []Pad
	for line := range bytes.Lines(data) {
		var record Pad
		if !bytes.Contains(line, []byte(text)) || json.Unmarshal(line, &record) != nil {
			continue
		}
		if record.Version != version {
			return nil, fmt.Errorf("%s has a record of version %d; upgrade Padlock", filepath.Join(s.dir, padsFile), record.Version)
		}
		pads = append(pads, record)
	}
	return pads, nil
}
