package edit

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
)

// Find returns the lock that a user's path means: of a file, a folder or a glob. It
// prefers a lock under the very name given, so that a lock can still be reached after
// its file has been deleted, or replaced by a link or a folder.
func Find(folder checkout.Folder, locks *state.State, path string) (record.Lock, error) {
	if err := record.CheckText("the file's path", path, true); err != nil {
		return record.Lock{}, err
	}
	if name, inside := folder.Relative(filepath.Clean(folder.Absolute(path))); inside {
		for _, key := range [][2]string{{name, ""}, {name + "/", record.KindFolder}} {
			if l, err := locks.Get(key[0], key[1]); err != nil || l.State != record.Unlocked {
				return l, err
			}
		}
	}
	name, err := folder.Resolve(path)
	if errors.Is(err, checkout.ErrOutside) && slices.Contains(locks.Names(), path) {
		return locks.Get(path, "") // Locker-MCP locked it on another machine.
	}
	if err != nil {
		return record.Lock{}, err
	}
	info, err := os.Lstat(filepath.Join(folder.Dir, name))
	if err == nil && info.IsDir() {
		return locks.Get(name+"/", record.KindFolder)
	}
	if err != nil && strings.ContainsAny(name, "*?[{") {
		// A name with only brackets, such as app/[id].tsx, is more likely a new file in a locked folder.
		glob, err := locks.Get(name, record.KindGlob)
		own, _ := locks.InForce(name)
		if err != nil || len(glob.Steps) > 0 || own.State == record.Unlocked || strings.ContainsAny(name, "*?") {
			return glob, err
		}
	}
	return locks.InForce(name)
}
