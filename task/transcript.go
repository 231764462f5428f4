package task

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/pad"
)

const (
	// maxTranscribedPad is the largest pad that is fetched only to show it in a thread.
	maxTranscribedPad = 32 << 20
	maxListedItems    = 100
)

// Entry is one verified message as a thread shows it. Its content is another party's data.
type Entry struct {
	// Seq counts from 0, which is the task itself.
	Seq        int             `json:"seq"`
	Kind       pad.MessageKind `json:"kind"`
	From       string          `json:"from"`
	SignedAt   time.Time       `json:"signed_at"`
	TotalBytes int64           `json:"total_bytes"`
	// Unopened says that the pad is too large to fetch for a thread, so that its items are not listed.
	Unopened  bool        `json:"unopened,omitempty"`
	ItemCount int         `json:"item_count"`
	Items     []EntryItem `json:"items"`
}

// EntryItem is one text or file of a message.
type EntryItem struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	// Text is set for a text in UTF-8, and for no file but a result's note and summary. Cut says
	// that it is only the start.
	Text *string `json:"text,omitempty"`
	Cut  bool    `json:"cut,omitempty"`
}

// Transcript fetches a thread's messages from index start on. It gives at most textBytes of each one's texts.
func (m *Mailbox) Transcript(ctx context.Context, thread *Thread, start int, textBytes int) ([]Entry, error) {
	entries := make([]Entry, len(thread.Messages)-start)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for i, message := range thread.Messages[start:] {
		entries[i] = Entry{
			Seq: start + i, Kind: message.Kind, From: message.From, SignedAt: message.SignedAt,
			TotalBytes: message.TotalBytes, Unopened: message.TotalBytes > maxTranscribedPad, Items: []EntryItem{},
		}
		if entries[i].Unopened {
			continue
		}
		group.Go(func() error {
			received, err := m.Open(ctx, message, nil)
			if err != nil {
				return err
			}
			defer received.Close()
			entries[i].ItemCount = len(received.Items)
			entries[i].Items, err = ListItems(received.Items, textBytes)
			return err
		})
	}
	return entries, group.Wait()
}

// ListItems describes the first hundred items, with at most textBytes of their texts in all.
func ListItems(items []handoff.Item, textBytes int) ([]EntryItem, error) {
	listed := make([]EntryItem, min(len(items), maxListedItems))
	for i, name := range handoff.Names(items)[:len(listed)] {
		listed[i] = EntryItem{Name: name, Size: items[i].Size()}
		if items[i].IsFile() && name != NoteFile && name != SummaryFile {
			continue
		}
		start := make([]byte, min(int64(textBytes), items[i].Size()))
		if n, err := items[i].Open().ReadAt(start, 0); n < len(start) {
			return nil, err
		}
		cut := int64(len(start)) < items[i].Size()
		for dropped := 0; cut && dropped < utf8.UTFMax-1 && !utf8.Valid(start); dropped++ {
			start = start[:len(start)-1] // The cut fell inside a character.
		}
		if utf8.Valid(start) {
			listed[i].Text, listed[i].Cut, textBytes = new(string(start)), cut, textBytes-len(start)
		}
	}
	return listed, nil
}

// Text joins the texts of a message, and names the files that came with any but a result.
func (e Entry) Text() string {
	var parts []string
	for _, item := range e.Items {
		if item.Text != nil {
			parts = append(parts, strings.TrimSpace(*item.Text))
		} else if !e.Kind.IsResult() {
			parts = append(parts, fmt.Sprintf("(The file %q came with this message.)", item.Name))
		}
	}
	return strings.Join(parts, "\n")
}
