package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/phrase"
)

// ErrNotMerged means that a merge was refused, and that the checkout is as it was.
var ErrNotMerged = errors.New("nothing was merged")

func notMerged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrNotMerged, fmt.Sprintf(format, args...))
}

// Merge is a merge that has been worked out, away from the checkout's files.
type Merge struct {
	Branch string `json:"branch"`
	// From and To are the branch's commit before and after. They are equal if it had the work already.
	From        string `json:"from"`
	To          string `json:"to"`
	FastForward bool   `json:"fast_forward"`
}

// PlanMerge works out the merge of a commit into the current branch, which must hold every base.
// It changes no file and no ref. message is that of the merge commit, if one is needed.
func (c Checkout) PlanMerge(ctx context.Context, commit string, bases []string, message string) (Merge, error) {
	edits := Ahead(func() ([]string, error) {
		edited, _, err := c.Status(ctx)
		return edited, err
	})
	branch, branchErr := c.Branch(ctx)
	head, headErr := c.Resolve(ctx, "HEAD")
	if err := errors.Join(branchErr, headErr); err != nil {
		return Merge{}, err
	}
	plan := Merge{Branch: branch, From: head, To: head}
	if branch == "" {
		return plan, notMerged("no branch is checked out; switch to the one that should get the work")
	}
	forks, err := c.MergeBases(ctx, head, commit)
	if err != nil || slices.Contains(forks, commit) {
		return plan, err
	}
	for _, base := range bases {
		if slices.Contains(forks, base) {
			continue
		}
		if holds, err := c.Holds(ctx, head, base); err != nil {
			return plan, err
		} else if !holds {
			return plan, notMerged("the branch %s lacks the base %.12s, so a merge would bring in commits that were "+
				"not reviewed; switch to the branch that the task was sent from", branch, base)
		}
	}
	if edited, err := edits(); err != nil {
		return plan, err
	} else if edited != nil {
		return plan, notMerged("you have uncommitted changes in %s; commit or stash them", phrase.List(edited))
	}
	plan.To, plan.FastForward = commit, slices.Contains(forks, head)
	if !plan.FastForward {
		if plan.To, err = c.mergeCommit(ctx, head, commit, message); err != nil {
			return plan, err
		}
	}
	return plan, c.checkWrites(ctx, plan)
}

func (c Checkout) mergeCommit(ctx context.Context, head, commit, message string) (string, error) {
	var out strings.Builder
	_, err := c.Git().With("merge.renormalize=false").Stream(ctx, nil, &out,
		"merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", head, commit)
	fields := strings.FieldsFunc(out.String(), func(r rune) bool { return r == 0 })
	if errors.Is(err, git.ErrNo) && len(fields) > 0 {
		return "", notMerged("the work conflicts with your branch in %s; resolve that with 'git merge %.12s', "+
			"or send the task again from your newer commit", phrase.List(fields[1:]), commit)
	} else if err != nil {
		return "", err
	}
	args := []string{"commit-tree", fields[0], "-p", head, "-p", commit, "-m", message}
	if signs, _ := c.Git().Optional(ctx, "config", "--type=bool", "commit.gpgSign"); signs == "true" {
		args = append(args, "--gpg-sign")
	}
	return c.Git().Line(ctx, args...)
}

// checkWrites refuses a merge that would replace a file which git does not track, or that needs a
// filter. Git itself overwrites an ignored file without a word.
func (c Checkout) checkWrites(ctx context.Context, plan Merge) error {
	records, err := c.Git().List(ctx, "diff-tree", "-r", "-z", "--name-status", "--no-renames",
		"--ignore-submodules=none", plan.From, plan.To, "--")
	if err != nil {
		return err
	}
	var added, written []string
	deleted := map[string]bool{}
	for record := range slices.Chunk(records, 2) {
		switch record[0] {
		case "D":
			deleted[record[1]] = true
			continue
		case "A":
			added = append(added, record[1])
		}
		written = append(written, record[1])
	}
	for _, name := range added {
		if obstacle, err := c.inTheWay(ctx, name, deleted); err != nil {
			return err
		} else if obstacle != "" {
			return notMerged("the work adds %.200q, which would replace your untracked or ignored %.200q; "+
				"move that away, or ask for changes", name, obstacle)
		}
	}
	return c.checkUnfiltered(ctx, written)
}

// inTheWay returns an untracked file that a new file at name would replace, or "".
func (c Checkout) inTheWay(ctx context.Context, name string, deleted map[string]bool) (string, error) {
	onDisk := func(name string) (os.FileInfo, error) {
		return os.Lstat(filepath.Join(c.Root, filepath.FromSlash(name)))
	}
	place := ""
	for part := range strings.SplitSeq(name, "/") {
		place = path.Join(place, part)
		info, err := onDisk(place)
		if err != nil {
			return "", nil // Nothing is there.
		} else if info.IsDir() {
			continue
		}
		for gone := range deleted {
			// Where letter case does not count, a file that is only spelt anew finds itself in the way.
			if strings.EqualFold(gone, place) {
				if old, err := onDisk(gone); err == nil && os.SameFile(old, info) {
					return "", nil
				}
			}
		}
		return place, nil
	}
	others, err := c.Git().List(ctx, "ls-files", "-z", "--others", "--", name)
	return append(others, "")[0], err
}

func (c Checkout) checkUnfiltered(ctx context.Context, names []string) error {
	var out strings.Builder
	if _, err := c.Git().Stream(ctx, strings.NewReader(strings.Join(names, "\x00")), &out,
		"check-attr", "-z", "--stdin", "filter"); err != nil {
		return err
	}
	for record := range slices.Chunk(strings.Split(out.String(), "\x00"), 3) {
		if len(record) == 3 && record[2] != "unspecified" && record[2] != "unset" {
			return notMerged("%.200q goes through the git filter %.40q, which Padlock never runs, and whose own data "+
				"(as with Git LFS) does not travel; fetch that data, and merge with git", record[0], record[2])
		}
	}
	return nil
}

// Apply moves the branch and its files to a planned merge. It runs no hook and no filter.
func (c Checkout) Apply(ctx context.Context, plan Merge) error {
	if plan.From == plan.To {
		return nil
	}
	plain, err := c.WithoutFilters(ctx)
	if err != nil {
		return err
	}
	// Once the files start to change, an interruption would leave the checkout half merged.
	_, err = plain.Git().With("maintenance.auto=false", "gc.auto=0", "branch."+plan.Branch+".mergeOptions=").Output(
		context.WithoutCancel(ctx), "merge", "--ff-only", "--quiet", "--no-stat", "--no-autostash", plan.To)
	if err != nil {
		return notMerged("%v", err)
	}
	return nil
}

// Status lists the tracked files that have been edited, and the untracked files and folders, as git status does.
func (c Checkout) Status(ctx context.Context) (edited, untracked []string, err error) {
	records, err := c.Git().List(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal",
		"--ignore-submodules=dirty")
	for _, record := range records {
		if record[0] == '?' {
			untracked = append(untracked, record[len("?? "):])
		} else {
			edited = append(edited, record[len("XY "):])
		}
	}
	return edited, untracked, err
}
