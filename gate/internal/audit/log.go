// Package audit keeps the console's record of tickets, decisions and outcomes.
//
// Each line is {"hash":"…","entry":{…}}, and the hashes are those of a pad whose
// blocks are the entries' bytes. The hub keeps anchors, heads that the log has
// had, so that a log cut short or written again does not pass.
package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/pad"
)

const version = 1

// Event is the kind of an entry.
type Event string

// A request has exactly one Ended entry, which is its last.
const (
	Asked   Event = "ticket"
	Decided Event = "decision"
	Ended   Event = "outcome"
)

// Entry is one event. It holds only masked text, and never a result.
type Entry struct {
	Version  int                             `json:"version"`
	Time     time.Time                       `json:"time"`
	Event    Event                           `json:"event"`
	ID       string                          `json:"id"`
	Ticket   *ticket.Signed[ticket.Ticket]   `json:"ticket,omitempty"`
	Decision *ticket.Signed[ticket.Decision] `json:"decision,omitempty"`
	Outcome  *Outcome                        `json:"outcome,omitempty"`
}

// Outcome is how a request ended.
type Outcome struct {
	Status  agent.Status `json:"status"`
	Profile string       `json:"profile,omitempty"`
	Tool    agent.Op     `json:"tool,omitempty"`
	// Request is the start of a request that ended before it had a ticket.
	Request string `json:"request,omitempty"`
	Message string `json:"message,omitempty"`
	Rows    int    `json:"rows,omitempty"`
}

// Log appends entries. It is safe for concurrent use, by one process at a time.
type Log struct {
	mu     sync.Mutex
	file   *os.File
	chain  pad.Chain
	broken error // after a failed write, what follows could not be trusted
}

// Open verifies the log at path, shows each entry to visit, and returns the log
// ready to append. It drops a last line that a crash left unfinished: a plan
// runs only once its decision is on disk, so none ran because of that line.
func Open(path string, visit func(Record)) (*Log, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	chain, size, err := read(file, nil, visit)
	if err == nil {
		err = os.Truncate(path, size)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	_ = durable.SyncFolder(filepath.Dir(path)) // not every file system can
	return &Log{file: file, chain: chain}, nil
}

// Append returns once the entry is on disk, with the point that the log reached.
func (l *Log) Append(entry Entry) (ticket.Anchor, error) {
	entry.Version, entry.Time = version, time.Now().UTC()
	payload, err := json.Marshal(entry)
	if err != nil {
		return ticket.Anchor{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken == nil {
		_, l.broken = l.file.Write(formatLine(l.chain.Add(payload), payload))
	}
	// Nothing is done on a ticket alone, so it can wait for the next sync.
	if l.broken == nil && entry.Event != Asked {
		l.broken = l.file.Sync()
	}
	if l.broken != nil {
		return ticket.Anchor{},
			fmt.Errorf("the audit log cannot be written, so nothing runs until the console restarts: %w", l.broken)
	}
	return ticket.Anchor{Entries: l.chain.Blocks, Head: l.chain.Head}, nil
}

// Close closes the file.
func (l *Log) Close() error { return l.file.Close() }

const linePrefix, lineMiddle, lineSuffix = `{"hash":"`, `","entry":`, "}\n"

func formatLine(hash pad.Hash, payload []byte) []byte {
	return fmt.Appendf(nil, "%s%s%s%s%s", linePrefix, hash, lineMiddle, payload, lineSuffix)
}
