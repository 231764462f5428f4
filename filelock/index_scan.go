package filelock

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	entriesStart = "\n  \"entries\": ["
	entryEnd     = "\n    }"
)

// scanIndex verifies a whole state file and builds its index, less the stamp.
// Holding thousands of records would take more than the hook's time, so it keeps
// one at a time. It declines damage and any layout but encode's, which leaves
// those to [Project.parseRead].
func (p *Project) scanIndex(state io.Reader) (idx index, ok bool) {
	pieces, end := bufio.NewScanner(state), []byte(entriesStart)
	pieces.Buffer(make([]byte, 64<<10), MaxFileBytes)
	pieces.Split(func(data []byte, atEOF bool) (int, []byte, error) { return splitAfter(end, data, atEOF) })
	if !pieces.Scan() || !bytes.HasSuffix(pieces.Bytes(), end) {
		return nil, false
	}
	head, err := p.parseRead([]byte(pieces.Text()+"]}"), nil)
	if err != nil || head.legacy {
		return nil, false
	}
	idx, end = buildIndex(head, nil), []byte(entryEnd)
	var s scanner
	var previous []byte
	for pieces.Scan() {
		// Nothing cut from this text may outlive the turn of the loop.
		s.rest = unsafe.String(unsafe.SliceData(pieces.Bytes()), len(pieces.Bytes()))
		if previous != nil && !s.take(",") {
			s.need("]")
			s.need("}")
			s.skipSpace()
			return idx, !s.failed && s.rest == "" && !pieces.Scan() && pieces.Err() == nil
		}
		r := s.record()
		if s.failed || s.rest != "" || r.FilePath <= string(previous) || r.validate() != nil || r.verify() != nil {
			return nil, false
		}
		idx, previous = idx.withLock(&r), append(previous[:0], r.FilePath...)
	}
	return nil, false
}

func splitAfter(end, data []byte, atEOF bool) (advance int, piece []byte, err error) {
	if i := bytes.Index(data, end); i >= 0 {
		return i + len(end), data[:i+len(end)], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// scanner reads the members that encode writes, in its order. It takes nothing
// more once it has failed.
type scanner struct {
	rest   string
	failed bool
	events []Event // the last record's history, which the next overwrites
}

func (s *scanner) record() (r Record) {
	s.need("{")
	r.FilePath, r.State, r.Context = s.member(`"filePath":`), State(s.member(`"state":`)), s.member(`"context":`)
	r.ID, r.ContentHash = s.member(`"id":`), s.member(`"contentHash":`)
	s.need(`"history":`)
	s.need("[")
	s.events = s.events[:0]
	for more := true; more; more = s.take(",") {
		s.events = append(s.events, s.event())
	}
	r.History = s.events
	s.need("]")
	s.need("}")
	return r
}

func (s *scanner) event() (e Event) {
	s.need("{")
	e.State, e.Timestamp, e.Action = State(s.member(`"state":`)), s.member(`"timestamp":`),
		Action(s.member(`"action":`))
	e.Actor, e.Reason, e.Context = s.member(`"actor":`), s.member(`"reason":`), s.member(`"context":`)
	e.ContentHash, e.Confidence = s.member(`"contentHash":`), s.member(`"confidence":`)
	e.Expires, e.Confirmed = s.member(`"expires":`), s.member(`"confirmed":`)
	s.need(`"hash":`)
	if e.Hash.UnmarshalText(append(make([]byte, 0, 64), s.text()...)) != nil {
		s.failed = true
	}
	s.need("}")
	return e
}

// member takes a string member and its comma, if that member comes next.
func (s *scanner) member(key string) string {
	if !s.take(key) {
		return ""
	}
	value := s.text()
	s.need(",")
	return value
}

func (s *scanner) text() string {
	s.skipSpace()
	rest, plain := s.rest, true
	if !s.take(`"`) {
		s.failed = true
		return ""
	}
	for i := 1; i < len(rest); i++ {
		switch c := rest[i]; {
		case c > '"' && c <= '~' && c != '\\':
		case c == '"' && plain:
			s.rest = rest[i+1:]
			return rest[1:i]
		case c == '"':
			unquoted, err := jsontext.AppendUnquote(nil, rest[:i+1])
			s.rest, s.failed = rest[i+1:], err != nil
			return string(unquoted)
		case c == '\\':
			plain = false
			i++
		case c < ' ' || c > '~':
			plain = false
		}
	}
	s.failed = true
	return ""
}

func (s *scanner) need(token string) { s.failed = !s.take(token) }

func (s *scanner) take(token string) bool {
	s.skipSpace()
	if s.failed || !strings.HasPrefix(s.rest, token) {
		return false
	}
	s.rest = s.rest[len(token):]
	return true
}

func (s *scanner) skipSpace() {
	rest := s.rest
	for rest != "" && (rest[0] == ' ' || rest[0] == '\n' || rest[0] == '\r') {
		rest = rest[1:]
	}
	s.rest = rest
}
