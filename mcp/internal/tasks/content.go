package tasks

import (
	"context"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/mcp/internal/tool"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// The bounds that keep results short. Bytes are counted as JSON spells them.
const (
	firstPageBytes = 8000
	messageBytes   = 3000
	shownMessages  = 6
	shownItems     = 20
	shownLines     = 50
)

// item is a text or a file, with its first page if that is shown.
type item struct {
	Name string  `json:"name"`
	Size int64   `json:"size"`
	Text *string `json:"text,omitempty"`
	// NextOffset is where task_read goes on, if Text is not the whole item.
	NextOffset int64 `json:"next_offset,omitempty"`
}

// listing is the start of a message's content.
type listing struct {
	Items     []item `json:"items"`
	MoreItems int    `json:"more_items,omitempty"`
}

// preview lists the first items, with as much of their text as fits in room.
func preview(items []handoff.Item, room int) (listing, error) {
	shown := listing{Items: []item{}, MoreItems: max(len(items)-shownItems, 0)}
	for i, name := range handoff.Names(items)[:len(items)-shown.MoreItems] {
		entry := item{Name: tool.Clipped(name), Size: items[i].Size()}
		if room > 0 && items[i].IsReadable() {
			text, next, err := page(items[i].Open(), 0, room)
			if err != nil {
				return shown, err
			}
			encoded, _ := tool.Encode(text) // A string always encodes.
			room -= len(encoded)
			if text != "" {
				entry.Text, entry.NextOffset = &text, next
			}
		}
		shown.Items = append(shown.Items, entry)
	}
	return shown, nil
}

// page returns the text from offset on that fits in room, and the offset of the rest, which is zero if there is none.
func page(content *io.SectionReader, offset int64, room int) (text string, next int64, err error) {
	// With one whole character more than can fit, FitText never meets half of one.
	data, err := io.ReadAll(io.NewSectionReader(content, offset, int64(room+utf8.UTFMax)))
	taken, _ := tool.FitText(data, room)
	if taken < len(data) {
		next = offset + int64(taken)
	}
	return strings.ToValidUTF8(string(data[:taken]), "?"), next, err
}

// clip returns the start of a text that someone else wrote, and marks a cut.
func clip(text string, room int) string {
	if taken, _ := tool.FitText([]byte(text), room); taken < len(text) {
		return text[:taken] + "…"
	}
	return text
}

// ending returns the end of a command's output, and marks a cut.
func ending(text string) string {
	if len(text) <= messageBytes {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-messageBytes:], "")
}

// lines words the first values of a list, and ends with "…" if there are more.
func lines[T any](values []T, word func(T) string) (shown []string) {
	for _, value := range values[:min(len(values), shownLines)] {
		shown = append(shown, clip(word(value), 300))
	}
	if len(values) > shownLines {
		shown = append(shown, "…")
	}
	return shown
}

func omissions(omitted []handoff.Omission) []string {
	return lines(omitted, func(o handoff.Omission) string { return "left out " + o.Path + ": " + o.Reason })
}

// message is one message of a thread.
type message struct {
	Message int             `json:"message"`
	Kind    pad.MessageKind `json:"kind"`
	From    string          `json:"from"`
	listing
}

// latest returns the newest messages that follow the task. Their numbers show if earlier ones are left out.
func latest(ctx context.Context, mailbox *task.Mailbox, thread *task.Thread) ([]message, error) {
	entries, err := mailbox.Transcript(ctx, thread, max(1, len(thread.Messages)-shownMessages), messageBytes)
	messages := make([]message, len(entries))
	for i, entry := range entries {
		shown := listing{Items: []item{}, MoreItems: max(entry.ItemCount-shownItems, 0)}
		for _, listed := range entry.Items[:min(len(entry.Items), shownItems)] {
			shown.Items = append(shown.Items, itemOf(listed))
		}
		messages[i] = message{Message: entry.Seq, Kind: entry.Kind, From: entry.From, listing: shown}
	}
	return messages, err
}

func itemOf(listed task.EntryItem) item {
	entry := item{Name: tool.Clipped(listed.Name), Size: listed.Size}
	if listed.Text == nil {
		return entry
	}
	taken, _ := tool.FitText([]byte(*listed.Text), messageBytes)
	entry.Text = new((*listed.Text)[:taken])
	if int64(taken) < listed.Size {
		entry.NextOffset = int64(taken)
	}
	return entry
}
