package pads

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/mcp/internal/tool"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

const (
	// maxPageBytes bounds a page's JSON, and so its characters, to what hosts
	// show without cutting it.
	maxPageBytes = 39_000
	// maxInlineEnvelope leaves room for any one entry beside the envelope.
	maxInlineEnvelope = 8000
)

type receivedPage struct {
	Verdict        client.Verdict  `json:"verdict"`
	Status         task.Status     `json:"status,omitempty"` // of a result
	Signer         *padSigner      `json:"signer"`
	Encrypted      bool            `json:"encrypted"`
	Payloads       string          `json:"payloads"`
	Note           string          `json:"note"`
	PadID          string          `json:"pad_id"`
	HeadHash       pad.Hash        `json:"head_hash"`
	Sealed         bool            `json:"sealed"`
	LaterBlocks    int             `json:"later_blocks,omitempty"`
	Warning        string          `json:"warning,omitempty"`
	LeaseExpiresAt int64           `json:"lease_expires_at,omitempty"`
	TotalItems     int             `json:"total_items"`
	NextCursor     *string         `json:"next_cursor"`
	Saved          *savedSummary   `json:"saved,omitempty"`
	Envelope       json.RawMessage `json:"envelope,omitempty"`
	Items          []pageEntry     `json:"items"`
}

// pageEntry is an item, or the part of its text that fits the page.
type pageEntry struct {
	Kind       string  `json:"kind"` // "text", "file" or "envelope"
	Name       string  `json:"name"`
	Size       int64   `json:"size"`
	Executable bool    `json:"executable,omitempty"`
	Binary     bool    `json:"binary,omitempty"`
	Offset     int64   `json:"offset,omitempty"`
	Continues  bool    `json:"continues,omitempty"`
	Text       *string `json:"text,omitempty"`
}

// pagedHandoff is a checked handoff, ready to be cut into pages. Its content never changes.
type pagedHandoff struct {
	*handoff.Received
	link     pad.Link
	status   task.Status
	kept     atomic.Bool // It has been kept for later pages, so other calls may be reading it.
	warning  string
	envelope json.RawMessage // nil if it is the first entry instead
	entries  []pageEntry
	content  []handoff.Item // of each entry
}

func newPagedHandoff(link pad.Link, received *handoff.Received) *pagedHandoff {
	h := &pagedHandoff{Received: received, link: link, envelope: received.RawEnvelope}
	h.status, _ = task.StatusOf(received)
	if !canInline(received.RawEnvelope) {
		h.envelope = nil
		h.add(pageEntry{Kind: "envelope", Name: "envelope"}, handoff.Item{Data: received.RawEnvelope})
	}
	for i, name := range handoff.Names(received.Items) {
		item := received.Items[i]
		entry := pageEntry{Kind: "text", Name: name, Executable: item.Executable}
		if item.IsFile() {
			entry.Kind = "file"
		}
		h.add(entry, item)
	}
	return h
}

// canInline also keeps out what hosts' JSON parsers refuse, such as 1e999 or a
// lone surrogate.
func canInline(envelope []byte) bool {
	var parsed map[string]any
	return len(envelope) <= maxInlineEnvelope && jsontext.Value(envelope).IsValid() &&
		json.Unmarshal(envelope, &parsed) == nil
}

func (h *pagedHandoff) add(entry pageEntry, item handoff.Item) {
	entry.Size = item.Size()
	h.entries, h.content = append(h.entries, entry), append(h.content, item)
}

// read returns up to limit bytes of an entry, from the cursor on.
func (h *pagedHandoff) read(at pageCursor, limit int) ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(h.content[at.entry].Open(), at.offset, int64(limit)))
}

// pageCursor is where a page starts. The zero position is the first page.
type pageCursor struct {
	entry      int
	offset     int64
	filesSaved bool
}

func (c pageCursor) String() string { return fmt.Sprintf("%d:%d:%t", c.entry, c.offset, c.filesSaved) }

func (h *pagedHandoff) parseCursor(text string) (c pageCursor, err error) {
	_, err = fmt.Sscanf(text, "%d:%d:%t", &c.entry, &c.offset, &c.filesSaved)
	if err == nil && c.entry >= 0 && c.entry < len(h.entries) && c.offset >= 0 {
		if next, _ := h.read(c, 1); c.offset == 0 || len(next) == 1 && utf8.RuneStart(next[0]) {
			return c, nil
		}
	}
	return c, errors.New("the cursor is not one that this link gave; pass next_cursor as it is, " +
		"or leave it out to start again")
}

func (h *pagedHandoff) page(at pageCursor, saved *savedSummary) (receivedPage, error) {
	page := receivedPage{
		Verdict: h.Pad.Verdict(), Signer: signerOf(h.Signature), Encrypted: h.Encrypted, Payloads: "untrusted",
		Note: h.note(), Status: h.status, LaterBlocks: h.Pad.LaterBlocks(), Warning: h.warning,
		PadID: h.link.PadID, HeadHash: h.Pad.Head(), Sealed: h.Pad.Sealed(),
		LeaseExpiresAt: h.Pad.Access().LeaseExpiresAt,
		TotalItems:     len(h.Items), Saved: saved, Items: []pageEntry{},
	}
	if at.entry == 0 && at.offset == 0 {
		page.Envelope = h.envelope
	}
	for room := maxPageBytes - encodedSize(page); at.entry < len(h.entries); at.entry, at.offset = at.entry+1, 0 {
		entry := h.entries[at.entry]
		entry.Offset, entry.Binary = at.offset, !h.content[at.entry].IsReadable()
		room -= encodedSize(entry) + len(`,"continues":true,"text":"",`)
		if room < 0 {
			break
		}
		if !entry.Binary && (entry.Kind != "file" || !at.filesSaved) {
			// With one whole character more than can fit, FitText never meets half of one.
			rest, err := h.read(at, room+utf8.UTFMax)
			if err != nil {
				return receivedPage{}, err
			}
			taken, cost := tool.FitText(rest, room)
			entry.Text, entry.Continues = new(string(rest[:taken])), taken < len(rest)
			room, at.offset = room-cost, at.offset+int64(taken)
			if entry.Continues && taken == 0 {
				break
			}
		}
		page.Items = append(page.Items, entry)
		if entry.Continues {
			break
		}
	}
	if at.entry < len(h.entries) {
		page.NextCursor = new(at.String())
	}
	return page, nil
}

// note says what the verdict does not.
func (h *pagedHandoff) note() string {
	note := tool.UntrustedNote
	if h.status != "" && h.status != task.Completed {
		note = "The pad is intact, but the run that it reports did NOT pass: see status. " + note
	}
	if h.Pad.LaterBlocks() > 0 {
		note += " The pad has grown since this link was made; ask the writer for a new link to read more."
	}
	return note
}

func encodedSize[T receivedPage | pageEntry](value T) int {
	encoded, _ := tool.Encode(value) // both always encode
	return len(encoded)
}
