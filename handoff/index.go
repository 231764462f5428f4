package handoff

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/padlock-kit/padlock/internal/spool"
	"github.com/padlock-kit/padlock/pad"
)

const (
	indexMagic  = "padlock-index/"
	indexHeader = indexMagic + "1 "
	indexRoom   = pad.MaxBlockBytes - len(indexHeader+"4096\n")
)

// indexPages lists the items, in as many texts of one block as that takes.
func indexPages(items []Item) []Item {
	pages := [][]byte{nil}
	for _, item := range items {
		line := indexLine(item)
		if len(pages[len(pages)-1])+len(line) > indexRoom {
			pages = append(pages, nil)
		}
		pages[len(pages)-1] = append(pages[len(pages)-1], line...)
	}
	texts := make([]Item, len(pages))
	for i, page := range pages {
		texts[i].Data = fmt.Appendf(nil, "%s%d\n%s", indexHeader, len(pages), page)
	}
	return texts
}

func indexLine(item Item) string {
	size := strconv.FormatInt(item.Size(), 10)
	switch {
	case !item.IsFile():
		return "text " + size + "\n"
	case item.Executable:
		return "exec " + size + " " + item.Path + "\n"
	}
	return "file " + size + " " + item.Path + "\n"
}

// readItems cuts the blocks between the envelope and any signature into items.
// It also returns how many of those blocks are the index.
func readItems(body pad.Contents) (items []Item, indexed int, err error) {
	count := len(body.Frames)
	if count == 0 {
		return nil, 0, nil
	}
	last, err := body.Block(count - 1)
	if err != nil {
		return nil, 0, err
	}
	isPlain := !bytes.HasPrefix(last.Payload, []byte(indexMagic))
	header, _, _ := bytes.Cut(last.Payload, []byte("\n"))
	if !isPlain {
		if indexed, err = parseIndexHeader(string(header), count); err != nil {
			return nil, 0, err
		}
	}
	rest, err := newContent(body.Slice(0, count-indexed))
	if err != nil {
		return nil, 0, err
	}
	if isPlain {
		for _, frame := range body.Frames {
			items = append(items, rest.take(Item{}, frame.Size))
		}
		return items, 0, nil
	}
	if items, err = cutContent(rest, body.Slice(count-indexed, count), string(header)+"\n"); err != nil {
		return nil, 0, err
	}
	if err := checkItems(items); err != nil {
		return nil, 0, malformed("%v", err)
	}
	return items, indexed, nil
}

func parseIndexHeader(header string, available int) (blocks int, err error) {
	digits, known := strings.CutPrefix(header, indexHeader)
	if !known {
		return 0, malformed("its index is of an unknown version; upgrade Padlock")
	}
	blocks, valid := parseCount(digits, available)
	if !valid || blocks == 0 {
		return 0, malformed("its index gives an impossible number of blocks")
	}
	return blocks, nil
}

func malformed(format string, args ...any) error {
	return refuse(CauseMalformed, "the pad is not a sound handoff: "+format, args...)
}

// content is the payloads between the envelope and the index, joined, as items take them in turn.
type content struct {
	all    *io.SectionReader
	memory []byte // a copy of all, if that is small
	taken  int
}

func newContent(blocks pad.Contents) (*content, error) {
	c := &content{all: joinPayloads(blocks)}
	if c.all.Size() > spool.MemoryBytes {
		return c, nil
	}
	c.memory = make([]byte, c.all.Size())
	_, err := io.ReadFull(c.all, c.memory)
	return c, err
}

func (c *content) left() int { return int(c.all.Size()) - c.taken }

func (c *content) take(item Item, size int) Item {
	start := c.taken
	c.taken += size
	if c.memory == nil {
		return item.WithSource(io.NewSectionReader(c.all, int64(start), int64(size)), int64(size))
	}
	item.Data = c.memory[start:c.taken:c.taken]
	return item
}

func cutContent(rest *content, index pad.Contents, header string) ([]Item, error) {
	var items []Item
	for seq := range index.Frames {
		block, err := index.Block(seq)
		if err != nil {
			return nil, err
		}
		lines, found := strings.CutPrefix(string(block.Payload), header)
		if !found {
			return nil, malformed("a block of its index lacks the opening line")
		}
		for line := range strings.Lines(lines) {
			item, size, valid := parseIndexLine(line, rest.left())
			if !valid {
				return nil, malformed("item %d of its index is malformed or runs past the content", len(items)+1)
			}
			if len(items) == MaxItems {
				return nil, malformed("its index has more than %d items", MaxItems)
			}
			items = append(items, rest.take(item, size))
		}
	}
	if rest.left() > 0 {
		return nil, malformed("its index leaves %d bytes of content unaccounted for", rest.left())
	}
	return items, nil
}

func parseIndexLine(line string, available int) (item Item, size int, valid bool) {
	kind, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
	digits, path, named := strings.Cut(rest, " ")
	size, valid = parseCount(digits, available)
	wellFormed := kind == "text" && !named || (kind == "file" || kind == "exec") && path != ""
	return Item{Path: path, Executable: kind == "exec"}, size, valid && wellFormed && strings.HasSuffix(line, "\n")
}

// parseCount accepts the one spelling of a number from 0 to limit.
func parseCount(digits string, limit int) (int, bool) {
	n, err := strconv.Atoi(digits)
	return n, err == nil && n >= 0 && n <= limit && strconv.Itoa(n) == digits
}

// startsWith reports whether a block's payload can be read, and has the prefix.
func startsWith(chain pad.Contents, seq int, prefix string) bool {
	opening, err := openingOf(chain, seq, len(prefix))
	return err == nil && opening == prefix
}

// openingOf returns up to size bytes from the start of a block's payload.
func openingOf(chain pad.Contents, seq, size int) (string, error) {
	frame := chain.Frames[seq]
	opening := make([]byte, min(size, frame.Size))
	_, err := io.ReadFull(io.NewSectionReader(chain.Payloads, frame.Offset, int64(frame.Size)), opening)
	return string(opening), err
}

func joinPayloads(blocks pad.Contents) *io.SectionReader {
	payloads := make([]*io.SectionReader, len(blocks.Frames))
	for i, frame := range blocks.Frames {
		payloads[i] = io.NewSectionReader(blocks.Payloads, frame.Offset, int64(frame.Size))
	}
	return spool.Join(payloads...)
}
