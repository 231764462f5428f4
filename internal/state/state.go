// Package state keeps what a writer must not lose, in a private folder: the
// write key of each pad, and each paid request until it has been answered.
//
// Many processes may use one folder at once.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/internal/setting"
)

const (
	version  = 1
	padsFile = "pads.jsonl"
	// maxRecordBytes is more than any record takes, since a task's id fits a block.
	maxRecordBytes = 1 << 20
)

// Store is a state folder. It is created on the first write.
type Store struct{ dir string }

// Open returns the store in dir. If dir is empty, that is $XDG_STATE_HOME/padlock
// or else ~/.local/state/padlock. With no home either, it is empty and every write fails.
func Open(dir string) *Store {
	if dir != "" {
		return &Store{dir}
	}
	base, _ := setting.ExpandPath(os.Getenv("XDG_STATE_HOME")) // The XDG rules ignore a value that is unusable.
	if filepath.IsAbs(base) {
		return &Store{filepath.Join(base, "padlock")}
	}
	if home, err := os.UserHomeDir(); err == nil {
		return &Store{filepath.Join(home, ".local", "state", "padlock")}
	}
	return &Store{}
}

// Holds reports whether path is a state folder that has write keys, or the file of those keys.
// It knows one by its content, so it also finds a folder that no setting names any longer.
func Holds(path string) bool {
	if filepath.Base(path) != padsFile {
		path = filepath.Join(path, padsFile)
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var first Pad
	return json.NewDecoder(io.LimitReader(file, maxRecordBytes)).Decode(&first) == nil && first.WriteKey != ""
}

// Dir returns the folder.
func (s *Store) Dir() string { return s.dir }

// Folder makes a folder of the store, or with no parts the store itself.
func (s *Store) Folder(parts ...string) (string, error) {
	dir, err := filepath.Join(s.dir, filepath.Join(parts...)), errors.New("there is no home folder")
	if s.dir != "" {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("the state folder cannot be made (%w); set PADLOCK_STATE_DIR to one that you can write",
			err)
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
	if _, err := s.Folder(); err != nil {
		return err
	}
	if record.Purchase != "" {
		return s.pads().AppendSynced(record)
	}
	return s.pads().Append(record)
}

func (s *Store) pads() durable.Log[Pad] {
	return durable.Log[Pad]{Path: filepath.Join(s.dir, padsFile)}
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

// containing decodes the lines that hold text.
func (s *Store) containing(text string) ([]Pad, error) {
	if s.dir == "" {
		return nil, nil
	}
	pads, err := s.pads().Containing(text)
	for _, record := range pads {
		if record.Version != version {
			return nil, fmt.Errorf("%s has a record of version %d; upgrade Padlock", s.pads().Path, record.Version)
		}
	}
	return pads, err
}
