package pad

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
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
	dst = append(strconv.AppendInt(dst, int64(len(block.Payload)), 10), ' ')
	dst = append(hex.AppendEncode(dst, block.Hash[:]), ' ')
	dst = append(strconv.AppendInt(dst, block.CreatedAt, 10), ' ')
	dst = append(append(dst, block.ContentType...), '\n')
	return append(append(dst, block.Payload...), '\n')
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

// ParseArchive splits an archive into its header and exactly the number of
// blocks that the header names. Payloads share memory with data. It checks no
// hash: see [Verify].
func ParseArchive[H ArchiveHeader](data []byte) (H, []Block, error) {
	var header H
	rest, found := bytes.CutPrefix(data, []byte(archiveMagic))
	if !found {
		if bytes.Contains(data[:min(len(data), 32)], []byte(archiveMagic[:len(archiveMagic)-1])) {
			return header, nil, errors.New("the archive was saved as text (a byte order mark or CRLF was added); " +
				"copy it byte for byte")
		}
		return header, nil, fmt.Errorf("not a Padlock archive: it must start with %q", archiveMagic)
	}
	line, rest, found := cutLine(rest, MaxRequestBytes)
	if !found {
		return header, nil, errors.New("archive header is cut short or too long")
	}
	if err := json.Unmarshal(line, &header); err != nil {
		return header, nil, fmt.Errorf("archive header: %w", err)
	}
	count := header.blockCount()
	if count < 0 || count > MaxBlocks {
		return header, nil, fmt.Errorf("archive header: block_count must be from 0 to %d", MaxBlocks)
	}
	blocks := make([]Block, count)
	for seq := range blocks {
		var err error
		if blocks[seq], rest, err = cutBlock(rest); err != nil {
			return header, nil, fmt.Errorf("archive block %d of %d: %w", seq, count, err)
		}
	}
	if len(rest) > 0 {
		return header, nil, fmt.Errorf("%d bytes follow the archive's last block", len(rest))
	}
	return header, blocks, nil
}

func cutLine(data []byte, limit int) (line, rest []byte, found bool) {
	end := bytes.IndexByte(data[:min(len(data), limit)], '\n')
	if end < 0 {
		return nil, nil, false
	}
	return data[:end], data[end+1:], true
}

func cutBlock(data []byte) (block Block, rest []byte, err error) {
	line, rest, found := cutLine(data, maxFrameLine)
	fields := bytes.SplitN(line, []byte(" "), 4)
	if !found || len(fields) != 4 {
		return block, nil, errors.New("its opening line is cut short or malformed")
	}
	size, err := strconv.ParseUint(string(fields[0]), 10, 32)
	if err != nil || size > MaxBlockBytes {
		return block, nil, fmt.Errorf("its length must be a number up to %d", MaxBlockBytes)
	}
	if err := block.Hash.UnmarshalText(fields[1]); err != nil {
		return block, nil, err
	}
	if block.CreatedAt, err = strconv.ParseInt(string(fields[2]), 10, 64); err != nil {
		return block, nil, errors.New("its time must be whole Unix seconds")
	}
	block.ContentType = string(fields[3])
	if err := CheckContentType(block.ContentType); err != nil {
		return block, nil, err
	}
	if uint64(len(rest)) <= size || rest[size] != '\n' {
		return block, nil, errors.New("its payload is cut short or not of the stated length")
	}
	block.Payload = rest[:size:size]
	return block, rest[size+1:], nil
}
