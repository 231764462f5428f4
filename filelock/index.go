package filelock

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/padlock-kit/padlock/internal/durable"
)

const indexFile = localDir + "/index"

// index is a cache that spares the hook from parsing and verifying the whole
// state. Each line is a quoted key, a tab and JSON: a lock under its path, and
// the scope under the empty key. The last line is the stamp of the state file
// that it was built from, so an index that is stale or cut short is never used.
type index []byte

type indexedLock struct {
	State        State     `json:"s"`
	Context      string    `json:"c"`
	GrantedUntil time.Time `json:"g,omitzero"`
}

func stamp(size int64, checksum uint32) []byte {
	return fmt.Appendf(nil, "\nindex 1 of %d bytes with CRC %08x\n", size, checksum)
}

func stampOf(state []byte) []byte { return stamp(int64(len(state)), crc32.ChecksumIEEE(state)) }

// buildIndex cannot fail on values that came from JSON. If it did, the broken
// value would fail every lookup of that key.
func buildIndex(doc *document, stamp []byte) index {
	inForce, _ := json.Marshal(scopeInForce(doc.scopes))
	idx := index(append(appendKey(nil, ""), inForce...))
	for _, r := range doc.records {
		idx = idx.withLock(&r)
	}
	return append(idx, stamp...)
}

// withLock adds the record's [indexedLock], if it is locked.
func (idx index) withLock(r *Record) index {
	if r.State == Unlocked {
		return idx
	}
	if cap(idx)-len(idx) < 512 {
		idx = slices.Grow(idx, 3*len(idx)) // each step of a slower growth touches fresh memory
	}
	idx = append(append(appendKey(idx, r.FilePath), `{"s":"`...), r.State...)
	idx, _ = jsontext.AppendQuote(append(idx, `","c":`...), r.Context)
	if until := r.GrantedUntil(); !until.IsZero() {
		idx = fmt.Appendf(idx, `,"g":%q`, timestamp(until))
	}
	return append(idx, '}')
}

func appendKey(out []byte, key string) []byte {
	return append(strconv.AppendQuoteToASCII(append(out, '\n'), key), '\t')
}

// lookUp returns the zero value for a key that the index lacks.
func lookUp[T any](idx index, key string) (value T, err error) {
	_, rest, found := bytes.Cut(idx, appendKey(nil, key))
	if !found {
		return value, nil
	}
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	if err = json.Unmarshal(line, &value); err != nil {
		err = fmt.Errorf("%s is unreadable; delete it: %w", indexFile, err)
	}
	return value, err
}

// loadIndex returns the index of the state file as it is now.
func (p *Project) loadIndex() (index, error) {
	if cached, err := p.read(indexFile); err == nil {
		if current, err := p.streamState(func(io.Reader) {}); err == nil && bytes.HasSuffix(cached, current) {
			return cached, nil
		}
	}
	var scanned index
	var ok bool
	if current, err := p.streamState(func(state io.Reader) { scanned, ok = p.scanIndex(state) }); err == nil && ok {
		scanned = append(scanned, current...)
		p.saveIndex(scanned)
		return scanned, nil
	}
	state, err := p.read(StateFile)
	doc, err := p.parseRead(state, err)
	if err != nil {
		return nil, err
	}
	idx := buildIndex(doc, stampOf(state))
	if state != nil {
		p.saveIndex(idx)
	}
	return idx, nil
}

// streamState lets use read the state file, and returns the stamp of all of it.
// Streaming is several times faster than holding the file.
func (p *Project) streamState(use func(io.Reader)) ([]byte, error) {
	if _, err := p.stat(StateFile); err != nil {
		return nil, err
	}
	file, err := p.root.Open(StateFile)
	if err != nil {
		return nil, err
	}
	checksum := crc32.NewIEEE()
	use(io.TeeReader(file, checksum))
	_, err = io.Copy(checksum, file)
	size, seekErr := file.Seek(0, io.SeekCurrent)
	return stamp(size, checksum.Sum32()), errors.Join(err, seekErr, file.Close())
}

// saveIndex may fail, as in a read-only checkout: that only costs time.
func (p *Project) saveIndex(idx index) {
	if p.makeLocalDir() == nil {
		_ = durable.Replace(p.root, indexFile, idx, 0o666)
	}
}
