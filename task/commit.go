package task

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// HasCheckout reports whether dir is the top of the checkout that was made for the task with this pad.
func HasCheckout(ctx context.Context, dir, padID string) bool {
	_, has := recordAt(ctx, dir, padID)
	return has
}

// Commit commits all that has changed in a task's checkout, and deletes the named files and folders with it.
// It serves a worker that has no shell. Such a worker could not take a commit back, so a change that
// breaks the scope or a lock is refused with [filelock.ErrRefused], and the files stay as they were.
func Commit(ctx context.Context, dir, message string, deleted []string) error {
	repo, err := ownCheckout(ctx, dir)
	if err != nil {
		return err
	}
	if err := stage(ctx, repo, deleted); err != nil {
		_, resetErr := repo.Git().Output(context.WithoutCancel(ctx), "reset", "--quiet")
		return errors.Join(fmt.Errorf("nothing was committed: %w", err), resetErr)
	}
	_, err = repo.Git().Output(ctx, "diff-index", "--cached", "--quiet", "HEAD", "--")
	if errors.Is(err, git.ErrNo) { // Here that means that there are differences.
		// Signing would ask for a passphrase, or run a program that the checkout's own settings name.
		_, err = repo.Git().Stream(ctx, strings.NewReader(message), nil,
			"commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace", "--file=-")
	}
	if err == nil && len(deleted) > 0 {
		_, err = repo.Git().Output(ctx, append([]string{"clean", "--quiet", "--force", "-x", "--"}, deleted...)...)
	}
	return err
}

// ownCheckout opens a task's checkout. It refuses any other, whose changes are not for a task's sender.
func ownCheckout(ctx context.Context, dir string) (checkout.Checkout, error) {
	repo := checkout.Checkout{Root: dir}
	gitDir, err := gitDirOf(ctx, dir)
	if err != nil {
		return repo, err
	}
	r, err := readRecord(gitDir)
	switch {
	case err != nil:
		return repo, err
	case r.TaskID == "" || !isCheckout(dir):
		return repo, fmt.Errorf("%s is not the top of a task's checkout", dir)
	case isOurs(gitDir):
		return repo.WithoutFilters(ctx)
	}
	branch, err := repo.Branch(ctx)
	if err == nil && branch != r.Branch {
		err = fmt.Errorf("%s is no longer on the task's branch, %s", dir, r.Branch)
	}
	return repo, err
}

func stage(ctx context.Context, repo checkout.Checkout, deleted []string) error {
	if _, err := repo.Git().AddAll(ctx); err != nil {
		return err
	}
	if len(deleted) > 0 {
		// A file that has gone already is no error, so that the same call can be repeated.
		remove := []string{"rm", "--quiet", "-r", "--cached", "--force", "--ignore-unmatch", "--"}
		if _, err := repo.Git().Output(ctx, append(remove, deleted...)...); err != nil {
			return err
		}
	}
	project, err := filelock.Open(repo.Root)
	if err != nil {
		return err
	}
	defer project.Close()
	report, err := project.Check(ctx, filelock.CheckOptions{Staged: true})
	if err != nil || len(report.Findings) == 0 {
		return err
	}
	findings := make([]string, len(report.Findings))
	for i, finding := range report.Findings {
		findings[i] = fmt.Sprintf("%s (%s)", finding.FilePath, finding.Message)
	}
	return fmt.Errorf("%w: %s", filelock.ErrRefused, phrase.List(findings))
}
