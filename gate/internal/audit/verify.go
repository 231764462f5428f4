package audit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/padlock-kit/padlock/gate/internal/ticket"
	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/pad"
)

// ErrBroken means that the log is not what the console wrote.
var ErrBroken = errors.New("the audit log has been altered")

// Record is an entry with its place on the chain.
type Record struct {
	Line int      `json:"line"`
	Hash pad.Hash `json:"hash"`
	Entry
}

// Summary describes a log that passed.
type Summary struct {
	ticket.Anchor
	// Anchored is how many of the entries the hub vouches for.
	Anchored int `json:"anchored"`
}

// Verify checks the log's chain, and that it passes through every anchor. It
// shows visit each entry up to the first fault. A missing file counts as empty.
func Verify(logPath, anchorsPath string, visit func(Record)) (Summary, error) {
	// The anchors come first, since a running gate adds to both files.
	anchors, furthest, err := readAnchors(anchorsPath)
	if err != nil {
		return Summary{}, err
	}
	var chain pad.Chain
	file, err := os.Open(logPath)
	if err == nil {
		defer file.Close()
		chain, _, err = read(file, anchors, visit)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Summary{}, err
	}
	if chain.Blocks < furthest {
		return Summary{}, fmt.Errorf("%w: it has %d entries, and the hub saw it reach %d",
			ErrBroken, chain.Blocks, furthest)
	}
	return Summary{ticket.Anchor{Entries: chain.Blocks, Head: chain.Head}, furthest}, nil
}

// read verifies the finished lines of r and returns their size.
func read(r io.Reader, anchors map[int][]pad.Hash, visit func(Record)) (chain pad.Chain, size int64, err error) {
	for reader := bufio.NewReader(r); ; {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return chain, size, nil
		} else if err != nil {
			return chain, size, err
		}
		record, err := parseLine(line, &chain)
		if err != nil {
			return chain, size, err
		}
		for _, head := range anchors[record.Line] {
			if head != record.Hash {
				return chain, size, fmt.Errorf("%w: at line %d it differs from what the hub saw",
					ErrBroken, record.Line)
			}
		}
		size += int64(len(line))
		visit(record)
	}
}

func parseLine(line []byte, chain *pad.Chain) (Record, error) {
	_, payload, _ := bytes.Cut(bytes.TrimSuffix(line, []byte(lineSuffix)), []byte(lineMiddle))
	record := Record{Hash: chain.Add(payload)}
	record.Line = chain.Blocks
	if !bytes.Equal(line, formatLine(record.Hash, payload)) || json.Unmarshal(payload, &record.Entry) != nil {
		return record, fmt.Errorf("%w: line %d does not give its hash", ErrBroken, record.Line)
	}
	if record.Version != version {
		return record, fmt.Errorf("line %d of the audit log has version %d; upgrade Padlock to read it",
			record.Line, record.Version)
	}
	return record, nil
}

type anchorLine struct {
	Version int `json:"version"`
	ticket.Anchor
}

// SaveAnchor adds an anchor to the hub's file. All are kept: with only the
// latest, a log that was cut and then grew again would pass.
func SaveAnchor(path string, anchor ticket.Anchor) error {
	return durable.Log[anchorLine]{Path: path}.Append(anchorLine{version, anchor})
}

// readAnchors skips a line that a crash tore, since the next anchor covers it.
func readAnchors(path string) (heads map[int][]pad.Hash, furthest int, err error) {
	anchors, err := durable.Log[anchorLine]{Path: path}.Records()
	heads = map[int][]pad.Hash{}
	for _, anchor := range anchors {
		heads[anchor.Entries] = append(heads[anchor.Entries], anchor.Head)
		furthest = max(furthest, anchor.Entries)
	}
	return heads, furthest, err
}
