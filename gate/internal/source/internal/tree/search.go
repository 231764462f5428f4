package tree

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source"
)

const (
	maxPattern = 1 << 10
	maxContext = 20
	maxUnread  = 100
)

// place is where a search goes on. It names its file by a hash, since a path may
// hold something that is masked.
type place struct {
	file uint32
	line int
}

const placeFormat = "f%08x_%d"

func placeIn(name string, line int) place {
	sum := sha256.Sum256([]byte(name))
	return place{binary.BigEndian.Uint32(sum[:]), line}
}

// search is one file_search.
type search struct {
	*job
	pattern *mask.Pattern
	count   bool
	context int
	from    place // its line is 0 once it has been reached, or if there is none

	out     *source.Output
	matches int
	unread  []string
}

// errStopped ends a walk whose search has said where to go on.
var errStopped = errors.New("stopped")

func newSearch(j *job, request agent.Request) (*search, error) {
	if request.Pattern == "" || len(request.Pattern) > maxPattern {
		return nil, fmt.Errorf("pattern must be a regular expression of 1 to %d bytes", maxPattern)
	}
	pattern, err := mask.Compile(request.Pattern)
	if err != nil {
		return nil, fmt.Errorf("pattern is not valid RE2: %w", err)
	}
	if request.Context < 0 || request.Context > maxContext {
		return nil, fmt.Errorf("context must be from 0 to %d lines", maxContext)
	}
	s := &search{job: j, pattern: pattern, count: request.Count}
	if !s.count {
		s.context = min(request.Context, (j.limits.Rows-1)/2)
	}
	if request.From != "" {
		if _, err := fmt.Sscanf(request.From, placeFormat, &s.from.file, &s.from.line); err != nil || s.from.line < 1 {
			return nil, errors.New("from must be the next_from of an earlier search; leave it out to start again")
		}
	}
	return s, nil
}

func (s *search) run(ctx context.Context, out *source.Output) error {
	s.out = out
	switch {
	case s.count:
		out.Columns("path", "matches")
	case s.context > 0:
		out.Columns("path", "line", "text", "match")
	default:
		out.Columns("path", "line", "text")
	}
	err := s.visit(ctx, s.name, s.entry.Type)
	if s.count {
		out.Fact("matches", source.Int(int64(s.matches)))
	}
	if len(s.unread) > 0 {
		out.Fact("not_searched", source.Text(strings.Join(s.unread, ", ")))
	}
	switch {
	case errors.Is(err, errStopped):
		return nil
	case err == nil && s.from.line > 0:
		return errors.New("the file where that search stopped is not under this path; leave out from to start again")
	}
	return err
}

// visit searches a file, or all that is under a folder.
func (s *search) visit(ctx context.Context, name string, kind Type) error {
	if kind != Folder {
		return s.searchFile(ctx, name, kind)
	}
	for entry, err := range s.tree.List(ctx, name) {
		if err != nil {
			return fmt.Errorf("list %s: %w", name, err)
		}
		if entry.Type != File && entry.Type != Folder {
			continue
		}
		child := path.Join(name, entry.Name)
		if err := s.visit(ctx, child, entry.Type); errors.Is(err, errStopped) {
			return err
		} else if err != nil && len(s.unread) < maxUnread {
			s.unread = append(s.unread, child)
		}
	}
	return nil
}

func (s *search) searchFile(ctx context.Context, name string, kind Type) error {
	first := 1
	if s.from.line > 0 {
		if placeIn(name, s.from.line) != s.from {
			return nil
		}
		first, s.from = s.from.line, place{}
	}
	following := first // the first line that has not been searched
	t, err := s.open(ctx, name, kind, 0)
	if err == nil {
		defer t.Close()
		scan := s.show
		if s.count {
			scan = s.tally
		}
		var full bool
		following, full = scan(t, first)
		if full {
			return s.stopAt(name, following)
		}
		err = t.failure()
	}
	if err != nil && ctx.Err() != nil {
		s.out.Fact("timed_out_in", source.Text(name))
		return s.stopAt(name, following)
	}
	return err
}

func (s *search) stopAt(name string, line int) error {
	at := placeIn(name, line)
	s.out.Fact("next_from", source.Text(fmt.Sprintf(placeFormat, at.file, at.line)))
	s.out.Truncate()
	return errStopped
}

// tally counts a file's matches from line first on. It returns the first line
// that it has not counted, and whether the output is full.
func (s *search) tally(t *text, first int) (following int, full bool) {
	matches := 0
	for t.Next() {
		if t.Line().Number >= first && s.pattern.Matches(t.Line()) {
			matches++
		}
	}
	if matches > 0 && !s.out.Row(source.Text(t.name), source.Int(int64(matches))) {
		return first, true
	}
	s.matches += matches
	return max(t.Line().Number+1, first), false
}

// show is tally for a search that returns the lines themselves.
func (s *search) show(t *text, first int) (following int, full bool) {
	before, owed := recent{most: s.context}, 0
	for t.Next() {
		line := t.Line()
		switch {
		case line.Number >= first && s.pattern.Matches(line):
			if s.matches == s.limit || !s.showMatch(t.name, before.take(), line) {
				return line.Number, true
			}
			s.matches, owed = s.matches+1, s.context
		case owed > 0:
			if !s.row(t.name, line, false) {
				return line.Number, true
			}
			owed--
		default:
			before.add(line)
		}
	}
	return max(t.Line().Number+1, first), false
}

// showMatch leaves out context that would crowd out the match, so that every call makes progress.
func (s *search) showMatch(name string, before []mask.Line, match *mask.Line) bool {
	if len(before) > 0 {
		overhead := 2*len(name) + 64 // for the other cells of a row
		before = fitting(before, s.limits.Bytes-source.JSONSize(match.Masked())-2*overhead, overhead)
	}
	for i := range before {
		if !s.row(name, &before[i], false) {
			return false
		}
	}
	return s.row(name, match, true)
}

func (s *search) row(name string, line *mask.Line, match bool) bool {
	cells := []source.Cell{source.Text(name), source.Int(int64(line.Number)), source.MaskedLine(line)}
	if s.context > 0 {
		cells = append(cells, source.Bool(match))
	}
	return s.out.Row(cells...)
}
