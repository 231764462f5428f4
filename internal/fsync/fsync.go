// Package fsync makes the creation or renaming of a file durable.
package fsync

import (
	"errors"
	"os"
	"runtime"
)

// Folder syncs a folder's entries. It does nothing on Windows, which cannot.
func Folder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
