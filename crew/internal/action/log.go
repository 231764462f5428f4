package action

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/pad"
)

// Event says what a record of the log is about.
type Event string

// The events. An action is Started before anything is done, and then is Done or Failed.
const (
	Granted Event = "granted"
	Revoked Event = "revoked"
	Started Event = "started"
	Done    Event = "done"
	Denied  Event = "denied"
	Failed  Event = "failed"
)

// Record is one entry of the log.
type Record struct {
	Time  time.Time `json:"time"`
	Event Event     `json:"event"`
	Target
	Task string `json:"task,omitempty"`
	// Allowance is the id of the allowance that was granted, revoked or used. An action that
	// started without one had a person's yes.
	Allowance string    `json:"allowance,omitempty"`
	Expires   time.Time `json:"expires,omitzero"`
	// Detail describes an action when it starts or is denied, and its outcome when it ends.
	Detail string `json:"detail,omitempty"`
}

// History is the whole log, oldest record first.
type History struct {
	Records []Record `json:"records"`
	// Head is the hash of the last record, which depends on all the others.
	Head pad.Hash `json:"head"`
}

// link is a line of the log. Its hash covers the record's bytes as they are stored.
type link struct {
	Hash   pad.Hash        `json:"hash"`
	Record json.RawMessage `json:"record"`
}

// ErrBrokenLog means that a record was changed or removed. Nothing is done until a person has looked.
var ErrBrokenLog = errors.New("the log of allowances and actions has been altered")

// History reads the log and verifies its chain. With [ErrBrokenLog] it returns the records before the break.
func (h *Host) History() (History, error) {
	history := History{Records: []Record{}}
	links, err := h.log().Records()
	if err != nil {
		return history, err
	}
	for i, link := range links {
		var record Record
		if history.Head.Next(link.Record) != link.Hash || json.Unmarshal(link.Record, &record) != nil {
			return history, fmt.Errorf("%w at record %d; restore %s, or move it away to start with no allowances",
				ErrBrokenLog, i+1, h.log().Path)
		}
		history.Records, history.Head = append(history.Records, record), link.Hash
	}
	return history, nil
}

func (h *Host) log() durable.Log[link] {
	return durable.Log[link]{Path: filepath.Join(h.dir, "actions.jsonl")}
}

// update appends the record that decide returns. No other process writes between the reading and the
// writing, so the log never shows an action that started after its allowance was revoked.
func (h *Host) update(decide func(History) (Record, error)) error {
	return durable.Exclusively(h.log().Path+".lock", func() error {
		history, err := h.History()
		if err != nil {
			return err
		}
		record, err := decide(history)
		if err != nil {
			return err
		}
		record.Time = h.now().UTC().Truncate(time.Second)
		payload, err := json.Marshal(record)
		if err != nil {
			return err
		}
		return h.log().AppendSynced(link{Hash: history.Head.Next(payload), Record: payload})
	})
}

func (h *Host) record(record Record) error {
	return h.update(func(History) (Record, error) { return record, nil })
}
