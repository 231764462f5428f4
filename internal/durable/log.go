package durable

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Log is a private file that holds one JSON record on each line, and only grows.
// Many processes may append to one log at once.
type Log[Record any] struct{ Path string }

// Append adds a record, in time that does not grow with the file. The record
// outlasts a crash of the process, but perhaps not a power cut.
func (l Log[Record]) Append(record Record) error { return l.append(record, false) }

// AppendSynced is [Log.Append] for a record that must outlast a power cut.
func (l Log[Record]) AppendSynced(record Record) error { return l.append(record, true) }

func (l Log[Record]) append(record Record, synced bool) error {
	line, err := json.Marshal(record)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(l.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The first line feed ends any line that a crash cut short.
	_, err = file.Write(fmt.Appendf(nil, "\n%s\n", line))
	if err == nil && synced {
		err = errors.Join(file.Sync(), SyncFolder(filepath.Dir(l.Path)))
	}
	return errors.Join(err, file.Close())
}

// Records returns every record, oldest first. A log that does not exist has none.
func (l Log[Record]) Records() ([]Record, error) { return l.Containing("") }

// Containing returns the records whose line holds text, and decodes no others.
// It skips a line that a crash cut short, since nothing was done on the strength of it.
func (l Log[Record]) Containing(text string) ([]Record, error) {
	data, err := os.ReadFile(l.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var records []Record
	wanted := []byte(text)
	for line := range bytes.Lines(data) {
		if !bytes.Contains(line, wanted) || !json.Valid(line) {
			continue
		}
		var record Record
		if err := json.Unmarshal(line, &record); err != nil {
			return nil, fmt.Errorf("%s has a record that this release cannot read (%w); upgrade Padlock", l.Path, err)
		}
		records = append(records, record)
	}
	return records, nil
}
