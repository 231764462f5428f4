package handoff

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/padlock-kit/padlock/pad"
)

const (
	indexMagic  = "padlock-index/"
	indexHeader = indexMagic + "1 "
	indexRoom   = pad.MaxBlockBytes - len(indexHeader+"4096\n")
)

// indexBlocks lists the items, in as many blocks as that takes.
func indexBlocks(items []Item) []pad.Block {
	pages := [][]byte{nil}
	for _, item := range items {
		line := indexLine(item)
		if len(pages[len(pages)-1])+len(line) > indexRoom {
			pages = append(pages, nil)
		}
		pages[len(pages)-1] = append(pages[len(pages)-1], line...)
	}
	blocks := make([]pad.Block, len(pages))
	for i, page := range pages {
		blocks[i] = pad.Block{
			ContentType: typeText, Payload: fmt.Appendf(nil, "%s%d\n%s", indexHeader, len(pages), page),
		}
	}
	return blocks
}

func indexLine(item Item) string {
	size := strconv.Itoa(len(item.Data))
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
func readItems(blocks []pad.Block) (items []Item, indexed int, err error) {
	if len(blocks) == 0 || !startsWith(blocks[len(blocks)-1], indexMagic) {
		for _, block := range blocks {
			items = append(items, Item{Data: block.Payload})
		}
		return items, 0, nil
	}
	header, _, _ := bytes.Cut(blocks[len(blocks)-1].Payload, []byte("\n"))
	count, known := strings.CutPrefix(string(header), indexHeader)
	if !known {
		return nil, 0, errors.New("its index is of an unknown version; upgrade Padlock")
	}
	indexed, valid := parseCount(count, len(blocks))
	if !valid || indexed == 0 {
		return nil, 0, errors.New("its index gives an impossible number of blocks")
	}
	split := len(blocks) - indexed
	items, err = cutContent(joinPayloads(blocks[:split]), blocks[split:], string(header)+"\n")
	if err != nil {
		return nil, 0, err
	}
	return items, indexed, checkItems(items)
}

func cutContent(content []byte, index []pad.Block, header string) ([]Item, error) {
	var items []Item
	for _, block := range index {
		lines, found := strings.CutPrefix(string(block.Payload), header)
		if !found {
			return nil, errors.New("a block of its index lacks the opening line")
		}
		for line := range strings.Lines(lines) {
			item, size, valid := parseIndexLine(line, len(content))
			if !valid {
				return nil, fmt.Errorf("item %d of its index is malformed or runs past the content", len(items)+1)
			}
			if len(items) == MaxItems {
				return nil, fmt.Errorf("its index has more than %d items", MaxItems)
			}
			item.Data, content = content[:size:size], content[size:]
			items = append(items, item)
		}
	}
	if len(content) > 0 {
		return nil, fmt.Errorf("its index leaves %d bytes of content unaccounted for", len(content))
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

func startsWith(block pad.Block, prefix string) bool {
	return bytes.HasPrefix(block.Payload, []byte(prefix))
}

func joinPayloads(blocks []pad.Block) []byte {
	payloads := make([][]byte, len(blocks))
	for i, block := range blocks {
		payloads[i] = block.Payload
	}
	return slices.Concat(payloads...)
}
