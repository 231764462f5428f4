//go:build unix

package sqlite

import (
	"encoding/binary"
	"os"
	"runtime"
	"syscall"
)

// watchEpoch maps the file, since every read of a pad asks for the epoch.
func watchEpoch(file *os.File) (func() (int64, bool), error) {
	mapped, err := syscall.Mmap(int(file.Fd()), 0, epochBytes, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	// The mapping goes with the file's value, not its Close, which a read may race.
	runtime.AddCleanup(file, func(mapped []byte) { _ = syscall.Munmap(mapped) }, mapped)
	return func() (int64, bool) {
		defer runtime.KeepAlive(file)
		// A read that races a change may see a mix of both values, which only empties a cache.
		return int64(binary.NativeEndian.Uint64(mapped)), true
	}, nil
}
