package task

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/phrase"
)

// switchTo puts the checkout on a branch for the task, at start or after it, and holds it to the task's scope.
func (s *site) switchTo(ctx context.Context, start string) (record, error) {
	earlier, err := readRecord(s.gitDir)
	if err != nil {
		return record{}, err
	}
	now := record{Assignment: s.Assignment, Shared: []string{start}}
	if s.baseless {
		now.Base = ""
	}
	if earlier.Head == s.Head {
		now.Shared = slices.Compact(append(earlier.Shared, start))
		if now.Branch, err = s.repo.Branch(ctx); err != nil {
			return now, err
		}
		goesOn, err := s.repo.Holds(ctx, "HEAD", start)
		if err != nil || goesOn && (now.Branch == earlier.Branch || isOurs(s.gitDir)) {
			return now, err
		}
	}
	if now.Branch, err = s.newBranch(ctx); err != nil {
		return now, err
	}
	if s.noFiles {
		_, headErr := s.repo.Git().Output(ctx, "symbolic-ref", "HEAD", "refs/heads/"+now.Branch)
		_, branchErr := s.repo.Git().Output(ctx, "update-ref", "refs/heads/"+now.Branch, start)
		return now, errors.Join(headErr, branchErr)
	}
	if err := errors.Join(s.nameWorker(ctx), s.clear(ctx, earlier, start)); err != nil {
		return now, err
	}
	moveTo := func(commit string) error {
		options := []string{"checkout", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules"}
		if s.fresh {
			options = append(options, "--force") // A new worktree has no files yet.
		}
		_, err := s.repo.Git().With("checkout.workers=0").Output(ctx,
			append(options, "-B", now.Branch, commit, "--")...)
		return err
	}
	if err := moveTo(s.Base); err != nil {
		return now, err
	}
	// A scope is measured from the commit that is checked out when it is set.
	if err := s.holdToScope(ctx, earlier); err != nil || start == s.Base {
		return now, err
	}
	return now, moveTo(start)
}

// nameWorker lets a worker commit on a machine where git knows no user.
func (s *site) nameWorker(ctx context.Context) error {
	if !isOurs(s.gitDir) || s.repo.Git().KnowsUser(ctx) {
		return nil
	}
	name := plainWord(s.To)
	_, nameErr := s.repo.Git().Output(ctx, "config", "user.name", name)
	_, emailErr := s.repo.Git().Output(ctx, "config", "user.email", name+"@padlock.invalid")
	return errors.Join(nameErr, emailErr)
}

// clear makes sure that leaving the current branch loses no work.
func (s *site) clear(ctx context.Context, earlier record, start string) error {
	if s.fresh {
		return nil
	}
	edited, untracked, err := s.repo.Status(ctx)
	var ignored []string
	if err == nil && isOurs(s.gitDir) {
		ignored, err = s.ignoredInTheWay(ctx, start)
		edited = slices.Concat(edited, untracked, ignored) // Untracked files would make the next result dirty.
	}
	switch {
	case err != nil || len(edited) == 0:
		return err
	case !isOurs(s.gitDir) || !earlier.Attested && (s.isOver == nil || !s.isOver(ctx, earlier.Held)):
		return fmt.Errorf("%s has uncommitted work in %s; commit or remove that, or name another folder",
			s.repo.Root, phrase.List(edited))
	}
	s.notes = append(s.notes, "what the last task left uncommitted is now in 'git stash': "+phrase.List(edited))
	// With literal pathspecs, git stash saves untracked files but leaves them in place, so they are staged first.
	if _, err := s.repo.Git().Output(ctx, "add", "--all"); err != nil {
		return err
	}
	if len(ignored) > 0 {
		_, err = s.repo.Git().Stream(ctx, strings.NewReader(strings.Join(ignored, "\x00")), nil,
			"add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")
	}
	if err == nil {
		_, err = s.repo.Git().Output(ctx, "stash", "push", "--quiet")
	}
	return err
}

// ignoredInTheWay lists the ignored files that stand where the base or start has a file or a folder.
// All other ignored files stay, since they spare the next task a build.
func (s *site) ignoredInTheWay(ctx context.Context, start string) ([]string, error) {
	ignored, err := s.repo.Git().List(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
	if err != nil || len(ignored) == 0 {
		return nil, err
	}
	files, folders := map[string]bool{}, map[string]bool{}
	for _, commit := range slices.Compact([]string{s.Base, start}) {
		changed, err := s.repo.Changed(ctx, "HEAD", commit)
		if err != nil {
			return nil, err
		}
		for _, name := range changed {
			files[name] = true
			for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
				folders[folder] = true
			}
		}
	}
	return slices.DeleteFunc(ignored, func(name string) bool {
		inTheWay := folders[name]
		for ; name != "." && !inTheWay; name = path.Dir(name) {
			inTheWay = files[name]
		}
		return !inTheWay
	}), nil
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// plainWord makes another party's text fit to be a part of a ref's name.
func plainWord(text string) string {
	word := strings.Trim(fmt.Sprintf("%.60s", notInNames.ReplaceAllString(text, "-")), "-")
	if word == "" {
		return "task"
	}
	return word
}

// newBranch returns a name that no branch has, so that the commits of an earlier task stay where they are.
func (s *site) newBranch(ctx context.Context) (string, error) {
	stem := "padlock-" + plainWord(s.TaskID)
	if s.fresh && s.pack != nil {
		return stem, nil
	}
	branches, err := s.repo.Refs(ctx, "refs/heads/"+stem, "refs/heads/"+stem+"-*")
	name := stem
	for n := 2; branches["refs/heads/"+name] != ""; n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	return name, err
}

func (s *site) holdToScope(ctx context.Context, earlier record) error {
	project, err := filelock.Open(s.repo.Root)
	if err != nil {
		return err
	}
	defer project.Close()
	set := project.ReplaceScope
	if !s.fresh && earlier.TaskID == "" {
		set = project.SetScope // No task set the scope that may be in force here, so none may lift it.
	}
	return set(ctx, filelock.UserActor(plainWord(s.To)), "pad "+s.task.Pad.Manifest().PadID,
		s.task.Envelope.AllowedPaths)
}
