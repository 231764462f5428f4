package code

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"

	"github.com/padlock-kit/padlock/internal/phrase"
)

// Limits on code that arrives. Git has none of its own on what a small pack unpacks to.
const (
	MaxUnpackedBytes = 2 << 30
	MaxObjectBytes   = 512 << 20
	MaxObjects       = 1_000_000
	// MaxEntries bounds the files and folders that a commit has beyond its base.
	MaxEntries = 500_000
	MaxCommits = 10_000
	maxDepth   = 128
	// maxBundleHeader bounds a bundle's list of refs and prerequisites.
	maxBundleHeader = 1 << 20
)

// ErrBadCode means that a pack or a bundle is damaged, is over a limit, or failed git's checks.
var ErrBadCode = errors.New("the code was refused")

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBadCode, fmt.Sprintf(format, args...))
}

// packIn returns the pack that follows a bundle's header. The refs that the header names are ignored.
func packIn(bundle *io.SectionReader) (*io.SectionReader, error) {
	start := make([]byte, min(bundle.Size(), maxBundleHeader))
	if n, err := bundle.ReadAt(start, 0); n < len(start) {
		return nil, err
	}
	header, _, found := bytes.Cut(start, []byte("\n\n"))
	if !found || !bytes.HasPrefix(header, []byte("# v2 git bundle\n")) &&
		!bytes.HasPrefix(header, []byte("# v3 git bundle\n")) {
		return nil, refuse("it is not a git bundle")
	}
	offset := int64(len(header) + len("\n\n"))
	return io.NewSectionReader(bundle, offset, bundle.Size()-offset), nil
}

// The kinds of packed object that are deltas, as gitformat-pack(5) numbers them.
const (
	deltaByOffset = 6
	deltaByID     = 7
)

// forwardBytes is how much of a pack is checked before git is given it.
const forwardBytes = 64 << 10

// scanner adds up what the objects of a pack unpack to.
type scanner struct {
	in       *bufio.Reader
	inflater io.ReadCloser
	data     *bufio.Reader
	idBytes  int
	unpacked uint64
}

// forward copies a pack to out, and each part only once it is known to be within the limits.
// idBytes is the length of the repository's object ids.
func forward(out io.Writer, pack *io.SectionReader, idBytes int) error {
	source := io.NewSectionReader(pack, 0, pack.Size())
	s := scanner{in: bufio.NewReaderSize(source, forwardBytes), data: bufio.NewReader(nil), idBytes: idBytes}
	var header struct {
		Magic            [4]byte
		Version, Objects uint32
	}
	if binary.Read(s.in, binary.BigEndian, &header) != nil || string(header.Magic[:]) != "PACK" {
		return refuse("it is not a git pack")
	}
	if header.Objects > MaxObjects {
		return refuse("it has %d objects, and the limit is %d", header.Objects, MaxObjects)
	}
	var sent int64
	checked := func() int64 {
		read, _ := source.Seek(0, io.SeekCurrent) // A section always knows its place.
		return read - int64(s.in.Buffered())
	}
	for range header.Objects {
		if err := s.object(); errors.Is(err, ErrBadCode) {
			return err
		} else if err != nil {
			return refuse("it is damaged or cut short (%v)", err)
		}
		if end := checked(); end-sent >= forwardBytes {
			if _, err := io.Copy(out, io.NewSectionReader(pack, sent, end-sent)); err != nil {
				return err
			}
			sent = end
		}
	}
	if pack.Size()-checked() != int64(idBytes) {
		return refuse("it does not end with its checksum")
	}
	_, err := io.Copy(out, io.NewSectionReader(pack, sent, pack.Size()-sent))
	return err
}

func (s *scanner) object() error {
	kind, size, err := s.objectHeader()
	if err == nil {
		err = s.count(size)
	}
	if err == nil && s.inflater == nil {
		s.inflater, err = zlib.NewReader(s.in)
	} else if err == nil {
		err = s.inflater.(zlib.Resetter).Reset(s.in, nil)
	}
	if err != nil {
		return err
	}
	content := &io.LimitedReader{R: s.inflater, N: int64(size) + 1}
	s.data.Reset(content)
	if kind == deltaByOffset || kind == deltaByID {
		// A delta starts with the size of its base, and then that of its result.
		_, baseErr := binary.ReadUvarint(s.data)
		result, resultErr := binary.ReadUvarint(s.data)
		if err := errors.Join(baseErr, resultErr, s.count(result)); err != nil {
			return err
		}
	}
	if _, err := s.data.WriteTo(io.Discard); err != nil {
		return err
	}
	if content.N != 1 {
		return errors.New("an object is not of its stated size")
	}
	return nil
}

// objectHeader reads up to an object's compressed data.
func (s *scanner) objectHeader() (kind byte, size uint64, err error) {
	first, err := s.in.ReadByte()
	kind, size = first>>4&7, uint64(first&15)
	if err == nil && first&0x80 != 0 {
		var high uint64
		high, err = binary.ReadUvarint(s.in)
		size |= min(high, MaxUnpackedBytes) << 4
	}
	if err == nil && kind == deltaByOffset {
		_, err = binary.ReadUvarint(s.in) // An offset has another encoding, which ends in the same way.
	} else if err == nil && kind == deltaByID {
		_, err = s.in.Discard(s.idBytes)
	}
	return kind, size, err
}

func (s *scanner) count(size uint64) error {
	if size > MaxObjectBytes {
		return refuse("it holds an object of more than %s", phrase.Size(MaxObjectBytes))
	}
	s.unpacked += size
	if s.unpacked > MaxUnpackedBytes {
		return refuse("it unpacks to more than %s", phrase.Size(MaxUnpackedBytes))
	}
	return nil
}
