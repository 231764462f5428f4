//go:build linux || darwin

package sqlite

import "syscall"

// freeDisk returns the bytes that are free on the disk that holds path.
func freeDisk(path string) (bytes int64, known bool) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(path, &disk)
	return int64(disk.Bavail * uint64(disk.Bsize)), err == nil && disk.Blocks > 0
}
