package action

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/padlock-kit/padlock/internal/git"
)

// Limits on text that an agent writes.
const (
	maxBranchBytes  = 200
	maxTitleBytes   = 256
	maxBodyBytes    = 16 << 10
	maxCommentBytes = 4 << 10
)

// OpenPullRequest pushes commit to a new branch, and proposes it for the branch that is checked out.
// A repeated call finishes what an earlier one left undone, and returns the same URL.
func (h *Host) OpenPullRequest(ctx context.Context, r Request, commit, branch, title, body string) (
	url string, err error,
) {
	title = strings.Join(strings.Fields(title), " ")
	return h.act(ctx, r, PullRequest, func(at checkout) (plan, error) {
		if err := at.checkProposal(ctx, commit, branch, title, body); err != nil {
			return plan{}, err
		}
		branches, err := at.remoteBranches(ctx)
		if err != nil {
			return plan{}, err
		}
		if url, err := at.findPullRequest(ctx, commit, branch); err != nil || url != "" {
			return plan{outcome: url}, err
		}
		if theirs := branches[branch]; theirs != "" && theirs != commit {
			return plan{}, fmt.Errorf("%s already has a branch %s with other work", at.remote.shown, branch)
		} else if branches[at.branch] == "" {
			return plan{}, fmt.Errorf("%s has no branch %s to propose the work for; push that branch first",
				at.remote.shown, at.branch)
		}
		delete(branches, branch)
		count, commits, err := at.leaving(ctx, commit, branches)
		details := append([]string{"Title: " + title, "New branch: " + branch, "Commit: " + commit}, commits...)
		return plan{
			question: at.question(
				fmt.Sprintf("Push %s and open a pull request for %s at %s?", count, at.branch, at.remote.shown),
				append(details, quoted("Text:", body)...)...),
			run: func() (string, error) {
				if err := at.push(ctx, commit, branch); err != nil {
					return "", err
				}
				url, err := at.gh(ctx, body, "pr", "create",
					"--base="+at.branch, "--head="+branch, "--title="+title, "--body-file=-")
				return string(bytes.TrimSpace(url)), err
			},
		}, err
	})
}

func (c checkout) checkProposal(ctx context.Context, commit, branch, title, body string) error {
	err := errors.Join(c.needCommit(ctx, commit), checkText("branch name", branch, maxBranchBytes),
		checkText("title", title, maxTitleBytes), checkText("text", body, maxBodyBytes))
	if err != nil {
		return err
	} else if title == "" {
		return errors.New("a pull request needs a title")
	}
	_, err = c.repo.Output(ctx, "check-ref-format", branchPrefix+branch)
	// Git allows the other names, but they would pass for an option or for another ref.
	if errors.Is(err, git.ErrNo) || branch == c.branch || branch == "HEAD" ||
		strings.HasPrefix(branch, "-") || strings.HasPrefix(branch, "refs/") {
		return fmt.Errorf("%q cannot name the new branch of a pull request", branch)
	}
	return err
}

// findPullRequest returns the URL of the pull request, open or not, that proposes this very work.
func (c checkout) findPullRequest(ctx context.Context, commit, branch string) (string, error) {
	var found []struct {
		URL      string `json:"url"`
		Commit   string `json:"headRefOid"`
		FromFork bool   `json:"isCrossRepository"`
	}
	err := c.query(ctx, &found, "pr", "list",
		"--base="+c.branch, "--head="+branch, "--state=all", "--json=url,headRefOid,isCrossRepository")
	for _, request := range found {
		if request.Commit == commit && !request.FromFork {
			return request.URL, err
		}
	}
	return "", err
}

// CloseIssue closes an issue of the remote's repository, with a comment unless that is empty.
// It leaves alone an issue that is already closed.
func (h *Host) CloseIssue(ctx context.Context, r Request, number int, comment string) error {
	_, err := h.act(ctx, r, Issues, func(at checkout) (plan, error) {
		if number < 1 {
			return plan{}, errors.New("give the number of the issue to close")
		}
		if err := errors.Join(at.remoteErr, checkText("comment", comment, maxCommentBytes)); err != nil {
			return plan{}, err
		}
		id := strconv.Itoa(number)
		var issue struct{ Title, State, URL string }
		if err := at.query(ctx, &issue, "issue", "view", id, "--json=title,state,url"); err != nil {
			return plan{}, err
		}
		if path.Base(path.Dir(issue.URL)) == "pull" { // gh would close a pull request just as well.
			return plan{}, fmt.Errorf("number %d is a pull request, not an issue", number)
		} else if issue.State == "CLOSED" {
			return plan{}, nil
		}
		details := append([]string{"Title: " + issue.Title}, quoted("Comment:", comment)...)
		return plan{
			question: at.question(fmt.Sprintf("Close issue %d at %s?", number, at.remote.shown), details...),
			run: func() (string, error) {
				_, err := at.gh(ctx, "", "issue", "close", id, "--comment="+comment)
				return "closed issue " + id, err
			},
		}, nil
	})
	return err
}

func checkText(what, text string, limit int) error {
	if len(text) > limit {
		return fmt.Errorf("the %s has %d bytes; shorten it to %d", what, len(text), limit)
	} else if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return fmt.Errorf("the %s must be UTF-8 text without NUL characters", what)
	}
	return nil
}

// quoted marks each line of an agent's text, so that none can pass for a line of the question.
func quoted(label, text string) []string {
	if text == "" {
		return nil
	}
	lines := []string{label}
	for line := range strings.Lines(text) {
		lines = append(lines, "  > "+strings.TrimRight(line, "\r\n"))
	}
	return lines
}

func (c checkout) query(ctx context.Context, answer any, args ...string) error {
	out, err := c.gh(ctx, "", args...)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(out, answer); err != nil {
		return fmt.Errorf("cannot read the answer of gh %s %s: %w", args[0], args[1], err)
	}
	return nil
}

// gh runs GitHub's command on the remote's repository. It runs outside the checkout, so that it can
// neither pick another remote nor start git there.
func (c checkout) gh(ctx context.Context, input string, args ...string) ([]byte, error) {
	const exitLoggedOut = 4
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "gh", append(args, "--repo="+c.remote.shown)...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = string(os.PathSeparator), strings.NewReader(input), time.Second
	cmd.Env = append(git.Environ(), "GH_PROMPT_DISABLED=1", "GH_NO_UPDATE_NOTIFIER=1",
		"GH_FORCE_TTY=", "GH_DEBUG=", "CLICOLOR_FORCE=0")
	out, err := cmd.Output()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return out, nil
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("pull requests and issues need GitHub's gh command on the host; " +
			"install it from https://cli.github.com and run `gh auth login`")
	case ctx.Err() != nil:
		err = ctx.Err()
	case exited && exit.ExitCode() == exitLoggedOut:
		return nil, errors.New("gh is not logged in on the host; run `gh auth login` there")
	case exited:
		err = fmt.Errorf("%.1000s (%w)", bytes.TrimSpace(exit.Stderr), err)
	}
	return nil, fmt.Errorf("gh %s %s: %w", args[0], args[1], err)
}
