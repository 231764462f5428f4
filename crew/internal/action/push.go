package action

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/internal/git"
)

const (
	queryTimeout = 2 * time.Minute
	pushTimeout  = 15 * time.Minute
)

// Push sends the branch that is checked out to the remote's branch of the same name, by fast-forward only.
func (h *Host) Push(ctx context.Context, r Request) (summary string, err error) {
	return h.act(ctx, r, Push, func(at checkout) (plan, error) {
		branches, err := at.remoteBranches(ctx)
		if err != nil {
			return plan{}, err
		}
		where := fmt.Sprintf("%s at %s", at.branch, at.remote.shown)
		var count string
		var commits []string
		switch theirs := branches[at.branch]; theirs {
		case at.head:
			return plan{outcome: where + " is up to date"}, nil
		case "":
			where = "the new branch " + where
			count, commits, err = at.leaving(ctx, at.head, branches)
		default:
			if !at.repo.IsAncestor(ctx, theirs, at.head) {
				return plan{}, fmt.Errorf("%s has commits that %s lacks; a person must pull them first, "+
					"because the crew never forces a push", where, at.repo.Dir)
			}
			count, commits, err = at.commitsBeyond(ctx, at.head, theirs)
		}
		details := append([]string{"Commit: " + at.head}, commits...)
		return plan{
			question: at.question(fmt.Sprintf("Push %s to %s?", count, where), details...),
			run: func() (string, error) {
				summary := fmt.Sprintf("pushed %s to %s, which is now at %.12s", count, where, at.head)
				return summary, at.push(ctx, at.head, at.branch)
			},
		}, err
	})
}

// leaving describes the commits that a new branch would give to the remote. The checkout's own
// remote-tracking branches may be stale or belong to an earlier URL, so it does not trust them.
func (c checkout) leaving(ctx context.Context, tip string, branches map[string]string) (string, []string, error) {
	count, commits, err := c.commitsBeyond(ctx, tip, slices.Collect(maps.Values(branches))...)
	if base := branches[c.branch]; base != "" && c.needCommit(ctx, base) != nil {
		count = "up to " + count // The remote has moved on, and probably holds most of them.
	}
	return count, commits, err
}

// push moves one branch of the remote forward to commit. A full refspec that starts with a commit id
// can neither force nor delete, and git then ignores remote.NAME.push and push.default.
// The suffix ^{commit} keeps git from taking the id for a branch of that name.
func (c checkout) push(ctx context.Context, commit, branch string) error {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	var report strings.Builder
	_, err := c.repo.With("remote."+c.remote.name+".mirror=false", "push.pushOption=").Stream(ctx, nil, &report,
		"push", "--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no",
		"--", c.remote.name, commit+"^{commit}:"+branchPrefix+branch)
	if err == nil {
		return nil
	}
	reason := err.Error()
	if failure, ok := errors.AsType[*git.Error](err); ok {
		reason = failure.Stderr
	}
	for line := range strings.Lines(report.String()) {
		if fields := strings.Split(line, "\t"); fields[0] == "!" {
			reason = fields[len(fields)-1] + reason
		}
	}
	return fmt.Errorf("%s did not take the push to %s: %.1000s", c.remote.shown, branch, c.remote.redact(reason))
}
