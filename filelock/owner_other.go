//go:build !unix

package filelock

import (
	"io/fs"
	"os"
)

func copyOwner(*os.File, fs.FileInfo) {}
