package tasks

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/mcp/internal/tool"
)

const (
	maxPageBytes = 20_000
	// maxImageBytes is what still fits in the 5 MB of base64 that model providers take.
	maxImageBytes = 3_750_000
	// searchedLineBytes is the length of the pieces in which a longer line is searched.
	searchedLineBytes = 1 << 20
	// matchBytes is how much is shown of a line that matches.
	matchBytes = 400
)

// selection says which part of a text to give.
type selection struct {
	Offset  int64  `json:"offset"`
	Length  int    `json:"length"`
	Tail    int    `json:"tail"`
	Pattern string `json:"pattern"`
}

type excerpt struct {
	Size   int64 `json:"size"`
	Offset int64 `json:"offset"`
	// NextOffset is where to go on, unless the end was reached.
	NextOffset int64  `json:"next_offset,omitempty"`
	Text       string `json:"text"`
}

func (s selection) of(ctx context.Context, content *io.SectionReader) (_ *excerpt, err error) {
	switch {
	case s.Offset < 0 || s.Length < 0 || s.Tail < 0 || s.Offset > content.Size():
		return nil, invalid("offset, length and tail cannot be negative, and the text has %d bytes", content.Size())
	case s.Tail > 0 && (s.Offset > 0 || s.Pattern != ""):
		return nil, invalid("tail goes with no offset and no pattern")
	}
	// The least room holds any one character, so that a page always moves on.
	room := min(max(cmp.Or(s.Length, maxPageBytes), len(`\u0000`)), maxPageBytes)
	e := &excerpt{Size: content.Size(), Offset: s.Offset}
	if s.Pattern != "" {
		return e, e.search(ctx, content, s.Pattern, room)
	}
	if s.Tail > 0 {
		if e.Offset, err = tailStart(content, s.Tail, room); err != nil {
			return nil, err
		}
	}
	// An offset inside a character moves on to the next one.
	for first := make([]byte, 1); e.Offset < e.Size; e.Offset++ {
		if n, _ := content.ReadAt(first, e.Offset); n == 0 || utf8.RuneStart(first[0]) {
			break
		}
	}
	e.Text, e.NextOffset, err = page(content, e.Offset, room)
	return e, err
}

// tailStart returns where the last lines begin, or a later place if they would not fit in room.
func tailStart(content *io.SectionReader, count, room int) (int64, error) {
	end, err := io.ReadAll(io.NewSectionReader(content, max(0, content.Size()-int64(room)), int64(room)))
	start := len(bytes.TrimSuffix(end, []byte("\n")))
	for ; count > 0 && start >= 0; count-- {
		start = bytes.LastIndexByte(end[:start], '\n')
	}
	end = end[start+1:]
	// Escapes take room too, so the start is dropped until the rest fits.
	for taken, _ := tool.FitText(end, room); taken < len(end); taken, _ = tool.FitText(end, room) {
		end = end[(len(end)-taken+1)/2:]
	}
	return content.Size() - int64(len(end)), err
}

// search gives the lines that match, each after the offset at which its shown part starts.
func (e *excerpt) search(ctx context.Context, content *io.SectionReader, pattern string, room int) error {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return invalid("the pattern cannot be used: %.200v", err)
	}
	var found strings.Builder
	reader := bufio.NewReaderSize(io.NewSectionReader(content, e.Offset, e.Size), searchedLineBytes)
	for at := e.Offset; at < e.Size && ctx.Err() == nil; {
		piece, err := reader.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) && (!errors.Is(err, io.EOF) || len(piece) == 0) {
			return err
		}
		line := bytes.TrimRight(piece, "\r\n")
		if match := wanted.FindIndex(line); match != nil {
			start := 0
			if match[1] > matchBytes {
				start = max(0, match[0]-matchBytes/4)
			}
			shown := strings.ToValidUTF8(string(line[start:min(len(line), start+2*matchBytes)]), "")
			shown = fmt.Sprintf("%d: %s\n", at+int64(start), clip(shown, matchBytes))
			_, cost := tool.FitText([]byte(shown), maxPageBytes)
			if cost > room && found.Len() > 0 {
				e.NextOffset = at
				break
			}
			room -= cost
			found.WriteString(shown)
		}
		at += int64(len(piece))
	}
	e.Text = found.String()
	return ctx.Err()
}

// imageOf judges an item by its bytes, since its sender chose its name.
func imageOf(item handoff.Item) (*tool.Image, error) {
	data, err := io.ReadAll(io.LimitReader(item.Open(), maxImageBytes))
	if err != nil {
		return nil, err
	}
	kind := http.DetectContentType(data)
	if item.Size() > maxImageBytes ||
		!slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return nil, invalid("the item (%s) is neither a text nor an image of at most %s; get it with save_to",
			phrase.Size(item.Size()), phrase.Size(maxImageBytes))
	}
	return &tool.Image{MIMEType: kind, Data: base64.StdEncoding.EncodeToString(data)}, nil
}
