// Package handoff puts work into a pad and takes it out again: an envelope,
// files and texts, signed and encrypted on request.
//
// A [Sender] deposits a [Draft] and returns its link. [Receive] follows a link
// and returns content only if the chain, the signature and the reader's
// [Policy] all hold. docs/handoff-format.md specifies the bytes.
package handoff

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits of the format.
const (
	MaxItems     = 100_000
	maxFolders   = 100_000
	maxPathBytes = 4096
	maxPathParts = 128
	maxPartBytes = 255
)

// Item is a file or, if it has no path, a text.
type Item struct {
	Path       string // relative and slash-separated
	Executable bool
	Data       []byte
	// ContentType labels the item's blocks for other tools. It lies outside
	// the hash, so a received item has none.
	ContentType string
}

// IsFile reports whether the item has a path.
func (i Item) IsFile() bool { return i.Path != "" }

// Size returns the number of bytes in the item.
func (i Item) Size() int64 { return int64(len(i.Data)) }

// Open returns a reader of the item's bytes, from the start.
func (i Item) Open() *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(i.Data), 0, i.Size())
}

// Bytes returns the whole item in memory. It refuses an item of more than limit bytes.
func (i Item) Bytes(limit int64) ([]byte, error) {
	if i.Size() > limit {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", i.Size(), limit)
	}
	return i.Data, nil
}

// Draft is a handoff that is yet to be sent.
type Draft struct {
	Envelope []byte // block 0, sent as it is; see [Envelope.Encode]
	Items    []Item // a first item that fits a block is block 1
}

// Size is the number of bytes in the envelope and the items.
func (d Draft) Size() int64 {
	size := int64(len(d.Envelope))
	for _, item := range d.Items {
		size += int64(len(item.Data))
	}
	return size
}

func checkPath(path string) error {
	switch {
	case len(path) > maxPathBytes || strings.Count(path, "/") >= maxPathParts:
		return fmt.Errorf("is longer than %d bytes or %d parts", maxPathBytes, maxPathParts)
	case !utf8.ValidString(path):
		return errors.New("is not UTF-8")
	case strings.ContainsFunc(path, unicode.IsControl):
		return errors.New("holds a control character")
	}
	for part := range strings.SplitSeq(path, "/") {
		if part == "" || part == "." || part == ".." {
			return errors.New(`is absolute or has an empty, "." or ".." part`)
		}
		if len(part) > maxPartBytes {
			return fmt.Errorf("has a part longer than %d bytes", maxPartBytes)
		}
	}
	return nil
}

// checkItems holds a list to the rules that writer and reader share.
func checkItems(items []Item) error {
	if len(items) > MaxItems {
		return fmt.Errorf("there are %d items and the limit is %d", len(items), MaxItems)
	}
	isFolder := make(map[string]bool, len(items))
	folders := 0
	for _, item := range items {
		if !item.IsFile() {
			continue
		}
		if err := checkPath(item.Path); err != nil {
			return fmt.Errorf("the path %.200q %w", item.Path, err)
		}
		if _, taken := isFolder[item.Path]; taken {
			return fmt.Errorf("the path %.200q is used twice", item.Path)
		}
		isFolder[item.Path] = false
		for folder := parent(item.Path); folder != "" && !isFolder[folder]; folder = parent(folder) {
			if _, taken := isFolder[folder]; taken {
				return fmt.Errorf("the path %.200q is both a file and a folder", folder)
			}
			if folders++; folders > maxFolders {
				return fmt.Errorf("the files lie in more than %d folders", maxFolders)
			}
			isFolder[folder] = true
		}
	}
	return nil
}

// parent returns the folder of a clean path, or "" at the top.
func parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }
