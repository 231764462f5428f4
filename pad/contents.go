package pad

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Frame is a block without its payload, and says where that payload lies.
type Frame struct {
	Hash        Hash
	ContentType string
	CreatedAt   int64
	Offset      int64 // in [Contents.Payloads]
	Size        int
}

// Contents is a chain whose payloads need not be in memory. It is how a large pad is passed around.
type Contents struct {
	Frames   []Frame
	Payloads io.ReaderAt
}

// ContentsOf copies blocks, with whatever hashes they state.
func ContentsOf(blocks []Block) Contents {
	frames, payloads := make([]Frame, len(blocks)), make([][]byte, len(blocks))
	var offset int64
	for seq, block := range blocks {
		frames[seq], payloads[seq] = frameOf(block, offset), block.Payload
		offset += int64(len(block.Payload))
	}
	return Contents{Frames: frames, Payloads: bytes.NewReader(slices.Concat(payloads...))}
}

func frameOf(block Block, offset int64) Frame {
	return Frame{
		Hash: block.Hash, ContentType: block.ContentType, CreatedAt: block.CreatedAt,
		Offset: offset, Size: len(block.Payload),
	}
}

// Chain sums up the frames. It recomputes no hash.
func (c Contents) Chain() Chain {
	chain := Chain{Blocks: len(c.Frames)}
	for _, frame := range c.Frames {
		chain.Head = frame.Hash
		chain.Bytes += int64(frame.Size)
	}
	return chain
}

// Slice returns the blocks from one sequence number up to, but not including, another.
func (c Contents) Slice(from, to int) Contents {
	return Contents{Frames: c.Frames[from:to:to], Payloads: c.Payloads}
}

// Block reads one block into memory.
func (c Contents) Block(seq int) (Block, error) {
	frame := c.Frames[seq]
	payload, err := c.appendPayload(nil, frame)
	if err != nil {
		return Block{}, err
	}
	return Block{Hash: frame.Hash, Payload: payload, ContentType: frame.ContentType, CreatedAt: frame.CreatedAt}, nil
}

// Blocks reads every block into memory.
func (c Contents) Blocks() (blocks []Block, err error) {
	blocks = make([]Block, len(c.Frames))
	for seq := range blocks {
		if blocks[seq], err = c.Block(seq); err != nil {
			return nil, err
		}
	}
	return blocks, nil
}

func (c Contents) appendPayload(dst []byte, frame Frame) ([]byte, error) {
	end := len(dst) + frame.Size
	dst = slices.Grow(dst, frame.Size)
	n, err := c.Payloads.ReadAt(dst[len(dst):end], frame.Offset)
	switch {
	case n == frame.Size:
		return dst[:end], nil
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("a payload is cut short: %w", io.ErrUnexpectedEOF)
	}
	return nil, err
}

// StreamArchive returns the archive of contents, and its length. The reader holds one
// block at a time, and gives no part of a block whose payload cannot be read.
func StreamArchive[H ArchiveHeader](header H, contents Contents) (archive io.Reader, size int64) {
	opening := AppendArchiveHeader(nil, header)
	size = int64(len(opening))
	var line []byte
	for _, frame := range contents.Frames {
		line = appendFrameLine(line[:0], frame)
		size += int64(len(line) + frame.Size + 1)
	}
	return &archiveStream{left: contents, pending: opening}, size
}

type archiveStream struct {
	left    Contents // the blocks that have not been read
	buffer  []byte
	pending []byte // the part of buffer that has not been given out
}

// fill makes sure that some bytes are pending.
func (s *archiveStream) fill() error {
	if len(s.pending) > 0 {
		return nil
	}
	if len(s.left.Frames) == 0 {
		return io.EOF
	}
	frame := s.left.Frames[0]
	framed, err := s.left.appendPayload(appendFrameLine(s.buffer[:0], frame), frame)
	if err != nil {
		return err
	}
	s.buffer = append(framed, '\n')
	s.pending, s.left.Frames = s.buffer, s.left.Frames[1:]
	return nil
}

func (s *archiveStream) Read(data []byte) (int, error) {
	err := s.fill()
	n := copy(data, s.pending)
	s.pending = s.pending[n:]
	return n, err
}
