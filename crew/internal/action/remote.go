package action

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/internal/git"
)

// remote is where a checkout pushes to.
type remote struct {
	name string
	// url may hold credentials. Only shown may appear in a question, a record or an error.
	url, shown string
	secrets    []string
}

// findRemote chooses the remote as git push does.
func findRemote(ctx context.Context, repo git.Repo, branch string) (remote, error) {
	listed, err := repo.Output(ctx, "remote")
	if err != nil {
		return remote{}, err
	}
	names, name := strings.Fields(listed), "origin"
	if len(names) == 1 {
		name = names[0]
	}
	for _, key := range []string{"branch." + branch + ".pushRemote", "remote.pushDefault",
		"branch." + branch + ".remote"} {
		chosen, err := repo.Optional(ctx, "config", "--get", key)
		if err != nil {
			return remote{}, err
		} else if slices.Contains(names, chosen) {
			name = chosen
			break
		}
	}
	if !slices.Contains(names, name) {
		return remote{}, fmt.Errorf("%s has no remote to push to; add one with `git remote add origin URL`", repo.Dir)
	}
	url, err := repo.Line(ctx, "remote", "get-url", "--push", "--all", "--", name)
	if err != nil {
		return remote{}, err
	} else if strings.Contains(url, "\n") {
		return remote{}, fmt.Errorf("the remote %s pushes to several URLs, and the crew acts on only one", name)
	}
	found := remote{name: name, url: url}
	found.shown, found.secrets = withoutCredentials(url)
	if !strings.Contains(url, ":") && !filepath.IsAbs(url) {
		// gh would take a relative path for the name of a repository on GitHub.
		found.shown = filepath.Join(repo.Dir, url)
	}
	return found, nil
}

// withoutCredentials does not use net/url, which refuses some URLs that git accepts.
func withoutCredentials(url string) (shown string, secrets []string) {
	scheme, rest, isURL := strings.Cut(url, "://")
	if !isURL {
		return url, nil
	}
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndex(authority, "@"); at >= 0 {
		user, password, hasPassword := strings.Cut(rest[:at], ":")
		rest = rest[at+1:]
		if hasPassword {
			secrets = append(secrets, password)
		}
		if strings.Contains(scheme, "ssh") {
			rest = user + "@" + rest
		} else {
			secrets = append(secrets, user) // A forge takes a token as the user's name too.
		}
	}
	if address, query, found := strings.Cut(rest, "?"); found && strings.HasPrefix(scheme, "http") {
		rest, secrets = address, append(secrets, query)
	}
	return scheme + "://" + rest, secrets
}

// redact removes credentials from git's words, which an agent will read.
func (r remote) redact(text string) string {
	const shortestSecret = 8 // A shorter word, such as the user name "git", would match ordinary text.
	text = strings.ReplaceAll(text, r.url, r.shown)
	for _, secret := range r.secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}

// remoteBranches asks the remote for the commit of each of its branches.
func (c checkout) remoteBranches(ctx context.Context) (map[string]string, error) {
	if err := errors.Join(c.needBranch(), c.remoteErr); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	// The remote's name would stand for the URL that it fetches from, which may be another.
	listed, err := c.repo.Output(ctx, "ls-remote", "--heads", "--", c.remote.url)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %.1000s", c.remote.shown, c.remote.redact(err.Error()))
	}
	branches := make(map[string]string)
	for line := range strings.Lines(listed) {
		commit, branch, found := strings.Cut(strings.TrimSuffix(line, "\n"), "\t"+branchPrefix)
		if found && git.IsCommitID(commit) {
			branches[branch] = commit
		}
	}
	return branches, nil
}
