package doctor

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/mcpcmd"
	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/task"
)

// checkProject checks git, and the project that holds the working directory.
func (r *report) checkProject(ctx context.Context) {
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
	r.checkHosts(project.Dir())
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
	if !(git.Repo{}).KnowsUser(ctx) {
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
	scope, _ := project.Scope() // 'padlock files check' reports a scope that cannot be read.
	locked := slices.ContainsFunc(records, func(l filelock.Record) bool { return l.State != filelock.Unlocked })
	if task.InTaskCheckout(ctx, project.Dir()) {
		r.add(hooksTopic, fine, "this is a task's checkout, which needs none: 'padlock files check' and the "+
			"sender's review find a change that breaks its scope or a lock")
		return
	} else if !locked && !scope.InForce() {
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
		r.add(hooksTopic, broken,
			"the hook that guards locks and scopes is missing from %s; run 'padlock files install'",
			phrase.List(files))
	case notOnPath != nil:
		r.add(hooksTopic, absent, "they are installed, but padlock is not on your PATH; add it, or a hook that "+
			"does not give its full path will block every edit")
	default:
		r.add(hooksTopic, fine, "edits, commits and merges are checked against the file locks")
	}
}

func (r *report) checkHosts(project string) {
	here, _ := filepath.Abs(".") // The project was found from it.
	setUps := mcpcmd.SetUps(project, here)
	if len(setUps) == 0 {
		r.add(mcpTopic, absent, "no agent starts lockermcp here; 'padlock mcp config' prints the set-up")
	}
	for _, s := range setUps {
		place := s.Host + ", in " + s.File
		strangers := slices.DeleteFunc(s.AcceptFrom, func(name string) bool {
			return r.colleagues == nil || r.colleagues[strings.ToLower(strings.TrimSpace(name))]
		})
		switch {
		case s.Fault != nil:
			r.fail(mcpTopic, place+": ", s.Fault)
		case len(strangers) > 0:
			r.add(mcpTopic, absent, "%s, accepts tasks from %s, but nobody has joined under that name; "+
				"correct it, or have them join", place, phrase.List(strangers))
		case s.Member != "":
			r.add(mcpTopic, fine, "%s, acts as %s", place, s.Member)
		case r.joined && !s.Unchecked:
			r.add(mcpTopic, absent,
				"%s, has no tools for tasks; to add them, set LOCKER_TOOLS to pads,tasks in its env", place)
		default:
			r.add(mcpTopic, fine, "%s, starts lockermcp", place)
		}
	}
}
