package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/padlock-kit/padlock/internal/shell"
)

// A step is one line of shell. Only those with a name are timed.
type step struct{ name, line string }

const (
	// Each run has a new planner's clone, so that no object is left from the run before.
	newClone = `rm -rf planner work bare; git clone -q project planner`
	// The work is a rename, a deletion and a binary file, in three commits.
	doWork = `cd work; git mv docs/review.md docs/moved.md; git commit -qm one; git rm -q docs/api.md
		git commit -qm two; head -c 50000 /dev/urandom > docs/new.png; git add docs; git commit -qm three`
)

var padlockLoop = []step{
	{"", newClone + `; rm -rf home; padlock join "planner$RUN"; padlock join "worker$RUN"`},
	{"send", `cd planner; padlock send --as "planner$RUN" --to "worker$RUN" --task fix --code --encrypt \
		--allow-path docs --check true -m Tidy.`},
	{"take", `padlock take --as "worker$RUN" --out work`},
	{"", doWork},
	{"attest", `cd work; padlock attest --as "worker$RUN" -- true`},
	{"review", `cd planner; padlock review --as "planner$RUN" fix --rerun --merge`},
}

// gitLoop moves the same commits through a bare remote that has the base already, and also tries them in a worktree.
var gitLoop = []step{
	{"", newClone + `; git clone -q --bare project bare`},
	{"send", `cd planner; git push -q ../bare HEAD:refs/heads/fix`},
	{"take", `git clone -q --depth 1 --branch fix "file://$PWD/bare" work`},
	{"", doWork},
	{"attest", `cd work; git push -q origin fix`},
	{"review", `cd planner; git fetch -q ../bare fix; git diff --stat HEAD FETCH_HEAD
		git worktree add -q --detach ../rerun FETCH_HEAD; git worktree remove ../rerun; git merge -q FETCH_HEAD`},
}

// loopRows times the four commands that take a task to a merged commit, on this repository and on a large one.
func (b *bench) loopRows() error {
	sh, shErr := exec.LookPath("sh")
	daemon, err := b.startDaemon()
	if err := cmp.Or(shErr, err, b.build("./cmd/padlock")); err != nil {
		return err
	}
	runs := 0
	run := func(took map[string][]time.Duration, steps ...step) error {
		runs++
		settings := []string{
			"PATH=" + b.bin + string(os.PathListSeparator) + os.Getenv("PATH"), "LOCKER_URL=" + daemon.url,
			"HOME=" + filepath.Join(b.dir, "home"), fmt.Sprint("RUN=", runs), "EMAIL=bench@example.com",
			"GIT_AUTHOR_NAME=bench", "GIT_COMMITTER_NAME=bench",
		}
		var total time.Duration
		for _, s := range steps {
			began := time.Now()
			if _, err := b.output(sh, settings, "-ec", s.line); err != nil {
				return err
			}
			if s.name != "" {
				length := time.Since(began)
				took[s.name], total = append(took[s.name], length), total+length
			}
		}
		if took != nil {
			took[wholeLoop] = append(took[wholeLoop], total)
		}
		return nil
	}
	for _, project := range []step{
		{"this repository", "git clone -q --no-local --single-branch " + shell.Quote(b.root) + " project"},
		{"20,000 files", `rm -rf project; git init -q project; cd project; mkdir docs; seq 99 > docs/review.md
			seq 9 > docs/api.md; for d in $(seq 200); do mkdir $d; seq ${d}00000 ${d}19999 | split -l 200 - $d/; done
			git add .; git -c gc.auto=0 commit -qm start; git repack -qad`},
	} {
		ours, theirs := map[string][]time.Duration{}, map[string][]time.Duration{}
		err := run(nil, step{line: project.line})
		for range b.rounds {
			err = cmp.Or(err, run(theirs, gitLoop...), run(ours, padlockLoop...))
		}
		if err != nil {
			return err
		}
		for _, name := range []string{"send", "take", "attest", "review", wholeLoop} {
			r := row{name: "padlock " + name + ", " + project.name, against: "git and a bare remote"}
			if name == wholeLoop {
				r.target = 0.5
			}
			var workErr, baseErr error
			r.work, workErr = medianOf(ours[name])
			r.base, baseErr = medianOf(theirs[name])
			if err := errors.Join(workErr, baseErr); err != nil {
				return err
			}
			b.table.add(r)
		}
	}
	return nil
}

const wholeLoop = "send to merge"
