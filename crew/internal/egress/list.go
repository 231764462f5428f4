// Package egress decides which hosts agents may reach, and carries their connections there. Nothing is reachable
// until a person lists it.
package egress

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/padlock-kit/padlock/internal/durable"
)

// List is the hosts that agents may reach, and the record of what they were refused. Many processes may use one
// list at once.
type List struct {
	dir string

	mu     sync.Mutex // guards the latest reading of the file, which open connections share
	readAt time.Time
	latest []Entry
}

// Open returns the list in the crew's folder. A list that was never written is empty.
func Open(dir string) *List { return &List{dir: dir} }

// Path returns the list's file, which holds one entry on each line and which people may edit.
func (l *List) Path() string { return filepath.Join(l.dir, "egress.txt") }

// line is a line of the file as it was written. The entry of a comment or a blank line is zero.
type line struct {
	text  string
	entry Entry
}

func (l *List) read() ([]line, error) {
	content, err := os.ReadFile(l.Path())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	content, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.Path(), err)
	}
	var lines []line
	for text := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content))) {
		next := line{text: strings.TrimSuffix(text, "\n")}
		host, _, _ := strings.Cut(next.text, "#")
		if strings.TrimSpace(host) != "" {
			next.entry, err = ParseEntry(host)
			if err != nil {
				return nil, fmt.Errorf("%s, line %d: %w", l.Path(), len(lines)+1, err)
			}
		}
		lines = append(lines, next)
	}
	return lines, nil
}

// Entries returns the list in the file's order. While the file has a faulty line, agents reach nothing.
func (l *List) Entries() ([]Entry, error) {
	lines, err := l.read()
	entries := []Entry{}
	seen := map[Entry]bool{{}: true}
	for _, line := range lines {
		if !seen[line.entry] {
			seen[line.entry] = true
			entries = append(entries, line.entry)
		}
	}
	return entries, err
}

// entriesSince returns the list as it stood at some time after since. A list that cannot be read is empty.
func (l *List) entriesSince(since time.Time) []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.readAt.Before(since) {
		l.readAt = time.Now()
		l.latest, _ = l.Entries()
	}
	return l.latest
}

// Allow adds hosts, in any form that [ParseEntry] reads. If one is faulty, none is added.
func (l *List) Allow(hosts ...string) error {
	return l.edit(hosts, func(lines []line, entries []Entry) ([]line, error) {
		for _, entry := range entries {
			if !slices.ContainsFunc(lines, func(old line) bool { return old.entry == entry }) {
				lines = append(lines, line{entry.String(), entry})
			}
		}
		return lines, nil
	})
}

// Deny removes hosts, which also ends the open connections to them. A host with no port is removed on every port.
// If a wider entry would keep a host open, Deny fails and changes nothing.
func (l *List) Deny(hosts ...string) error {
	return l.edit(hosts, func(lines []line, entries []Entry) ([]line, error) {
		for _, entry := range entries {
			lines = slices.DeleteFunc(lines, func(old line) bool {
				return entry.covers(old.entry) || entry.covers(Entry{Host: old.entry.Host})
			})
		}
		for _, entry := range entries {
			for _, kept := range lines {
				if kept.entry.covers(entry) ||
					entry.Port == 0 && kept.entry.covers(Entry{entry.Host, kept.entry.Port}) {
					return nil, fmt.Errorf("the entry %s would keep %s open, so nothing was changed; "+
						"deny that entry, then allow the hosts that you still want", kept.entry, entry)
				}
			}
		}
		return lines, nil
	})
}

func (l *List) edit(hosts []string, change func([]line, []Entry) ([]line, error)) error {
	var entries []Entry
	for _, host := range hosts {
		entry, err := ParseEntry(host)
		if err != nil {
			return err
		}
		entries = append(entries, entry)
	}
	return l.locked(func() error {
		lines, err := l.read()
		if err != nil {
			return err
		}
		lines, err = change(lines, entries)
		if err != nil {
			return err
		}
		var content []byte
		for _, line := range lines {
			content = append(content, line.text+"\n"...)
		}
		return durable.WriteFile(l.Path(), content)
	})
}

// locked runs change while no other process or goroutine changes the list's files.
func (l *List) locked(change func() error) error {
	return durable.Exclusively(filepath.Join(l.dir, "egress.lock"), change)
}
