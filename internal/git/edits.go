package git

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Edits lists the tracked files whose content, type or mode differs from the index. It looks at or under
// the given paths, or everywhere if there are none. Repo.Dir must be the top of the checkout.
//
// Unlike git status, it reads every file, so no index flag, setting or stale timestamp hides an edit.
// Converted line endings, and files that a sparse checkout leaves out, are not edits. It does not look
// into submodules, and it changes nothing in the repository.
func (r Repo) Edits(ctx context.Context, paths ...string) ([]string, error) {
	entries, err := r.Index(ctx, paths...)
	if err != nil {
		return nil, err
	}
	return r.editsAmong(ctx, entries)
}

func (r Repo) editsAmong(ctx context.Context, entries []Entry) ([]string, error) {
	files := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.LeftOut || e.Mode == Submodule })
	if files = r.dropUntouched(ctx, files); len(files) == 0 {
		return nil, nil
	}
	differing, err := r.compareAfresh(ctx, files)
	if err != nil {
		return nil, err
	}
	var edited []string
	var rewritten []Entry
	modesAreReal := r.hasRealModes()
	for _, file := range files {
		difference := differing[file.Path]
		switch {
		case difference == otherKind, modesAreReal && file.Mode == PlainFile && isExecutable(r.locate(file.Path)):
			edited = append(edited, file.Path)
		case difference == otherContent:
			rewritten = append(rewritten, file)
		}
	}
	rewritten, err = r.dropConverted(ctx, rewritten)
	for _, file := range rewritten {
		edited = append(edited, file.Path)
	}
	slices.Sort(edited)
	return slices.Compact(edited), err
}

// difference is how a file on disk differs from its entry. The zero value means that it does not.
type difference int

const (
	otherContent difference = iota + 1 // A regular file has its entry's mode, and other bytes.
	otherKind                          // The file is missing, has another type or mode, or is a changed link.
)

// compareAfresh puts the entries into a new index, which has no flags and no timestamps to trust.
func (r Repo) compareAfresh(ctx context.Context, files []Entry) (map[string]difference, error) {
	folder, err := os.MkdirTemp("", "padlock-index-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	fresh := r.With("core.ignoreStat=false", "core.sparseCheckout=false", "core.splitIndex=false",
		"core.safecrlf=false")
	fresh.Env = append(slices.Clip(r.Env), "GIT_INDEX_FILE="+filepath.Join(folder, "index"))
	var listing strings.Builder
	for _, file := range files {
		fmt.Fprintf(&listing, "%s %s\t%s\x00", file.Mode, file.ID, file.Path)
	}
	_, err = fresh.Stream(ctx, strings.NewReader(listing.String()), nil, "update-index", "-z", "--index-info")
	if err != nil {
		return nil, err
	}
	if _, err := fresh.Output(ctx, "update-index", "-q", "--refresh"); err != nil {
		return nil, err
	}
	records, err := fresh.List(ctx, "diff-files", "-z", "--raw", "--no-renames")
	differing := make(map[string]difference)
	for record := range slices.Chunk(records, 2) {
		modes, path := strings.Fields(strings.TrimPrefix(record[0], ":")), record[1]
		differing[path] = otherKind
		// Git gives a pipe or a device the mode of a file, and would wait for ever to hash it.
		if info, err := os.Lstat(r.locate(path)); err == nil && info.Mode().IsRegular() && modes[0] == modes[1] &&
			Mode(modes[1]) != SymbolicLink {
			differing[path] = otherContent
		}
	}
	return differing, err
}

// hasRealModes reports whether an executable bit means anything here. Some file systems show every
// file as executable, and then git's own files show the bit too.
func (r Repo) hasRealModes() bool {
	return !isExecutable(r.locate(".git")) && !isExecutable(r.locate(".git/HEAD"))
}

func isExecutable(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.Mode().IsRegular() && info.Mode()&fs.FileMode(0o100) != 0
}

// dropConverted drops the files that differ only because the rules for line endings have changed.
func (r Repo) dropConverted(ctx context.Context, files []Entry) ([]Entry, error) {
	if len(files) == 0 {
		return nil, nil
	}
	// A file that was checked out under a former core.autocrlf has CRLF, and git has seen no change since.
	asLF, err := r.With("core.autocrlf=input", "core.safecrlf=false").hashFiles(ctx, files)
	if err != nil {
		return nil, err
	}
	touched, err := r.List(ctx, "diff-files", "-z", "--name-only", "--ignore-submodules=all")
	slices.Sort(touched)
	var edited []Entry
	buffer := make([]byte, hashBufferBytes)
	for i, file := range files {
		_, wasTouched := slices.BinarySearch(touched, file.Path)
		// A file that was committed before a rule was added has the very bytes of its blob.
		if (asLF[i] != file.ID || wasTouched || file.Unwatched) && !r.hasBytesOf(file, buffer) {
			edited = append(edited, file)
		}
	}
	return edited, err
}

// hashFiles returns the id that each file would have as a blob.
func (r Repo) hashFiles(ctx context.Context, files []Entry) ([]string, error) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var names, ids strings.Builder
	for _, file := range files {
		names.WriteString(`"` + escape.Replace(file.Path) + "\"\n")
	}
	_, err := r.Stream(ctx, strings.NewReader(names.String()), &ids, "hash-object", "--stdin-paths")
	return strings.Fields(ids.String()), err
}
