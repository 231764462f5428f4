package action

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/terminal"
)

const (
	branchPrefix = "refs/heads/"
	// maxSubjects is how many commits a question names. It counts the rest.
	maxSubjects = 20
)

// checkout is the host's repository at one moment.
type checkout struct {
	repo git.Repo
	// branch is empty if HEAD is detached, and head is empty if the branch has no commit.
	branch, head string
	remote       remote
	// remoteErr says why there is no remote. A merge needs none.
	remoteErr error
}

func inspect(ctx context.Context, dir string) (at checkout, err error) {
	if dir == "" {
		return at, errors.New("the crew has no repository to act on")
	}
	top, err := git.Repo{Dir: dir}.Line(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return at, fmt.Errorf("cannot use %s as a git checkout: %w", dir, err)
	}
	// The variable keeps ssh from asking for a passphrase on the terminal, which the deck owns.
	at.repo = git.Repo{Dir: top, Env: []string{"SSH_ASKPASS_REQUIRE=force"}}
	ref, err := at.repo.Optional(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil {
		return at, err
	}
	if branch, ok := strings.CutPrefix(ref, branchPrefix); ok {
		at.branch = branch
		if at.head, err = at.repo.Optional(ctx, "rev-parse", "--verify", "--quiet", ref); err != nil {
			return at, err
		}
	}
	at.remote, at.remoteErr = findRemote(ctx, at.repo, at.branch)
	return at, nil
}

func (c checkout) target(kind Kind) Target {
	target := Target{Kind: kind, Repo: c.repo.Dir, Remote: c.remote.shown}
	if kind != Issues {
		target.Branch = c.branch
	}
	return target
}

func (c checkout) needBranch() error {
	if c.branch == "" {
		return fmt.Errorf("%s is on no branch (its HEAD is detached); check out a branch there", c.repo.Dir)
	} else if c.head == "" {
		return fmt.Errorf("the branch %s of %s has no commit yet", c.branch, c.repo.Dir)
	}
	return nil
}

func (c checkout) needCommit(ctx context.Context, commit string) error {
	if !git.IsCommitID(commit) {
		return fmt.Errorf("%.80q is not a full commit id", commit)
	}
	found, err := c.repo.Optional(ctx, "rev-parse", "--verify", "--quiet", commit+"^{commit}")
	if err == nil && found != commit {
		return fmt.Errorf("%s does not have the commit %s", c.repo.Dir, commit)
	}
	return err
}

// commitsBeyond counts and names the commits that lead to tip and to none of the others.
// It passes over any of the others that the checkout lacks.
func (c checkout) commitsBeyond(ctx context.Context, tip string, others ...string) (
	count string, lines []string, err error,
) {
	revisions := strings.Join(append([]string{tip}, others...), "\n^") + "\n"
	list := func(options ...string) (string, error) {
		var out strings.Builder
		args := append([]string{"rev-list", "--ignore-missing", "--stdin"}, options...)
		_, err := c.repo.Stream(ctx, strings.NewReader(revisions), &out, args...)
		return out.String(), err
	}
	counted, err := list("--count")
	if err != nil {
		return "", nil, err
	}
	total, err := strconv.Atoi(strings.TrimSpace(counted))
	if err != nil {
		return "", nil, err
	}
	named, err := list("--max-count="+strconv.Itoa(maxSubjects), "--encoding=UTF-8", "--format=%H %<(100,trunc)%s")
	for line := range strings.Lines(named) {
		if id, subject, _ := strings.Cut(line, " "); git.IsCommitID(id) {
			lines = append(lines, fmt.Sprintf("  %.8s %.100s", id, strings.TrimSpace(subject)))
		}
	}
	if total > len(lines) {
		lines = append(lines, fmt.Sprintf("  and %d more", total-len(lines)))
	}
	return phrase.Count(total, "commit"), lines, err
}

// question joins a headline and its details. Each stays one line, whatever text an agent put in it.
func (c checkout) question(headline string, details ...string) string {
	lines := append([]string{headline, "Repository: " + c.repo.Dir}, details...)
	for i, line := range lines {
		lines[i] = terminal.EscapeLine(line)
	}
	return strings.Join(lines, "\n")
}

// Merge calls merge, which must merge commit into the branch that is checked out.
func (h *Host) Merge(ctx context.Context, r Request, commit string, merge func() error) error {
	_, err := h.act(ctx, r, Merge, func(at checkout) (plan, error) {
		if err := errors.Join(at.needBranch(), at.needCommit(ctx, commit)); err != nil {
			return plan{}, err
		}
		count, commits, err := at.commitsBeyond(ctx, commit, at.head)
		details := append([]string{"Commit: " + commit, "Onto: " + at.head}, commits...)
		return plan{
			question: at.question(fmt.Sprintf("Merge %s into %s?", count, at.branch), details...),
			run:      func() (string, error) { return fmt.Sprintf("merged %.12s into %s", commit, at.branch), merge() },
		}, err
	})
	return err
}
