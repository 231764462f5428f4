package task

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/handoff"
)

// hostSettings are the names at the top of a project from which MCP hosts take
// commands to run, this server's own settings among them.
var hostSettings = []string{".mcp.json", ".claude", ".codex", ".cursor", ".gemini", ".vscode"}

// Destination says where received items are saved, and who chose the place.
type Destination struct {
	// Folder need not exist.
	Folder string
	// Within is set when a model chose Folder. Nothing is then written outside this root,
	// outside the scope in force, or among an agent host's settings.
	Within *os.Root
	// Overwrite lets files that differ be replaced.
	Overwrite bool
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
	} else if err := checkTargets(root.Name(), folder, items); err != nil {
		return saving, err
	}
	locks := filelock.NewBatch(root.Name())
	mayCreate := func(location string) error {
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

func checkTargets(workdir, folder string, items []handoff.Item) error {
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(workdir, folder)
	}
	for _, name := range handoff.Names(items) {
		local, _ := filepath.Rel(workdir, filepath.Join(folder, name)) // Save refuses what is not local
		top, _, _ := strings.Cut(filepath.ToSlash(local), "/")
		if slices.Contains(hostSettings, strings.ToLower(top)) {
			return fmt.Errorf("nothing was written: %.200q would change the settings of an agent host; "+
				"save into a subfolder, for the user to review", local)
		}
	}
	return nil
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
