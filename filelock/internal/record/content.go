package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/uuid"

	"github.com/padlock-kit/padlock/filelock/internal/header"
	"github.com/padlock-kit/padlock/internal/scope"
)

// NewID returns the id for a new lock. It depends only on the name, so that two
// branches which lock one file give it the same header.
func NewID(name string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("padlock:"+name)).String()
}

// Plain returns content with CRLF as LF, unless it is binary.
func Plain(content []byte) []byte {
	if header.IsBinary(content) || !bytes.Contains(content, []byte("\r\n")) {
		return content
	}
	return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
}

// Digest returns the value of [Record.ContentHash] for content.
func Digest(content []byte) string {
	sum := sha256.Sum256(Plain(content))
	return hex.EncodeToString(sum[:])
}

// Body returns content without its header, whichever lock that header came from.
func (l *Lock) Body(content []byte) []byte {
	if l.oldHeader {
		return header.RemoveLine(content, l.ID)
	}
	if body := header.Remove(l.Name, content, l.ID); len(body) < len(content) {
		return body
	}
	return header.Remove(l.Name, content, header.ID(l.Name, content))
}

// Holds reports whether content is what was locked, apart from its header.
func (l *Lock) Holds(content []byte) bool {
	if Digest(content) == l.ContentHash {
		return true
	}
	body := l.Body(content)
	return Digest(body) == l.ContentHash || Digest(header.Add(l.Name, body, l.ID, string(l.State))) == l.ContentHash
}

// Covers reports whether the lock of a folder or a glob applies to a file.
func (l *Lock) Covers(name string) bool {
	if l.Kind == KindFolder {
		return l.Name == "./" || strings.HasPrefix(name, l.Name)
	}
	glob, err := scope.New([]string{l.Name})
	return err == nil && glob.Allows(name)
}

// Base returns the folder under which lies every file that a folder's or a glob's lock covers.
func (l *Lock) Base() string {
	if l.Kind == KindFolder {
		return path.Clean(l.Name)
	}
	base, _ := doublestar.SplitPattern(l.Name)
	return base
}

// Under returns the lock as it applies under the lock of a folder or a glob. A file's own
// lock stands, and so does an exception that was made for it.
func (l Lock) Under(folder Lock) Lock {
	inherits := l.State == Unlocked && l.Folder != folder.Name || l.Inherited()
	if inherits && Weaker(l.State, folder.State) {
		l.Standing = Standing{ID: l.ID, State: folder.State, Context: folder.Context, Folder: folder.Name}
		l.Legacy = false
	}
	return l
}

// Inherited reports whether the file is locked only by [Lock.Under], with no step of its own yet.
func (l Lock) Inherited() bool {
	return l.State != Unlocked && l.Folder != "" &&
		(len(l.tips) == 0 || len(l.tips) == 1 && l.tips[0].State == Unlocked)
}

// Awaited reports whether the lock is for a file that has yet to be added to a locked folder.
func (l *Lock) Awaited() bool { return l.Folder != "" && l.ContentHash == "" }
