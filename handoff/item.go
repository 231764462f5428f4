// Package handoff puts work into a pad and takes it out again: an envelope,
// files and texts, signed and encrypted on request.
//
// # Sending
//
// A [Brief] says what the task is, and a [Collector] gathers files without the ones that
// must stay behind. Together they make a [Draft]. A [Sender] signs and encrypts it as its
// [Protection] says, deposits it, and returns the link to pass on.
//
// # Receiving
//
// [Receive] follows a link, and returns content only if the chain, the signature and the
// reader's [Policy] all hold. A pad that fails a check gives a [RefusalError] or a
// [client.VerificationError]. [Save] writes the items to disk, all of them or none.
//
// # Large handoffs
//
// Memory does not grow with the size of the items. Large files are sent from where they lie,
// and a large pad is received into a private temporary file, which stays encrypted if the
// pad is. Read items through [Item.Open], and close each [Collector] and [Received].
//
// The bytes of a handoff are specified in docs/handoff-format.md. Every later release will read them.
package handoff

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/padlock-kit/padlock/internal/spool"
	"github.com/padlock-kit/padlock/pad"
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
	// Data holds the bytes of a small item. A collected or received item may keep them
	// elsewhere, so read one through [Item.Size], [Item.Open] and [Item.Bytes].
	Data []byte
	// ContentType labels the item's blocks for other tools. It lies outside
	// the hash, so a received item has none.
	ContentType string

	source *source // if set, it holds the bytes in place of Data
}

// source is the bytes of an item that are not in memory.
type source struct {
	*io.SectionReader
	kind func() textKind // remembers its answer, which may take a pass over every byte
}

// WithSource returns the item with the first size bytes of content, such as an open file,
// in place of its Data. Sending reads them more than once, and fails with a
// [*ChangedError] if they change meanwhile. The caller closes content afterwards.
func (i Item) WithSource(content io.ReaderAt, size int64) Item {
	from := &source{SectionReader: io.NewSectionReader(content, 0, size)}
	from.kind = sync.OnceValue(func() textKind { return scanText(from.SectionReader) })
	i.Data, i.source = nil, from
	return i
}

// IsFile reports whether the item has a path.
func (i Item) IsFile() bool { return i.Path != "" }

// Size returns the number of bytes in the item.
func (i Item) Size() int64 {
	if i.source != nil {
		return i.source.Size()
	}
	return int64(len(i.Data))
}

// Open returns a reader of the item's bytes, from the start.
func (i Item) Open() *io.SectionReader {
	if i.source != nil {
		return io.NewSectionReader(i.source, 0, i.Size())
	}
	return spool.Of(i.Data)
}

// Bytes returns the whole item in memory. It refuses an item of more than limit bytes.
func (i Item) Bytes(limit int64) ([]byte, error) {
	if i.Size() > limit {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", i.Size(), limit)
	}
	if i.source == nil {
		return i.Data, nil
	}
	data := make([]byte, i.Size())
	if _, err := io.ReadFull(i.Open(), data); err != nil {
		return nil, err
	}
	return data, nil
}

// IsUTF8 reports whether the item's bytes are valid UTF-8.
func (i Item) IsUTF8() bool { return i.kind() != notUTF8 }

// IsReadable reports whether the item is UTF-8 with no NUL byte, as a person's text is.
func (i Item) IsReadable() bool { return i.kind() == readable }

type textKind int

const (
	readable textKind = iota
	withNUL
	notUTF8
)

func (i Item) kind() textKind {
	if i.source != nil {
		return i.source.kind()
	}
	return kindOf(i.Data)
}

func kindOf(data []byte) textKind {
	switch {
	case !utf8.Valid(data):
		return notUTF8
	case bytes.IndexByte(data, 0) >= 0:
		return withNUL
	}
	return readable
}

// scanText takes content that cannot be read for binary. Whoever reads it next meets the error.
func scanText(content *io.SectionReader) textKind {
	kind := readable
	for piece, err := range pieces(content, true) {
		kind = max(kind, kindOf(piece))
		if err != nil || kind == notUTF8 {
			return notUTF8
		}
	}
	return kind
}

// pieces cuts content into pieces that each fit a block, between characters if it is text.
// A piece is valid until the next. The sequence ends after an error.
func pieces(content *io.SectionReader, isText bool) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		// One byte more than a block shows whether a cut would fall inside a character.
		buffer := make([]byte, min(content.Size(), pad.MaxBlockBytes+1))
		for offset := int64(0); offset < content.Size(); {
			data := buffer[:min(int64(len(buffer)), content.Size()-offset)]
			if n, err := content.ReadAt(data, offset); n < len(data) {
				yield(nil, err)
				return
			}
			end := min(len(data), pad.MaxBlockBytes)
			for isText && end < len(data) && end > len(data)-utf8.UTFMax && !utf8.RuneStart(data[end]) {
				end--
			}
			if !yield(data[:end], nil) {
				return
			}
			offset += int64(end)
		}
	}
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
		size += item.Size()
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
			folders++
			if folders > maxFolders {
				return fmt.Errorf("the files lie in more than %d folders", maxFolders)
			}
			isFolder[folder] = true
		}
	}
	return nil
}

// parent returns the folder of a clean path, or "" at the top.
func parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }
