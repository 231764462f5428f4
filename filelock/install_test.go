package filelock_test

import (
	"encoding/json"
	"testing"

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
		`{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "mine", "timeout": 5}]}]}, "x": {"hooks": {}}}`,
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
		`printf '#!/bin/sh\necho "${0##*/}"\nexit 0\n' > $h; chmod +x $h`:    "files check --staged\npre-commit\n",
		`printf '#!/bin/sh\necho mine\n' > m; chmod +x m; ln -s ../../m $h`:  "mine\nfiles check --staged\n",
		`printf '#!/usr/bin/env perl\nprint "mine\\n";\n' > $h; chmod +x $h`: "mine\nfiles check --staged\n",
		`printf '#!/bin/sh\necho disabled\n' > $h`:                           "files check --staged\n",
	} {
		r := newRepo(t)
		r.sh("mkdir .git/hooks; h=.git/hooks/pre-commit; " + setUp)
		equal(t, r.install("echo")[1].Added, true)
		equal(t, r.install("echo")[1].Added, false)
		equal(t, r.sh("git commit -q --allow-empty -m x"), want)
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
