package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/padlock-kit/padlock/internal/code"
	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/spool"
)

// export commits whatever is uncommitted, and answers with a bundle of the commits since the base. A header names
// any work that no such commit can carry.
func export(w http.ResponseWriter, r *http.Request) error {
	ctx, base := r.Context(), r.FormValue("base")
	_ = os.Remove(Checkout + "/.git/index.lock") // The git that made it has been killed.
	left, err := stageAll(ctx, base)
	if err != nil {
		return err
	}
	if _, err := checkout.Output(ctx, "diff", "--cached", "--quiet"); errors.Is(err, git.ErrNo) {
		name := r.FormValue("name")
		committer := checkout.With("user.name="+name, "user.email="+name+"@padlock.invalid", "commit.gpgSign=false")
		if _, err := committer.Output(ctx, "commit", "--quiet", "--message", r.FormValue("message")); err != nil {
			return err
		}
	}
	aside, err := checkout.Output(ctx, "for-each-ref", "--no-merged=HEAD", "--format=%(refname)",
		"refs/heads", "refs/stash")
	if err != nil {
		return err
	}
	words := strings.NewReplacer("refs/heads/", "the branch ", "refs/stash", "the stash")
	for ref := range strings.FieldsSeq(aside) {
		left = append(left, words.Replace(ref))
	}
	if len(left) > 0 {
		w.Header().Set(headerLeft, url.QueryEscape(phrase.List(left)))
	}
	tip, err := checkout.Line(ctx, "rev-list", "--max-count=1", "HEAD", "^"+base, "--")
	if err != nil || tip == "" {
		return err
	}
	var bundle spool.Spool
	defer bundle.Close()
	if err := code.WriteCommits(ctx, checkout, base, &bundle); err != nil {
		return fmt.Errorf("bundle the commits: %w", err)
	}
	w.Header().Set(headerCommit, tip)
	_, _ = io.Copy(w, io.NewSectionReader(&bundle, 0, bundle.Size())) // The runner refuses a bundle that is cut short.
	return nil
}

// stageAll stages every change, and names the repositories inside the checkout whose files it has left out.
// A repository that was started there, as a project's scaffolding may do, becomes an ordinary folder.
func stageAll(ctx context.Context, base string) (left []string, _ error) {
	nested, err := checkout.AddAll(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := checkout.Index(ctx)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Mode != git.Submodule {
			continue
		}
		given, _ := checkout.Optional(ctx, "rev-parse", "--verify", "--quiet", base+":"+entry.Path)
		if _, err := os.Stat(path.Join(Checkout, entry.Path, ".git")); err == nil && given != entry.ID {
			nested = append(nested, entry.Path)
		}
	}
	dissolved := false
	for _, folder := range nested {
		gitDir := path.Join(Checkout, folder, ".git")
		// A clone has a remote, and a worktree or a submodule has a file in place of its git folder.
		remotes, err := git.Repo{Dir: path.Dir(gitDir)}.Line(ctx, "remote")
		if info, statErr := os.Lstat(gitDir); err != nil || statErr != nil || !info.IsDir() || remotes != "" {
			left = append(left, "the repository "+folder)
			continue
		}
		_, err = checkout.Output(ctx, "update-index", "--force-remove", "--", folder)
		if err := errors.Join(err, os.RemoveAll(gitDir)); err != nil {
			return nil, err
		}
		dissolved = true
	}
	if dissolved {
		return stageAll(ctx, base)
	}
	return left, nil
}
