// Package tree carries out file_list, file_read, file_tail and file_search, for
// any source that holds files in folders.
package tree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source"
)

// Tree is the files under one root. Names are clean, slash-separated and relative
// to the root, which is ".". Errors need not repeat the name.
type Tree interface {
	io.Closer
	// Stat follows a link, if that stays under the root.
	Stat(ctx context.Context, name string) (Entry, error)
	// List yields what a folder holds, always in the same order. It follows no link.
	List(ctx context.Context, folder string) iter.Seq2[Entry, error]
	// Open reads a file from offset on.
	Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error)
}

// Entry describes one thing in a folder.
type Entry struct {
	Name     string // without its folder
	Type     Type
	Size     int64
	Modified time.Time // zero if it is not known
}

// Type is the kind of an entry, as file_list shows it.
type Type string

// Only a File is read, and only a Folder is entered.
const (
	File   Type = "file"
	Folder Type = "folder"
	Link   Type = "link"
	Other  Type = "other"
)

// Ops lists the operations that [Plan] serves.
func Ops() []agent.Op {
	return []agent.Op{agent.FileList, agent.FileRead, agent.FileSearch, agent.FileTail}
}

const defaultTail = 50

// job is one request.
type job struct {
	tree   Tree
	mask   *mask.Masker
	limits source.Limits
	name   string
	entry  Entry // of name
	limit  int   // of lines or matches
}

// Plan checks a request. The plan calls open when it runs, and closes the tree.
func Plan(env source.Env, request agent.Request, open func() (Tree, error)) (source.Plan, error) {
	name, err := resolvePath(env, request.Path)
	if err != nil {
		return source.Plan{}, err
	}
	if !filepath.IsLocal(name) {
		return source.Plan{},
			fmt.Errorf("the path %q is outside the root; give one relative to it, as file_list shows", request.Path)
	}
	j := &job{mask: env.Mask, limits: env.Limits, name: name, limit: env.Limits.Rows}
	if request.Limit > 0 {
		j.limit = min(j.limit, request.Limit)
	} else if request.Op == agent.FileTail {
		j.limit = min(j.limit, defaultTail)
	}
	action := fmt.Sprintf("%s %q", strings.TrimPrefix(string(request.Op), "file_"), path.Clean(request.Path))
	first := max(request.Line, 1)
	work := func(ctx context.Context, out *source.Output) error { return j.list(ctx, first, out) }
	switch request.Op {
	case agent.FileRead:
		work = func(ctx context.Context, out *source.Output) error { return j.read(ctx, first, out) }
		action = fmt.Sprintf("%s, %d lines from line %d", action, j.limit, first)
	case agent.FileTail:
		work, action = j.tail, fmt.Sprintf("%s, %d lines", action, j.limit)
	case agent.FileSearch:
		s, err := newSearch(j, request)
		if err != nil {
			return source.Plan{}, err
		}
		work, action = s.run, action+" for "+request.Pattern
	}
	run := func(ctx context.Context, out *source.Output) (err error) {
		j.tree, err = open()
		if err != nil {
			return err
		}
		defer j.tree.Close()
		j.entry, err = j.tree.Stat(ctx, name)
		if err != nil {
			return fmt.Errorf("cannot open %s (%w); file_list shows what is there", name, err)
		}
		return work(ctx, out)
	}
	return source.Plan{Risk: source.Read, Action: action, Run: run}, nil
}

// resolvePath lets an agent name a file as file_list showed it, with pseudonyms.
func resolvePath(env source.Env, given string) (string, error) {
	name := given
	for _, pseudonym := range mask.Pseudonyms(given) {
		resolved, err := env.Resolve(pseudonym)
		if err != nil {
			return "", err
		}
		name = strings.Replace(name, pseudonym, resolved.Value, 1)
	}
	// A value that is not masked in a path would come back in clear with a search's rows.
	if name != given && env.Mask.Text(name) != given {
		return "", errors.New("a path may hold a pseudonym only where file_list showed it")
	}
	return path.Clean(name), nil
}

func (j *job) list(ctx context.Context, first int, out *source.Output) error {
	if j.entry.Type != Folder {
		return fmt.Errorf("%s is a file; read it with file_read", j.name)
	}
	out.Columns("name", "type", "bytes", "modified")
	number := 0
	for entry, err := range j.tree.List(ctx, j.name) {
		if err != nil {
			return fmt.Errorf("list %s: %w", j.name, err)
		}
		number++
		if number < first {
			continue
		}
		var modified source.Cell
		if !entry.Modified.IsZero() {
			modified = source.Text(entry.Modified.UTC().Format(time.RFC3339))
		}
		if !out.Row(source.Text(entry.Name), source.Text(string(entry.Type)), source.Int(entry.Size), modified) {
			out.Fact("next_line", source.Int(int64(number)))
			break
		}
	}
	return nil
}
