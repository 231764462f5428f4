package pad

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// An archive carries a whole pad: out of a daemon as an export, and into one
// as a deposit. It is a line of magic, a line of JSON, and for each block
//
//	<payload length> <hash> <created at> <content type>\n<payload>\n
const (
	ArchiveContentType = "application/vnd.padlock.archive"
	archiveMagic       = "padlock-archive/1\n"
	maxFrameLine       = len("65536 ") + hexHashLen + len(" -9223372036854775808 ") + MaxContentTypeBytes + 1
)

// ArchiveHeader is the JSON line of an export or of a deposit.
type ArchiveHeader interface {
	Manifest | DepositRequest
	blockCount() int
}

func (m Manifest) blockCount() int       { return m.BlockCount }
func (d DepositRequest) blockCount() int { return d.BlockCount }

// MaxArchiveBytes bounds the archive of a pad that holds padBytes of payload.
func MaxArchiveBytes(padBytes int64) int64 {
	return int64(len(archiveMagic)+MaxRequestBytes+MaxBlocks*(maxFrameLine+1)) + padBytes
}

// AppendArchiveHeader appends the two opening lines of an archive to dst.
func AppendArchiveHeader[H ArchiveHeader](dst []byte, header H) []byte {
	line, _ := json.Marshal(header) // both header types always encode
	return append(append(append(dst, archiveMagic...), line...), '\n')
}

// AppendArchiveBlock appends one block to dst. Its content type must have
// passed [CheckContentType].
func AppendArchiveBlock(dst []byte, block Block) []byte {
	return append(append(appendFrameLine(dst, frameOf(block, 0)), block.Payload...), '\n')
}

func appendFrameLine(dst []byte, frame Frame) []byte {
	dst = append(strconv.AppendInt(dst, int64(frame.Size), 10), ' ')
	dst = append(hex.AppendEncode(dst, frame.Hash[:]), ' ')
	dst = append(strconv.AppendInt(dst, frame.CreatedAt, 10), ' ')
	return append(append(dst, frame.ContentType...), '\n')
}

// EncodeArchive returns a whole archive.
func EncodeArchive[H ArchiveHeader](header H, blocks []Block) []byte {
	size := 512
	for _, block := range blocks {
		size += maxFrameLine - MaxContentTypeBytes + len(block.ContentType) + len(block.Payload)
	}
	archive := AppendArchiveHeader(make([]byte, 0, size), header)
	for _, block := range blocks {
		archive = AppendArchiveBlock(archive, block)
	}
	return archive
}

// ParseArchive splits a whole archive into its header and its blocks. Payloads share
// memory with data. It checks no hash: see [Verify].
func ParseArchive[H ArchiveHeader](data []byte) (H, []Block, error) {
	header, reader, err := OpenArchive[H](&memory{data})
	if err != nil {
		return header, nil, err
	}
	blocks := make([]Block, 0, reader.count)
	for {
		block, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return header, blocks, nil
		} else if err != nil {
			return header, nil, err
		}
		blocks = append(blocks, block)
	}
}

// ArchiveSource is the part of a [bufio.Reader] from which an archive is read. Its
// buffer must hold [ArchiveBufferBytes], or else the whole archive and one byte more.
type ArchiveSource interface {
	Peek(n int) ([]byte, error)
	Discard(n int) (int, error)
}

// ArchiveBufferBytes is the most that an [ArchiveReader] looks at in one step.
const ArchiveBufferBytes = maxFrameLine + MaxBlockBytes + 1

// memory is an [ArchiveSource] that copies nothing.
type memory struct{ rest []byte }

func (m *memory) Peek(n int) ([]byte, error) {
	if n > len(m.rest) {
		return m.rest, io.EOF
	}
	return m.rest[:n], nil
}

func (m *memory) Discard(n int) (int, error) {
	m.rest = m.rest[n:]
	return n, nil
}

// ArchiveReader reads an archive one block at a time. It checks no hash. If its
// source fails, the error wraps the source's own.
type ArchiveReader struct {
	source     ArchiveSource
	count, seq int
	offset     int64 // how many bytes have been passed
}

// OpenArchive reads an archive's two opening lines.
func OpenArchive[H ArchiveHeader](source ArchiveSource) (header H, reader *ArchiveReader, err error) {
	reader = &ArchiveReader{source: source}
	opening, err := reader.peek(len(archiveMagic) + len("\ufeff\r"))
	switch {
	case err != nil:
		return header, nil, err
	case bytes.HasPrefix(opening, []byte(archiveMagic)):
		reader.skip(len(archiveMagic))
	case bytes.Contains(opening, []byte(archiveMagic[:len(archiveMagic)-1])):
		return header, nil, errors.New("the archive was saved as text (a byte order mark or CRLF was added); " +
			"copy it byte for byte")
	default:
		return header, nil, fmt.Errorf("not a Padlock archive: it must start with %q", archiveMagic)
	}
	line, err := reader.line(MaxRequestBytes)
	if errors.Is(err, errNoLine) {
		return header, nil, errors.New("archive header is cut short or too long")
	} else if err != nil {
		return header, nil, err
	}
	if err := json.Unmarshal(line, &header); err != nil {
		return header, nil, fmt.Errorf("archive header: %w", err)
	}
	reader.count = header.blockCount()
	if reader.count < 0 || reader.count > MaxBlocks {
		return header, nil, fmt.Errorf("archive header: block_count must be from 0 to %d", MaxBlocks)
	}
	return header, reader, nil
}

// Next returns the next block, whose payload lies in the source's buffer until the next
// call. It returns [io.EOF] itself once it has given every block that the header names and
// has seen that nothing follows them.
func (r *ArchiveReader) Next() (Block, error) {
	if r.seq < r.count {
		block, err := r.block()
		if err != nil {
			return Block{}, fmt.Errorf("archive block %d of %d: %w", r.seq, r.count, err)
		}
		r.seq++
		return block, nil
	}
	rest, err := r.peek(1)
	if len(rest) > 0 {
		return Block{}, errors.New("bytes follow the archive's last block")
	}
	return Block{}, cmp.Or(err, io.EOF)
}

// peek returns up to n bytes. The end of the archive is no error.
func (r *ArchiveReader) peek(n int) ([]byte, error) {
	data, err := r.source.Peek(n)
	if errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) {
		return data, nil
	}
	return data, err
}

// skip passes over bytes that were peeked at, which cannot fail.
func (r *ArchiveReader) skip(n int) {
	_, _ = r.source.Discard(n)
	r.offset += int64(n)
}

var errNoLine = errors.New("its opening line is cut short or malformed")

func (r *ArchiveReader) line(limit int) ([]byte, error) {
	data, err := r.peek(limit)
	end := bytes.IndexByte(data, '\n')
	if err != nil || end < 0 {
		return nil, cmp.Or(err, errNoLine)
	}
	r.skip(end + 1)
	return data[:end], nil
}

func (r *ArchiveReader) block() (Block, error) {
	line, err := r.line(maxFrameLine)
	if err != nil {
		return Block{}, err
	}
	block, size, err := parseFrameLine(line)
	if err != nil {
		return Block{}, err
	}
	data, err := r.peek(size + 1)
	if err != nil || len(data) <= size || data[size] != '\n' {
		return Block{}, cmp.Or(err, errors.New("its payload is cut short or not of the stated length"))
	}
	r.skip(size + 1)
	block.Payload = data[:size:size]
	return block, nil
}

// parseFrameLine returns a block that lacks only its payload, and that payload's length.
func parseFrameLine(line []byte) (block Block, size int, err error) {
	fields := bytes.SplitN(line, []byte(" "), 4)
	if len(fields) != 4 {
		return block, 0, errNoLine
	}
	length, err := strconv.ParseUint(string(fields[0]), 10, 32)
	if err != nil || length > MaxBlockBytes {
		return block, 0, fmt.Errorf("its length must be a number up to %d", MaxBlockBytes)
	}
	if err := block.Hash.UnmarshalText(fields[1]); err != nil {
		return block, 0, err
	}
	if block.CreatedAt, err = strconv.ParseInt(string(fields[2]), 10, 64); err != nil {
		return block, 0, errors.New("its time must be whole Unix seconds")
	}
	block.ContentType = string(fields[3])
	return block, int(length), CheckContentType(block.ContentType)
}
