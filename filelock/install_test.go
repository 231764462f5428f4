package filelock_test

import (
	"encoding/json"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/padlock-kit/padlock/filelock"
)

func (r repo) install(program string) []filelock.Installed {
	r.t.Helper()
	hooks, err := r.Install(r.t.Context(), program)
	r.want(err, nil)
	return hooks
}

func TestInstallOnlyAddsToSettings(t *testing.T) {
	t.Parallel()
	const name = ".claude/settings.json"
	r := newRepo(t)
	for _, before := range []string{
		"", "{}", "\uFEFF{\r\n  \"z\": 1.50,\r\n  \"a\": \"<\"\r\n}\r\n", `{"hooks": {"Stop": []}}`,
		`{"hooks": {"PreToolUse": []}}`,
		`{"hooks": {"PreToolUse": [{"matcher": "Bash", ` +
			`"hooks": [{"type": "command", "command": "mine", "timeout": 5}]}]}, "x": {"hooks": {}}}`,
	} {
		r.write(name, before)
		equal(t, r.install("padlock")[0].Added, true)
		equal(t, r.install("padlock")[0].Added, false)
		after, kept := []rune(r.read(name)), []rune(before)
		for _, c := range after {
			if len(kept) > 0 && kept[0] == c {
				kept = kept[1:]
			}
		}
		equal(t, string(kept), "")
		if after[0] == '\uFEFF' {
			after = after[1:]
		}
		equal(t, json.Valid([]byte(string(after))), true)
	}
	for _, bad := range []string{"{", "[]", `{"hooks": 1}`, `{"hooks": null}`, "{} // comment"} {
		r.write(name, bad)
		if _, err := r.Install(t.Context(), "padlock"); err == nil || r.read(name) != bad {
			t.Errorf("%q: error %v, now %q", bad, err, r.read(name))
		}
	}
}

func TestInstallKeepsAnExistingPreCommitHook(t *testing.T) {
	t.Parallel()
	for setUp, want := range map[string]string{
		`printf '#!/bin/sh\necho "${0##*/}"\nexit 0\n' > $h; chmod +x $h`:    "pre-commit\nfiles check --staged\n",
		`printf '#!/bin/sh\necho mine\n' > m; chmod +x m; ln -s ../../m $h`:  "mine\nfiles check --staged\n",
		`printf '#!/usr/bin/env perl\nprint "mine\\n";\n' > $h; chmod +x $h`: "mine\nfiles check --staged\n",
		`printf '#!/bin/sh\necho disabled\n' > $h`:                           "files check --staged\n",
	} {
		r := newRepo(t)
		r.sh("mkdir .git/hooks; h=.git/hooks/pre-commit; " + setUp)
		before := r.read(".git/hooks/pre-commit")
		equal(t, r.install("echo")[1].Added, true)
		equal(t, r.install("echo")[1].Added, false)
		equal(t, r.sh("git commit -q --allow-empty -m x"), want)
		_, err := r.Uninstall(t.Context())
		r.want(err, nil)
		equal(t, r.read(".git/hooks/pre-commit"), before)
	}
}

func TestInstallLeavesSharedHooksAlone(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.sh("git config core.hooksPath " + t.TempDir())
	if _, err := r.Install(t.Context(), "padlock"); err == nil {
		t.Fatal("installed into a folder outside the repository")
	}
}

func TestSharedHooksAdviceNamesAnAbsolutePath(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.sh("git config core.hooksPath " + t.TempDir())
	_, err := r.Install(t.Context(), "padlock")
	r.contains(err.Error(), "core.hooksPath "+r.path(".git/hooks"))
}

func TestInstallUsesAManagersSettingsAndUninstallRestoresThem(t *testing.T) {
	t.Parallel()
	const check = `"padlock files check --staged"`
	for _, c := range []struct{ name, before, want string }{
		{
			".pre-commit-config.yaml", "repos:\n-   repo: a\n    hooks:\n    -   id: black\n\n# CI\nci:\n  skip: []\n",
			`{"ci":{"skip":[]},"repos":[{"hooks":[{"id":"black"}],"repo":"a"},{"hooks":[{"always_run":true,"entry":` +
				check,
		},
		{".pre-commit-config.yaml", "\uFEFFrepos:\r\n  - repo: a\r\n", `{"repo":"a"},{"hooks":[{"always_run":true`},
		{
			"lefthook.yml", "pre-commit:\n    commands:\n        lint:\n            run: |\n              a\n" +
				"    parallel: true\n",
			`"pre-commit":{"commands":{"lint":{"run":"a\n"},"zz-padlock":{"run":` + check + `}},"parallel":true}`,
		},
		{"lefthook.yml", "# Only a comment.\n", `{"commit-msg":{"commands":{"zz-padlock":{"run":` + check},
		{
			"lefthook.yml", "pre-commit:\n  jobs:\n    - run: a\n",
			`{"commands":{"zz-padlock":{"run":` + check + `}},"jobs"`,
		},
		{"lefthook.json", "{\n  \"colors\": false\n}\n", `"pre-commit":{"commands":{"zz-padlock":{"run":` + check},
		{".claude/settings.json", "{\n  \"a\": 1\n}\n", "padlock files hook"},
	} {
		r := newRepo(t, c.name, c.before)
		r.install("padlock")
		installed := r.read(c.name)
		r.install("padlock")
		equal(t, r.read(c.name), installed)
		var settings map[string]any
		r.want(yaml.Unmarshal([]byte(installed), &settings), nil)
		asJSON, _ := json.Marshal(settings)
		r.contains(string(asJSON), c.want)
		_, err := r.Uninstall(t.Context())
		r.want(err, nil)
		equal(t, r.read(c.name), c.before)
		equal(t, r.sh("find .git/hooks .claude -type f ! -path '"+c.name+"'"), "")
	}
}

func TestInstallUsesHuskysScripts(t *testing.T) {
	t.Parallel()
	const generated = "#!/bin/sh\nsh -e \"$(dirname \"$0\")/../pre-commit\"\n"
	r := newRepo(t, ".husky/pre-commit", "echo lint\n", ".husky/_/pre-commit", generated)
	r.sh("chmod +x .husky/_/pre-commit; git config core.hooksPath .husky/_")
	r.install("echo")
	equal(t, r.read(".husky/_/pre-commit"), generated)
	equal(t, r.sh("git commit -q --allow-empty -m x"), "lint\nfiles check --staged\n")
}

func TestInstallMovesAReleasedCheckToTheEnd(t *testing.T) {
	t.Parallel()
	r := newRepo(t, ".git/hooks/pre-commit", "#!/bin/sh\necho files check --staged || exit $?\necho mine\n")
	r.sh("chmod +x .git/hooks/pre-commit")
	r.install("echo")
	equal(t, r.sh("git commit -q --allow-empty -m x"), "mine\nfiles check --staged\n")
}
