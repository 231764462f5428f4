package handoff

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/padlock-kit/padlock/pad"
)

// ErrExists means that saving would replace a file that differs.
var ErrExists = errors.New("already exists, and differs")

// SaveOptions adjust [Save].
type SaveOptions struct {
	Overwrite bool
	// MayCreate and MayReplace, if set, can veto each new file and each
	// overwrite. They get the file's path joined to the root's name.
	MayCreate, MayReplace func(location string) error
}

// Saved is one item on disk.
type Saved struct {
	Path   string     `json:"path"` // from the root, slash-separated
	Status SaveStatus `json:"status"`
}

// SaveStatus says what [Save] did with an item.
type SaveStatus string

// What [Save] can do with an item.
const (
	Created   SaveStatus = "created"
	Replaced  SaveStatus = "replaced"
	Unchanged SaveStatus = "unchanged" // the same file was there already
)

// Names returns the path under which each item is saved. Texts are named
// text-1.txt and so on, or .bin if they are not UTF-8.
func Names(items []Item) []string {
	taken := map[string]bool{}
	for _, item := range items {
		top, _, _ := strings.Cut(item.Path, "/")
		taken[strings.ToLower(top)] = true
	}
	names, texts := make([]string, len(items)), 0
	for i, item := range items {
		names[i] = item.Path
		if item.IsFile() {
			continue
		}
		extension := ".bin"
		if item.IsUTF8() {
			extension = ".txt"
		}
		for names[i] == "" || taken[names[i]] {
			texts++
			names[i] = fmt.Sprintf("text-%d%s", texts, extension)
		}
	}
	return names
}

// Save writes items into folder, which lies inside root and need not exist. It
// writes all of them or none, follows no link, and never shows half a file
// under its own name. The results are in the order of the items.
func Save(ctx context.Context, root *os.Root, folder string, items []Item, options SaveOptions) ([]Saved, error) {
	folder, err := pathInside(root, folder)
	if err == nil {
		err = checkItems(items)
	}
	if err != nil {
		return nil, err
	}
	plan := savePlan{root: root, options: options, folders: map[string]bool{"": true}}
	saved := make([]Saved, len(items))
	for i, name := range Names(items) {
		item := items[i]
		item.Path = path.Join(folder, name)
		if saved[i].Status, err = plan.add(item); err != nil {
			return nil, fmt.Errorf("nothing was written: %w", err)
		}
		saved[i].Path = item.Path
	}
	if err := plan.apply(ctx); err != nil {
		return nil, err
	}
	return saved, nil
}

// savePlan is every change to make, checked before the first is made.
type savePlan struct {
	root    *os.Root
	options SaveOptions
	// folders says of each folder seen so far whether it exists.
	folders    map[string]bool
	newFolders []string // parents first
	writes     []write
}

type write struct {
	Item
	replaces fs.FileInfo // nil for a new file
}

func (p *savePlan) add(item Item) (SaveStatus, error) {
	if isReserved(item.Path) {
		return "", fmt.Errorf("%q lies among a repository's own records, where a file could run code or lift a lock; "+
			"ask the writer to leave it out", item.Path)
	}
	if _, err := filepath.Localize(item.Path); err != nil {
		return "", fmt.Errorf("%q is not a valid file name on this system; ask the writer to rename it", item.Path)
	}
	existing, err := p.lookUp(item.Path)
	status, mayWrite := Created, p.options.MayCreate
	switch {
	case err != nil:
		return "", err
	case existing == nil:
	case !existing.Mode().IsRegular():
		return "", fmt.Errorf("%q is in the way, and is a folder, link or special file; "+
			"move it or choose another folder", item.Path)
	case p.holds(item, existing):
		return Unchanged, nil
	case !p.options.Overwrite:
		return "", fmt.Errorf("%q %w", item.Path, ErrExists)
	default:
		status, mayWrite = Replaced, p.options.MayReplace
	}
	if mayWrite != nil {
		if err := mayWrite(filepath.Join(p.root.Name(), item.Path)); err != nil {
			return "", err
		}
	}
	p.writes = append(p.writes, write{Item: item, replaces: existing})
	return status, nil
}

// lookUp returns what is at name, or nil, having checked that only real
// folders lead to it.
func (p *savePlan) lookUp(name string) (fs.FileInfo, error) {
	folder := parent(name)
	if _, seen := p.folders[folder]; !seen {
		info, err := p.lookUp(folder)
		if err != nil {
			return nil, err
		}
		if info != nil && !info.IsDir() {
			return nil, fmt.Errorf("%q is a file or a link where a folder is needed; move it or choose another folder",
				folder)
		}
		p.folders[folder] = info != nil
		if info == nil {
			p.newFolders = append(p.newFolders, folder)
		}
	}
	if !p.folders[folder] {
		return nil, nil
	}
	info, err := p.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return info, err
}

func (p *savePlan) holds(item Item, existing fs.FileInfo) bool {
	sameMode := runtime.GOOS == "windows" || item.Executable == (existing.Mode()&0o100 != 0)
	if existing.Size() != item.Size() || !sameMode {
		return false
	}
	file, err := p.root.Open(item.Path)
	if err != nil {
		return false
	}
	defer file.Close()
	stored := make([]byte, min(item.Size(), pad.MaxBlockBytes))
	for piece, err := range pieces(item.Open(), false) {
		if err == nil {
			_, err = io.ReadFull(file, stored[:len(piece)])
		}
		if err != nil || !bytes.Equal(piece, stored[:len(piece)]) {
			return false
		}
	}
	return true
}
