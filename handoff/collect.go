package handoff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/padlock-kit/padlock/internal/spool"
	"github.com/padlock-kit/padlock/internal/state"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/pad"
)

// Collector gathers files to send. What is named is always taken. Inside a
// folder it leaves out links, special files, .git, whatever git ignores, private keys
// that git does not track, and names that no pad can hold. It lists them in Omitted.
//
// Large items stay on disk, so close the collector once they have been sent.
type Collector struct {
	// Limit bounds the bytes read. Zero means the most that any pad holds.
	Limit int64
	// Exclude holds globs to leave out. One with no slash matches at any depth.
	Exclude []string
	// Ignored also takes what git ignores.
	Ignored bool
	// Private names files and folders that are never sent, such as keys.
	Private []string

	Items   []Item
	Omitted []Omission

	size    int64
	sources map[string]fs.FileInfo // by path in the pad
	private []fs.FileInfo

	inMemory int          // bytes in the Data of Items
	copies   *spool.Spool // streams and small files, once memory is used up
	open     []*os.File   // large files
}

// Omission is something inside a folder that was not taken.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Add takes a file or folder from inside root, under its path from there. It
// reads nothing outside root, by a link or otherwise.
func (c *Collector) Add(ctx context.Context, root *os.Root, name string) error {
	local, err := pathInside(root, name)
	if err != nil {
		return err
	}
	return c.add(ctx, root, local, local)
}

// AddPath takes whatever a person names at a command line. A path inside the working
// directory keeps its relative path, and any other arrives under its last name, as with
// cp. A named pipe, such as a shell makes for <(git diff), arrives as a text.
func (c *Collector) AddPath(ctx context.Context, name string) error {
	info, err := os.Stat(name)
	if err != nil {
		return fmt.Errorf("cannot send %q: %w", name, errors.Unwrap(err))
	}
	if info.Mode()&fs.ModeNamedPipe != 0 {
		_, err := terminal.Interruptibly(ctx, func() (struct{}, error) { return struct{}{}, c.addPipe(name) })
		return err
	}
	as, err := arrivalPath(name)
	if err != nil {
		return err
	}
	return c.AddAs(ctx, name, as)
}

func (c *Collector) addPipe(name string) error {
	pipe, err := os.Open(name)
	if err != nil {
		return err
	}
	defer pipe.Close()
	return c.AddReader(Item{}, pipe)
}

func arrivalPath(name string) (string, error) {
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(here, name)
	}
	if relative, err := filepath.Rel(here, name); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative), nil
	}
	return filepath.Base(filepath.Clean(name)), nil
}

// AddAs takes any file or folder, following a link that names it, under the
// given slash-separated path.
func (c *Collector) AddAs(ctx context.Context, name, as string) error {
	resolved, err := filepath.Abs(name)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return err
	}
	folder, base := resolved, "."
	if info, err := os.Stat(resolved); err == nil && !info.IsDir() {
		folder, base = filepath.Split(resolved)
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	return c.add(ctx, root, base, as)
}

// pathInside returns name as a clean slash-separated path from root.
func pathInside(root *os.Root, name string) (string, error) {
	local := name
	if top, err := filepath.Abs(root.Name()); err == nil && filepath.IsAbs(name) {
		local, _ = filepath.Rel(top, name) // a failure gives "", which is not local
	}
	if !filepath.IsLocal(local) {
		return "", fmt.Errorf("%q is outside the working directory; name a path inside it", name)
	}
	return filepath.ToSlash(filepath.Clean(local)), nil
}

func (c *Collector) add(ctx context.Context, root *os.Root, name, as string) error {
	if err := c.prepare(); err != nil {
		return err
	}
	info, err := root.Stat(name)
	if err != nil {
		return err
	}
	location, err := filepath.Abs(filepath.Join(root.Name(), name))
	if err == nil {
		location, err = filepath.EvalSymlinks(location)
	}
	switch {
	case err != nil:
		return err
	case isReserved(as) || isReserved(filepath.ToSlash(location)):
		return fmt.Errorf("%s belongs to a repository's own records, which are never sent; send a copy, "+
			"a patch or a git bundle", as)
	case c.underPrivate(location) || state.Holds(location):
		return fmt.Errorf("%s holds private keys, so it is never sent", as)
	case info.Mode().IsRegular():
		return c.addFile(root, name, as, info)
	case !info.IsDir():
		return fmt.Errorf("%s is neither a file nor a folder", as)
	}
	folder, err := root.OpenRoot(name)
	if err != nil {
		return err
	}
	defer folder.Close()
	return c.addFolder(ctx, folder, location, as, nil)
}

func (c *Collector) prepare() error {
	if c.sources != nil {
		return nil
	}
	for _, pattern := range c.Exclude {
		if !doublestar.ValidatePattern(pattern) {
			return fmt.Errorf(`%q is not a valid glob; put \ before a literal [ or {`, pattern)
		}
	}
	c.sources = map[string]fs.FileInfo{}
	for _, name := range c.Private {
		if info, err := os.Stat(name); err == nil {
			c.private = append(c.private, info)
		}
	}
	return nil
}

// addFolder walks folder, which is at location on disk. view is nil until git has been asked.
func (c *Collector) addFolder(
	ctx context.Context, folder *os.Root, location, as string, view *gitView,
) error {
	entries, err := fs.ReadDir(folder.FS(), ".")
	if err != nil {
		return fmt.Errorf("%s: %w", as, err)
	}
	if view == nil || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".git" }) {
		view, err = askGit(ctx, location)
		if err != nil && !c.Ignored {
			return err
		}
		view = cmp.Or(view, new(gitView)) // With Ignored, git only says which keys are tracked.
	}
	for _, entry := range entries {
		if err := c.addEntry(ctx, folder, entry.Name(), location, as, view); err != nil {
			return err
		}
	}
	if len(entries) == 0 {
		c.Omitted = append(c.Omitted, Omission{as, "an empty folder"})
	}
	return nil
}

func (c *Collector) addEntry(
	ctx context.Context, folder *os.Root, name, location, as string, view *gitView,
) error {
	location, as = filepath.Join(location, name), path.Join(as, name)
	if err := ctx.Err(); err != nil || c.excludes(as) {
		return err
	}
	info, err := folder.Lstat(name)
	if err != nil {
		return fmt.Errorf("%s: %w", as, err)
	}
	if reason := c.omissionReason(info, location, as, view); reason != "" {
		c.Omitted = append(c.Omitted, Omission{as, reason})
		return nil
	}
	if !info.IsDir() {
		return c.addFile(folder, name, as, info)
	}
	child, err := folder.OpenRoot(name)
	if err != nil {
		return fmt.Errorf("%s: %w", as, err)
	}
	defer child.Close()
	return c.addFolder(ctx, child, location, as, view)
}

func (c *Collector) omissionReason(info fs.FileInfo, location, as string, view *gitView) string {
	switch {
	case isReserved(info.Name()):
		return "a repository's own records"
	case c.isPrivate(info) || state.Holds(location):
		return "holds private keys"
	case info.Mode()&fs.ModeSymlink != 0:
		return "a symbolic link; name it to send what it points to"
	case !info.IsDir() && !info.Mode().IsRegular():
		return "not a regular file"
	case !c.Ignored && view.ignores(location) && !isEmptyFolder(location):
		return "ignored by git"
	case !info.IsDir() && !view.tracks(location) && isPrivateKey(location, info.Size()):
		return "a private key; name it to send it"
	}
	if err := checkPath(as); err != nil {
		return "its path " + err.Error()
	}
	return ""
}

func isEmptyFolder(location string) bool {
	folder, err := os.Open(location)
	if err != nil {
		return false
	}
	defer folder.Close()
	_, err = folder.ReadDir(1)
	return errors.Is(err, io.EOF)
}

// privateKeyOpening matches a file that starts with a key of OpenSSH, PEM, PGP or age, after any comments.
var privateKeyOpening = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(
		`^\x{feff}?(\s*#.*\n)*\s*(-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----|AGE-SECRET-KEY-(PQ-)?1)`)
})

func isPrivateKey(location string, size int64) bool {
	const smallestKey, largestKey = 64, 16 << 10
	if size < smallestKey || size > largestKey {
		return false
	}
	data, err := os.ReadFile(location)
	return err == nil && privateKeyOpening().Match(data)
}

func (c *Collector) addFile(root *os.Root, name, as string, info fs.FileInfo) error {
	if earlier, taken := c.sources[as]; taken {
		if os.SameFile(earlier, info) {
			return nil
		}
		return fmt.Errorf("two different files would arrive as %s; send them from a folder that holds both", as)
	}
	c.sources[as] = info
	if len(c.Items) == MaxItems {
		return fmt.Errorf("there are more than %d files; send fewer, or an archive of them", MaxItems)
	}
	return c.takeFile(root, name, Item{Path: as, Executable: info.Mode()&0o100 != 0})
}

func (c *Collector) limit() int64 { return cmp.Or(c.Limit, pad.LargestMaxPadBytes) }

func (c *Collector) grow(bytes int64) error {
	c.size += bytes
	if c.size > c.limit() {
		return &TooLargeError{Size: c.size, Limit: c.limit()}
	}
	return nil
}

func (c *Collector) excludes(as string) bool {
	return slices.ContainsFunc(c.Exclude, func(pattern string) bool {
		pattern = path.Clean(pattern)
		return doublestar.MatchUnvalidated(pattern, as) || doublestar.MatchUnvalidated(pattern, path.Base(as))
	})
}

func (c *Collector) isPrivate(info fs.FileInfo) bool {
	return slices.ContainsFunc(c.private, func(private fs.FileInfo) bool { return os.SameFile(private, info) })
}

func (c *Collector) underPrivate(location string) bool {
	return len(c.private) > 0 && anyAncestor(location, func(ancestor string) bool {
		info, err := os.Stat(ancestor)
		return err == nil && c.isPrivate(info)
	})
}
