package sqlite

import (
	"crypto/rand"
	"encoding/binary"
	"os"
)

// epochFile tells every process on a store that something was revoked or purged.
// It holds a random number, so two processes that change it at once need no
// lock. A daemon starts with nothing cached, so it need not survive a crash.
type epochFile struct{ file *os.File }

func openEpoch(path string) (epochFile, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return epochFile{}, err
	}
	// Writing now takes the space that a purge on a full disk will need.
	epoch := epochFile{file}
	return epoch, epoch.advance()
}

func (e epochFile) read() (int64, error) {
	var value [8]byte
	_, err := e.file.ReadAt(value[:], 0)
	return int64(binary.LittleEndian.Uint64(value[:])), err
}

func (e epochFile) advance() error {
	var value [8]byte
	rand.Read(value[:])
	_, err := e.file.WriteAt(value[:], 0)
	return err
}
