package crew

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/crew/internal/engine"

	"github.com/padlock-kit/padlock/crew/internal/relay"
	"github.com/padlock-kit/padlock/internal/code"
	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/shell"
	"github.com/padlock-kit/padlock/task"
)

// The crew's folder has one folder for each task, named by the task's identity. Its repository holds
// the agent's commits until a result has carried them, and its logs last for all of the task's rounds.
const (
	runsFolder    = "runs"
	repoFolder    = "repo"
	runFile       = "run.json"
	spendFile     = "spend.jsonl"
	delegatedFile = "delegated.jsonl"
	// exportTimeout bounds how long a container may take to hand over its commits.
	exportTimeout = 5 * time.Minute
)

// run is what must be known of an agent at work, should its runner die.
type run struct {
	Task  string     `json:"task_id"`
	Claim task.Claim `json:"claim"`
	// Volume holds the agent's checkout. It is empty if the agent's changes do not count.
	Volume string `json:"volume"`
	// Base is set once the checkout has been made.
	Base string `json:"base"`

	dir string
}

func (r run) repo() git.Repo { return git.Repo{Dir: filepath.Join(r.dir, repoFolder)} }

func (r run) save() error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(r.dir, runFile), text)
}

// emptyBase gives a task with no code a commit to start from, which is the same each time.
func (r run) emptyBase(ctx context.Context) (string, error) {
	repo := r.repo().With("user.name=padlock", "user.email=padlock@padlock.invalid")
	repo.Env = []string{"GIT_AUTHOR_DATE=@86400 +0000", "GIT_COMMITTER_DATE=@86400 +0000"}
	if err := code.Init(ctx, repo.Dir, ""); err != nil {
		return "", err
	}
	tree, err := repo.Line(ctx, "mktree")
	if err != nil {
		return "", err
	}
	base, err := repo.Line(ctx, "commit-tree", tree, "-m", "Start with no files")
	if head, _ := repo.Optional(ctx, "rev-parse", "--verify", "--quiet", "HEAD"); err == nil && head == "" {
		_, err = repo.Output(ctx, "update-ref", "HEAD", base)
	}
	return base, err
}

// export takes an agent's work into the run's repository. If its container has gone, or from is nil,
// another is started on its volume. It goes on when ctx has ended, since that is when work would be lost.
func (r *runner) export(ctx context.Context, work run, from *box) (found relay.Exported, err error) {
	if work.Volume == "" || work.Base == "" {
		return found, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), exportTimeout)
	defer cancel()
	to := relay.Source{Repo: work.repo(), Base: work.Base, Author: r.mailbox.Name()}
	message := fmt.Sprintf("Work on the task %s", work.Task)
	if from != nil {
		if found, err = from.Export(ctx, to, message); !errors.Is(from.explain(err), relay.ErrGone) {
			return found, err
		}
	}
	rescuer, err := r.openBox(work.Volume, http.NotFoundHandler())
	if err != nil {
		return found, err
	}
	defer rescuer.Close()
	found, err = rescuer.Export(ctx, to, message)
	if err = rescuer.explain(err); errors.Is(err, relay.ErrGone) {
		err = cmp.Or(engine.Check(ctx), err) // Unless the engine has gone too, what the agent left is the cause.
	}
	return found, err
}

// tidy removes a run's volume and its record, once its containers have gone and its work is safe.
func (r *runner) tidy(ctx context.Context, work run) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	var err error
	if work.Volume != "" {
		err = r.engine.RemoveVolume(ctx, work.Volume)
	}
	if err == nil {
		err = os.Remove(filepath.Join(work.dir, runFile))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.logf("%s: the next start will tidy up: %v", work.Task, err)
	}
}

// setAside keeps the volume of a run whose export failed, or left something out, and says how to reach it.
// If all the work was exported, it does nothing and returns "".
func (r *runner) setAside(work run, found relay.Exported, exportErr error) string {
	what := fmt.Sprintf("its work could not be exported (%v)", exportErr)
	if exportErr == nil && found.LeftOut == "" {
		return ""
	} else if exportErr == nil {
		what = fmt.Sprintf("some of its work is not in its commits (%.500s)", found.LeftOut)
	}
	_ = os.Remove(filepath.Join(work.dir, runFile)) // If it stays, the next start tries again.
	return fmt.Sprintf("%s, and stays in a Docker volume, which '%s' opens",
		what, engine.ShellIn(work.Volume, r.settings.Image))
}

// whereKept says how a person gets the commits of a run that sent none.
func (r run) whereKept() string {
	return fmt.Sprintf("any commits are kept, and 'git pull %s' gets them", shell.Quote(r.repo().Dir))
}

// recoverRuns saves the work of the agents of a runner that died, and gives their tasks back.
func (r *runner) recoverRuns(ctx context.Context) error {
	folders, err := os.ReadDir(filepath.Join(r.dir, runsFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, folder := range folders {
		work, err := r.recoverRun(ctx, filepath.Join(r.dir, runsFolder, folder.Name()))
		if err != nil {
			return err
		} else if work != nil {
			_ = r.mailbox.Release(ctx, work.Claim) // The claim may have lapsed, or the task may have ended.
		}
	}
	return nil
}

// recoverRun saves the work of the run that a folder still has on record, and returns that run or nil.
func (r *runner) recoverRun(ctx context.Context, dir string) (*run, error) {
	work := run{dir: dir}
	if text, err := os.ReadFile(filepath.Join(dir, runFile)); err != nil || json.Unmarshal(text, &work) != nil {
		return nil, nil //nolint:nilerr // Most folders have no record.
	}
	found, err := r.export(ctx, work, nil)
	if errors.Is(err, engine.ErrNoEngine) {
		return nil, fmt.Errorf("the work on the task %.80q cannot be saved yet: %w", work.Task, err)
	}
	aside := r.setAside(work, found, err)
	if aside == "" {
		r.tidy(ctx, work)
	}
	r.logf("%s: an earlier run was cut short; %s", work.Task, cmp.Or(aside, work.whereKept()))
	return &work, nil
}

// dropIfBare removes a run's repository if it holds nothing but the base, which is its only root.
func (r run) dropIfBare(ctx context.Context) {
	if _, err := os.Stat(filepath.Join(r.dir, runFile)); err == nil {
		return // A volume may still hold work that needs the base.
	}
	own := r.repo()
	own.Env = []string{"GIT_DIR=.git"} // Git must not search the folders above for another repository.
	if count, _ := own.Line(context.WithoutCancel(ctx), "rev-list", "--count", "--all"); count == "1" {
		_ = os.RemoveAll(own.Dir) // A leftover only takes room.
	}
}

func newVolumeName() string { return "padlock-crew-" + strings.ToLower(rand.Text()[:12]) }
