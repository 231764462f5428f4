package filelock

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/internal/git"
)

// git keeps the index that git names to a pre-commit hook, since that index is what
// the commit will hold. It keeps GIT_DIR only with GIT_WORK_TREE: alone, as hooks get
// it, it would make a project in a subfolder pass for the top of the work tree.
func (p *Project) git() git.Repo {
	kept := []string{"GIT_INDEX_FILE"}
	if os.Getenv("GIT_WORK_TREE") != "" {
		kept = append(kept, "GIT_DIR", "GIT_WORK_TREE")
	}
	repo := git.Repo{Dir: p.dir}
	for _, name := range kept {
		if value := os.Getenv(name); value != "" {
			repo.Env = append(repo.Env, name+"="+value)
		}
	}
	return repo
}

func (p *Project) commit(ctx context.Context, ref string) (string, error) {
	return p.git().Line(ctx, "rev-parse", "--verify", "--end-of-options", ref+"^{commit}")
}

func (p *Project) isAncestor(ctx context.Context, older, newer string) bool {
	_, err := p.git().Output(ctx, "merge-base", "--is-ancestor", older, newer)
	return err == nil
}

func (p *Project) inRepository() bool {
	return slices.ContainsFunc(slices.Collect(upwards(p.dir)), func(dir string) bool { return exists(dir, ".git") })
}

// tree lists the project's files in a commit or in git's index.
type tree map[string]blob

type blob struct{ mode, id string }

const submoduleMode = "160000"

func isRegularMode(mode string) bool { return strings.HasPrefix(mode, "100") }

// listTree lists a commit. No commit is an empty tree.
func (p *Project) listTree(ctx context.Context, commit string) (tree, error) {
	if commit == "" {
		return tree{}, nil
	}
	return p.list(ctx, 2, "ls-tree", "-r", "-z", commit)
}

func (p *Project) listStaged(ctx context.Context) (tree, error) {
	return p.list(ctx, 1, "ls-files", "--stage", "-z")
}

func (p *Project) list(ctx context.Context, idColumn int, args ...string) (tree, error) {
	lines, err := p.git().List(ctx, args...)
	files := make(tree, len(lines))
	for _, line := range lines {
		details, name, _ := strings.Cut(line, "\t")
		columns := strings.Fields(details)
		files[name] = blob{mode: columns[0], id: columns[idColumn]}
	}
	return files, err
}

// blobReader reads any number of blobs through one git process.
type blobReader struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Reader
}

func (p *Project) openBlobs(ctx context.Context) (*blobReader, error) {
	cmd := p.git().Command(ctx, "cat-file", "--batch=%(objectsize)")
	requests, inErr := cmd.StdinPipe()
	replies, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	return &blobReader{cmd, requests, bufio.NewReader(replies)}, cmd.Start()
}

// read fails as [Project.read] does for what is missing, irregular or too large.
func (b *blobReader) read(files tree, name string) ([]byte, error) {
	file, ok := files[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	if !isRegularMode(file.mode) {
		return nil, fmt.Errorf("%q %w", name, errNotRegular)
	}
	var size int
	_, err := fmt.Fprintln(b.requests, file.id)
	if err == nil {
		_, err = fmt.Fscanln(b.replies, &size)
	}
	if err != nil {
		return nil, fmt.Errorf("git cannot read %q (object %s): %w", name, file.id, err)
	}
	if size > MaxFileBytes {
		_, err = b.replies.Discard(size + 1)
		return nil, errors.Join(fmt.Errorf("%q %w", name, errTooLarge), err)
	}
	content := make([]byte, size+1) // a line feed follows
	_, err = io.ReadFull(b.replies, content)
	return content[:size], err
}

func (b *blobReader) close() {
	b.requests.Close()
	_ = b.cmd.Process.Kill() // it may be blocked on a reply that nobody reads
	_ = b.cmd.Wait()
}
