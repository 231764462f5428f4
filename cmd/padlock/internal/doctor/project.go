package doctor

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/mcpcmd"
	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/phrase"
)

// checkProject checks git, and the project that holds the working directory.
func (r *report) checkProject(ctx context.Context, joined bool) {
	hasGit := r.checkGit(ctx)
	project, err := filelock.Open(".")
	if err != nil {
		r.fail(hooksTopic, "", err)
		return
	}
	defer project.Close()
	if hasGit {
		r.checkHooks(ctx, project)
	}
	r.checkHosts(project.Dir(), joined)
}

// checkGit reports whether git can be used.
func (r *report) checkGit(ctx context.Context) bool {
	version, recent, err := git.Version(ctx)
	if err != nil {
		r.add(gitTopic, broken, "%v; install git %s or later", err, git.OldestVersion)
		return false
	} else if !recent {
		r.add(gitTopic, broken, "version %s is too old; install git %s or later", version, git.OldestVersion)
		return false
	}
	if _, err := (git.Repo{}).Output(ctx, "var", "GIT_COMMITTER_IDENT"); err != nil {
		r.add(gitTopic, absent, "version %s does not know who you are, which a merge commit needs; "+
			"set user.name and user.email with 'git config --global'", version)
	} else {
		r.add(gitTopic, fine, "version %s", version)
	}
	return true
}

func (r *report) checkHooks(ctx context.Context, project *filelock.Project) {
	records, err := project.List()
	if err != nil {
		r.add(hooksTopic, broken, "%v; 'padlock files check' names each damaged lock", err)
		return
	}
	if !slices.ContainsFunc(records, func(l filelock.Record) bool { return l.State != filelock.Unlocked }) {
		r.add(hooksTopic, fine, "no file is locked here, so none is needed")
		return
	}
	missing, err := project.MissingHooks(ctx)
	var files []string
	for _, hook := range missing {
		name, _ := filepath.Rel(project.Dir(), hook.Path) // Both paths are absolute.
		files = append(files, name)
	}
	_, notOnPath := exec.LookPath("padlock")
	switch {
	case err != nil:
		r.fail(hooksTopic, "", err)
	case len(missing) > 0:
		r.add(hooksTopic, broken, "files are locked, but the hook is missing from %s; run 'padlock files install'",
			phrase.List(files))
	case notOnPath != nil:
		r.add(hooksTopic, absent, "they are installed, but one that runs plain 'padlock' would block every edit; "+
			"put padlock on your PATH")
	default:
		r.add(hooksTopic, fine, "edits, commits and merges are checked against the file locks")
	}
}

func (r *report) checkHosts(project string, joined bool) {
	setUps := mcpcmd.SetUps(project)
	if len(setUps) == 0 {
		r.add(hostTopic, absent, "no agent host starts lockermcp here; 'padlock mcp config' prints the set-up")
	}
	for _, s := range setUps {
		place, remedy := s.Host+", in "+s.File, "'padlock mcp config "+s.HostID+"' prints"
		switch {
		case s.Fault != nil:
			r.add(hostTopic, broken, "%s: %v; %s a set-up that works", place, s.Fault, remedy)
		case s.Member != "":
			r.add(hostTopic, fine, "%s, acts as %s", place, s.Member)
		case joined:
			r.add(hostTopic, absent, "%s, has no tools for tasks; %s a set-up that has", place, remedy)
		default:
			r.add(hostTopic, fine, "%s, starts lockermcp", place)
		}
	}
}
