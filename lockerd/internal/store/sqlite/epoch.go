package sqlite

import (
	"crypto/rand"
	"errors"
	"os"
)

const epochBytes = 8

// epochFile tells every process on a store that something was revoked or purged.
// It holds a random number, so two processes that change it at once need no
// lock. A daemon starts with nothing cached, so it need not survive a crash.
// After the number comes the store's count of commits: see witness.go.
type epochFile struct {
	file *os.File
	read func() (epoch int64, known bool)
}

func openEpoch(path string) (epoch epochFile, err error) {
	if epoch.file, err = os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return epoch, err
	}
	// Writing now takes the space that a purge on a full disk will need.
	err = epoch.advance()
	if err == nil {
		epoch.read, err = watchEpoch(epoch.file)
	}
	if err != nil {
		err = errors.Join(err, epoch.file.Close())
	}
	return epoch, err
}

func (e epochFile) advance() error {
	var value [epochBytes]byte
	rand.Read(value[:])
	_, err := e.file.WriteAt(value[:], 0)
	return err
}
