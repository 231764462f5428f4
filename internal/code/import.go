package code

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/internal/git"
)

// strictness turns on git's object checks, but for harmless flaws that old repositories have.
const strictness = "--strict=zeroPaddedFilemode=ignore,zeroPaddedDate=ignore,badTimezone=ignore," +
	"missingSpaceBeforeDate=ignore,missingSpaceBeforeEmail=ignore,missingNameBeforeEmail=ignore"

// Import adds a pack's objects to a repository, or none of them. The pack must complete the commit
// tip. base is a commit that the repository has. If it is empty, tip comes with no history, and
// the repository becomes shallow there. Import sets no ref. A fault of the pack is [ErrBadCode].
func Import(ctx context.Context, repo git.Repo, pack *io.SectionReader, tip, base string) (Contents, error) {
	common, err := repo.Line(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return Contents{}, err
	}
	objects := filepath.Join(common, "objects")
	// Git's own housekeeping removes a folder of this name, should a crash leave one.
	folder, err := os.MkdirTemp(objects, "tmp_objdir-padlock-")
	if err != nil {
		return Contents{}, err
	}
	defer os.RemoveAll(folder)
	quarantine := repo
	quarantine.Env = append(slices.Clip(repo.Env),
		"GIT_OBJECT_DIRECTORY="+folder, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+quoteForGit(objects))
	shallow := filepath.Join(folder, "shallow")
	if base == "" {
		known, _ := os.ReadFile(filepath.Join(common, "shallow")) // A repository with all its history has none.
		if err := os.WriteFile(shallow, append(known, tip+"\n"...), 0o644); err != nil {
			return Contents{}, err
		}
		quarantine.Env = append(quarantine.Env, "GIT_SHALLOW_FILE="+shallow)
	}
	if err := errors.Join(os.Mkdir(filepath.Join(folder, "pack"), 0o777),
		index(ctx, quarantine, pack, len(tip)/2)); err != nil {
		return Contents{}, err
	}
	contents, err := checkCommits(ctx, quarantine, tip, base)
	if err == nil && base == "" {
		err = durable.Publish(shallow, filepath.Join(common, "shallow"))
	}
	if err != nil {
		return Contents{}, err
	}
	return contents, admit(filepath.Join(folder, "pack"), filepath.Join(objects, "pack"))
}

// quoteForGit lets a path hold the character that separates the paths of a list.
func quoteForGit(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + `"`
}

// index has git check a pack and store it. Fetching a bundle would skip those checks.
func index(ctx context.Context, repo git.Repo, pack *io.SectionReader, idBytes int) error {
	in, out := io.Pipe()
	scanned := make(chan error, 1)
	go func() {
		err := forward(out, pack, idBytes)
		out.Close()
		scanned <- err
	}()
	_, err := repo.Stream(ctx, in, nil, "index-pack", "--stdin", "--fix-thin", strictness)
	in.Close()
	if scanErr := <-scanned; scanErr != nil && !errors.Is(scanErr, io.ErrClosedPipe) {
		return scanErr
	}
	return blamePack(err)
}

// blamePack takes git's refusal for a fault of the pack, unless the disk is the cause.
func blamePack(err error) error {
	failure, refused := errors.AsType[*git.Error](err)
	local := func(phrase string) bool { return strings.Contains(failure.Stderr, phrase) }
	if !refused || slices.ContainsFunc([]string{"No space left", "Permission denied", "quota exceeded"}, local) {
		return err
	}
	return refuse("git says: %.400s", strings.Join(strings.Fields(failure.Stderr), " "))
}

// admit moves the files of a pack out of quarantine. The index goes last, since git finds a pack by it.
func admit(from, to string) error {
	files, err := os.ReadDir(from)
	if err == nil {
		err = os.MkdirAll(to, 0o777)
	}
	for _, file := range slices.Backward(files) { // By name, .idx comes before .pack and .rev.
		if err == nil {
			err = os.Rename(filepath.Join(from, file.Name()), filepath.Join(to, file.Name()))
		}
	}
	return errors.Join(err, durable.SyncFolder(to))
}

// ImportBundle is [Import] for the commits in a bundle.
func ImportBundle(ctx context.Context, repo git.Repo, bundle *io.SectionReader, tip, base string) error {
	pack, err := packIn(bundle)
	if err == nil {
		_, err = Import(ctx, repo, pack, tip, base)
	}
	return err
}

// Init makes an empty repository, with no hook, whose object ids are of the same kind as this commit's.
func Init(ctx context.Context, dir, commit string) error {
	args := []string{"init", "--quiet", "--template="}
	if len(commit) == 2*sha256.Size {
		args = append(args, "--object-format=sha256")
	}
	_, err := git.Repo{Env: []string{"GIT_DEFAULT_HASH=sha1"}}.Output(ctx, append(args, "--", dir)...)
	return err
}
