package task

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/handoff"
)

// Destination says where received items are saved, and who chose the place.
type Destination struct {
	// Folder need not exist.
	Folder string
	// Within is set when a model chose Folder. Nothing is then written outside this root,
	// or outside the scope in force.
	Within *os.Root
	// Overwrite lets files that differ be replaced.
	Overwrite bool
	// HostFiles lets files be written that hosts obey or run: see [IsHostFile]. Without it,
	// such a file fails the whole save with [ErrHostFile], unless the same file is there already.
	HostFiles bool
	// Trusted names files that are never replaced: see [handoff.TrustedFiles].
	Trusted []string
}

// Saving is what [Save] did.
type Saving struct {
	Files []handoff.Saved // in the order of the items
	// OutOfScope says that new files were saved outside the scope in force.
	OutOfScope bool
}

// Save writes every item or none, and respects file locks.
func Save(ctx context.Context, items []handoff.Item, to Destination) (saving Saving, err error) {
	root, folder := to.Within, to.Folder
	if root == nil {
		if root, folder, err = openNearest(to.Folder); err != nil {
			return saving, fmt.Errorf("cannot save in %s: %w", to.Folder, err)
		}
		defer root.Close()
	}
	// A person who names a folder knows where it lies, so only the names below it are judged.
	chosen := root.Name()
	if to.Within == nil {
		chosen = filepath.Join(chosen, folder)
	}
	checkHostFile := func(location string) error {
		name, _ := filepath.Rel(chosen, location) // Both paths start with the root's name.
		if !to.HostFiles && IsHostFile(name) {
			return fmt.Errorf("%.200q is held back, because %w", filepath.ToSlash(name), ErrHostFile)
		}
		return nil
	}
	locks := filelock.NewBatch(root.Name())
	mayCreate := func(location string) error {
		if err := checkHostFile(location); err != nil {
			return err
		}
		err := locks.MayCreate(location)
		if to.Within == nil && errors.Is(err, filelock.ErrOutOfScope) {
			saving.OutOfScope = true // A folder that a person names may take new files whatever the scope.
			return nil
		}
		return err
	}
	mayReplace := func(location string) error {
		if slices.ContainsFunc(to.Trusted, func(trusted string) bool { return liesWithin(location, trusted) }) {
			return fmt.Errorf("%q is one of the reader's own key or state files; save into another folder", location)
		}
		if err := checkHostFile(location); err != nil {
			return err
		}
		return locks.MayWrite(location)
	}
	options := handoff.SaveOptions{Overwrite: to.Overwrite, MayCreate: mayCreate, MayReplace: mayReplace}
	saving.Files, err = handoff.Save(ctx, root, folder, items, options)
	return saving, err
}

// openNearest opens folder or, if it is yet to be made, the nearest one above
// it, so that a failed save leaves no new folder behind.
func openNearest(folder string) (root *os.Root, rest string, err error) {
	existing, err := filepath.Abs(folder)
	for rest = "."; err == nil; existing, rest = filepath.Dir(existing), filepath.Join(filepath.Base(existing), rest) {
		if root, err := os.OpenRoot(existing); !errors.Is(err, fs.ErrNotExist) || existing == filepath.Dir(existing) {
			return root, rest, err
		}
	}
	return nil, "", err
}

// liesWithin reports whether path, which need not exist, is target or lies under it.
func liesWithin(path, target string) bool {
	wanted, err := os.Stat(target)
	for ; err == nil; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, wanted) {
			return true
		}
		if path == filepath.Dir(path) {
			break
		}
	}
	return false
}
