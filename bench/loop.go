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

// A step is one line of shell, or one call of a tool. Only those with a name are timed.
type step struct {
	name string
	run  func() error
}

// stepTimes holds the times of each named step, and of all of them together.
type stepTimes map[string][]time.Duration

const wholeLoop = "send to merge"

func (took stepTimes) add(steps ...step) error {
	var total time.Duration
	for _, s := range steps {
		began := time.Now()
		if err := s.run(); err != nil {
			return err
		}
		if s.name != "" {
			length := time.Since(began)
			took[s.name], total = append(took[s.name], length), total+length
		}
	}
	took[wholeLoop] = append(took[wholeLoop], total)
	return nil
}

const (
	// Each run has a new planner's clone, so that no object is left from the run before.
	newClone = `rm -rf planner desk bare; git clone -q project planner; mkdir desk`
	join     = `rm -rf home; padlock join "planner$RUN"; padlock join "worker$RUN"`
	// The work is a rename, a deletion and a binary file, in three commits.
	doWork = `cd desk/work; git mv docs/review.md docs/moved.md; git commit -qm one; git rm -q docs/api.md
		git commit -qm two; head -c 50000 /dev/urandom > docs/new.png; git add docs; git commit -qm three`
)

// loop takes a change from a planner's clone to a worker and back, in each of three ways.
type loop struct {
	*bench
	shell, daemon string
	runs          int
}

func (l *loop) settings() []string {
	return []string{
		"PATH=" + l.bin + string(os.PathListSeparator) + os.Getenv("PATH"), "LOCKER_URL=" + l.daemon,
		"HOME=" + filepath.Join(l.dir, "home"), fmt.Sprint("RUN=", l.runs), "EMAIL=bench@example.com",
		"GIT_AUTHOR_NAME=bench", "GIT_COMMITTER_NAME=bench",
	}
}

func (l *loop) sh(name, line string) step {
	return step{name, func() error {
		_, err := l.output(l.shell, l.settings(), "-ec", line)
		return err
	}}
}

func (l *loop) byCommands(took stepTimes) error {
	l.runs++
	return took.add(l.sh("", newClone+"; "+join),
		l.sh("send", `cd planner; padlock send --as "planner$RUN" --to "worker$RUN" --task fix --code --encrypt \
			--allow-path docs --check true -m Tidy.`),
		l.sh("take", `padlock take --as "worker$RUN" --out desk/work`),
		l.sh("", doWork),
		l.sh("attest", `cd desk/work; padlock attest --as "worker$RUN" -- true`),
		l.sh("review", `cd planner; padlock review --as "planner$RUN" fix --rerun --merge`))
}

func (l *loop) byTools(took stepTimes) error {
	l.runs++
	if err := l.sh("", newClone+"; "+join).run(); err != nil {
		return err
	}
	plannerName, workerName := fmt.Sprint("planner", l.runs), fmt.Sprint("worker", l.runs)
	settings := append(l.settings(), "LOCKER_TOOLS=tasks", "PADLOCK_CHECKS=true")
	planner, err := l.startHost("planner", settings, "--as", plannerName, "--encrypt", "--allow-merge")
	if err != nil {
		return err
	}
	defer planner.Close()
	worker, err := l.startHost("desk", settings, "--as", workerName, "--accept-from", plannerName)
	if err != nil {
		return err
	}
	defer worker.Close()
	call := func(name string, h host, tool string, given arguments, want string) step {
		return step{name, func() error { return h.call(tool, given, want, nil) }}
	}
	return took.add(
		call("send", planner, "task_send", arguments{
			"to": workerName, "task": "fix", "text": "Tidy.", "code": true, "allowed_paths": []string{"docs"},
			"check": "true",
		}, "fix"),
		call("take", worker, "task_take", arguments{"dir": "work"}, `"checkout"`),
		l.sh("", doWork),
		call("attest", worker, "task_finish", arguments{"task": "fix", "text": "Tidy"}, `"state":"done"`),
		call("review", planner, "task_review", arguments{"task": "fix", "rerun": true, "merge": true}, `"merged":true`))
}

// byGit moves the same commits through a bare remote that has the base already, and also tries them in a worktree.
func (l *loop) byGit(took stepTimes) error {
	return took.add(l.sh("", newClone+`; git clone -q --bare project bare`),
		l.sh("send", `cd planner; git push -q ../bare HEAD:refs/heads/fix`),
		l.sh("take", `git clone -q --depth 1 --branch fix "file://$PWD/bare" desk/work`),
		l.sh("", doWork),
		l.sh("attest", `cd desk/work; git push -q origin fix`),
		l.sh("review", `cd planner; git fetch -q ../bare fix; git diff --stat HEAD FETCH_HEAD
			git worktree add -q --detach ../rerun FETCH_HEAD; git worktree remove ../rerun; git merge -q FETCH_HEAD`))
}

// loopRows times the four steps that take a task to a merged commit, on this repository, a small one and a large one.
func (b *bench) loopRows() error {
	sh, shErr := exec.LookPath("sh")
	daemon, err := b.startDaemon()
	if err := cmp.Or(shErr, err, b.build("./cmd/padlock", "./cmd/lockermcp")); err != nil {
		return err
	}
	l := &loop{bench: b, shell: sh, daemon: daemon.url}
	madeUp := func(folders int) string {
		return `rm -rf project; git init -q project; cd project; mkdir docs; seq 99 > docs/review.md
			seq 9 > docs/api.md; ` + manyFiles(folders) + `
			git add .; git -c gc.auto=0 commit -qm start; git repack -qad`
	}
	return cmp.Or(
		l.compare("this repository", "git clone -q --no-local --single-branch "+shell.Quote(b.root)+" project", 0.5),
		l.compare("100 files", madeUp(1), 0), l.compare("20,000 files", madeUp(200), 0))
}

// compare makes a project with a line of shell. Only the project with a target has a row for each step.
func (l *loop) compare(project, line string, target float64) error {
	git, commands, tools := stepTimes{}, stepTimes{}, stepTimes{}
	err := l.sh("", line).run()
	for range l.rounds {
		err = cmp.Or(err, l.byGit(git), l.byCommands(commands), l.byTools(tools))
	}
	add := func(name, step string, ours stepTimes, target float64) {
		r := row{name: name + ", " + project, against: "git and a bare remote", target: target}
		var workErr, baseErr error
		r.work, workErr = medianOf(ours[step])
		r.base, baseErr = medianOf(git[step])
		if err = errors.Join(err, workErr, baseErr); err == nil {
			l.table.add(r)
		}
	}
	if target > 0 {
		for _, step := range []string{"send", "take", "attest", "review"} {
			add("padlock "+step, step, commands, 0)
		}
	}
	add("padlock "+wholeLoop, wholeLoop, commands, target)
	add("MCP, "+wholeLoop, wholeLoop, tools, target)
	return err
}
