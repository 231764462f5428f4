package code

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"math"
	"strconv"

	"github.com/padlock-kit/padlock/internal/git"
)

// checkTrees refuses a tree that expands to too many entries, beyond those of the commit base if
// there is one. Ten small trees that each name the next ten times expand to ten billion, so each tree
// is read once, and its count is remembered.
func checkTrees(ctx context.Context, repo git.Repo, roots []string, base string) error {
	objects := repo.Objects(ctx)
	defer objects.Close()
	counter := treeCounter{known: map[string]treeSize{}, read: func(kind, id string) ([]byte, error) {
		content, err := objects.Read(kind, id, math.MaxInt) // The pack's scan has bounded every object.
		if errors.Is(err, git.ErrNoObject) {
			err = refuse("%v", err)
		}
		return content, err
	}}
	if base != "" {
		if err := counter.allow(base); err != nil {
			return err
		}
	}
	for _, root := range roots {
		if _, err := counter.size(root, 0); err != nil {
			return err
		}
	}
	return nil
}

type treeCounter struct {
	read  func(kind, id string) ([]byte, error)
	known map[string]treeSize
	// allowed is added to the limits.
	allowed treeSize
}

// allow raises the limits by the size of a commit that the repository has already.
func (c *treeCounter) allow(commit string) error {
	content, err := c.read("commit", commit)
	if err != nil {
		return err
	}
	c.allowed = treeSize{entries: math.MaxInt / 4, pathBytes: math.MaxInt / 4}
	c.allowed, err = c.size(string(content[len("tree "):][:len(commit)]), 0)
	return err
}

// treeSize is what a tree expands to.
type treeSize struct{ entries, depth, pathBytes int }

// maxPathBytes bounds all the paths of one commit together.
const maxPathBytes = 128 << 20

func (c *treeCounter) size(id string, above int) (treeSize, error) {
	size, known := c.known[id]
	if above+size.depth > maxDepth {
		return size, refuse("its folders are nested more than %d deep", maxDepth)
	} else if known {
		return size, nil
	}
	content, err := c.read("tree", id)
	for err == nil && len(content) > 0 {
		// Each entry is a mode, a space, a name, a zero byte and an id.
		label, rest, _ := bytes.Cut(content, []byte{0})
		modeText, name, _ := bytes.Cut(label, []byte(" "))
		if len(rest) < len(id)/2 {
			return size, refuse("a tree is malformed")
		}
		var below treeSize
		if mode, _ := strconv.ParseUint(string(modeText), 8, 64); mode&0o170000 == 0o040000 {
			below, err = c.size(hex.EncodeToString(rest[:len(id)/2]), above+1)
		}
		size.entries, size.depth = size.entries+1+below.entries, max(size.depth, below.depth+1)
		size.pathBytes += (len(name)+1)*(1+below.entries) + below.pathBytes
		if size.entries > c.allowed.entries+MaxEntries || size.pathBytes > c.allowed.pathBytes+maxPathBytes {
			return size, refuse("a commit adds more than %d files and folders, or paths that are far too long",
				MaxEntries)
		}
		content = rest[len(id)/2:]
	}
	c.known[id] = size
	return size, err
}
