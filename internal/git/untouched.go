package git

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"
	"sync"
)

const hashBufferBytes = 64 << 10

// dropUntouched drops the entries whose files have exactly their bytes and mode, which is nearly all
// of them. That leaves few for git, which hashes on one core and a tenth as fast.
func (r Repo) dropUntouched(ctx context.Context, entries []Entry) (doubtful []Entry) {
	// To git, a file is gone if one of its folders has become a symbolic link.
	folders := map[string]bool{".": true}
	var isFolder func(name string) bool
	isFolder = func(name string) bool {
		if _, known := folders[name]; !known {
			info, err := os.Lstat(r.locate(name))
			folders[name] = err == nil && info.IsDir() && isFolder(path.Dir(name))
		}
		return folders[name]
	}
	untouched, workers := make([]bool, len(entries)), runtime.GOMAXPROCS(0)
	for i, entry := range entries {
		untouched[i] = (entry.Mode == PlainFile || entry.Mode == ExecutableFile) && isFolder(path.Dir(entry.Path))
	}
	var hashing sync.WaitGroup
	for first := range workers {
		hashing.Go(func() {
			buffer := make([]byte, hashBufferBytes)
			for i := first; i < len(entries); i += workers {
				untouched[i] = untouched[i] && ctx.Err() == nil && r.holds(entries[i], buffer)
			}
		})
	}
	hashing.Wait()
	for i, entry := range entries {
		if !untouched[i] {
			doubtful = append(doubtful, entry)
		}
	}
	return doubtful
}

// holds reports whether an entry's path is a regular file with the entry's mode, and the bytes of its blob.
func (r Repo) holds(entry Entry, buffer []byte) bool {
	info, err := os.Lstat(r.locate(entry.Path))
	return err == nil && info.Mode().IsRegular() && (info.Mode()&0o100 != 0) == (entry.Mode == ExecutableFile) &&
		r.hasBytesOf(entry, buffer)
}

// hasBytesOf reports whether the regular file at an entry's path has exactly the bytes of its blob.
func (r Repo) hasBytesOf(entry Entry, buffer []byte) bool {
	file, err := os.Open(r.locate(entry.Path))
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false
	}
	blob := sha1.New()
	if len(entry.ID) == 2*sha256.Size {
		blob = sha256.New()
	}
	fmt.Fprintf(blob, "blob %d\x00", info.Size())
	_, err = io.CopyBuffer(blob, io.LimitReader(file, info.Size()), buffer)
	return err == nil && hex.EncodeToString(blob.Sum(nil)) == entry.ID
}
