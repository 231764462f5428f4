//go:build unix

package durable

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner does what the process is allowed to: only root may give a file away.
func copyOwner(file *os.File, from fs.FileInfo) {
	if stat, ok := from.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid))
	}
}
