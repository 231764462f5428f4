package filelock_test

import (
	"context"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/filelock"
)

func TestALockedFolderCoversNewFiles(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "api/a.py", "a\n", "api/deep/b.py", "b\n", "apis.py", "", ".gitignore", "*.pyc\n", "api/a.pyc", "")
	r.lock(filelock.LockedContext, "api")
	equal(t, r.read("api/a.py"), "a\n")
	r.sh("git add -A; git commit -qm start; git checkout -qb work; echo >> api/a.pyc")
	r.want(r.guard("api/deep/b.py"), filelock.ErrRefused)
	r.want(r.guard("api/new/c.py"), filelock.ErrRefused)
	r.want(r.guard("apis.py"), nil)
	r.write("api/new/c.py", "c\n")
	r.checkEveryWay("changed:c.py")

	r.grantedEdit("api/new/c.py", "c", "d")
	r.grantedEdit("api/a.py", "a", "e")
	r.want(r.update(agent, unlock, "api/deep/b.py"), nil)
	r.sh("rm api/deep/b.py")
	r.checkEveryWay("+edited:a.py +lifted:b.py +edited:c.py")

	r.want(r.update(agent, finalize, "api/"), nil)
	equal(t, r.request("api/d.py", 100), false)
	r.want(r.guard("api/deep/b.py"), nil)
	r.want(r.update(agent, unlock, "api/e.py"), filelock.ErrNeedsPerson)
	r.want(r.update(agent, unlock, "api"), filelock.ErrNeedsPerson)
	r.sh("git add -A; git commit -qm final; git branch -f main")
	r.want(r.update(person, unlock, "api"), nil)
	r.want(r.guard("api/a.py"), nil)
	r.write("api/d.py", "d\n")
	r.write("api/f.py", "f\n")
	r.lock(filelock.Locked, "api")
	r.passes("main")
}

func TestALockedGlobCoversWhatItMatches(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "db/1.sql", "one\n", "db/notes.txt", "", "app/[id].tsx", "x\n")
	r.lock(filelock.Locked, "db/*.sql", "app/[id].tsx")
	equal(t, r.record("db/*.sql").Kind+","+r.record("app/[id].tsx").Kind, "glob,")
	r.sh("git add -A; git commit -qm start; git checkout -qb work; echo >> db/notes.txt; echo > db/2.sql")
	r.want(r.guard("db/3.sql"), filelock.ErrRefused)
	r.want(r.guard("db/notes.txt"), nil)
	r.check(working, "changed:2.sql")
	// A lock of its own does not excuse a file that was added under a final glob.
	r.want(r.Forge(t.Context(), "db/2.sql", filelock.Event{State: filelock.Locked, Context: "the purpose"}), nil)
	r.checkEveryWay("changed:2.sql")
}

func TestLockingLeavesFragileFilesAsTheyAre(t *testing.T) {
	t.Parallel()
	files := []string{
		"chart.yaml", "{{- if true -}}\na: 1\n{{- end }}\n", "vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n31\n",
		"sops.yaml", "a: ENC[x]\nsops: {}\n", "secret.sh", "$ANSIBLE_VAULT;1.1;AES256\n31\n",
		"jinja.py", "{%- if a -%}\nx\n", "V1__init.sql", "select 1;\n", "facts.pl", "a(b).\n",
		"signed.ps1", "echo 1\n# SIG # Begin signature block\n", "unpack.sh", "#!/bin/sh\ntail -n +3 \"$0\"\nx\n",
		"testdata/want.go", "package a\n", "prompt.md", "Say hello.\n", "gen.go", "// Code generated. DO NOT EDIT.\n",
	}
	r := newRepo(t, files...)
	for i := 0; i < len(files); i += 2 {
		r.lock(filelock.Locked, files[i])
		equal(t, r.read(files[i]), files[i+1])
		r.want(r.guard(files[i]), filelock.ErrRefused)
	}
}

func TestHeadersCanBeTurnedOff(t *testing.T) {
	r := lockedRepo(t)
	rewritten, err := r.SetHeaders(t.Context(), agent, false)
	r.want(err, nil)
	equal(t, strings.Join(rewritten, " "), "open.py src/final.py")
	r.lock(filelock.Locked, "free.py")
	equal(t, r.read("src/final.py")+r.read("free.py"), "x = 1\nz = 1\n")
	r.checkEveryWay("")
	_, err = r.SetHeaders(t.Context(), agent, true)
	r.want(err, nil)
	r.contains(r.read("free.py"), "STATE=locked\n")
}

// endsAfter is a context that ends once a file exists, as if a signal came at that moment.
type endsAfter struct {
	context.Context
	written func() bool
}

func (c endsAfter) Err() error {
	if c.written() {
		return context.Canceled
	}
	return nil
}

func TestAnInterruptedLockLeavesNothing(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "a.py", "a\n", "b.py", "b\n")
	r.commit()
	ctx := endsAfter{t.Context(), func() bool { return r.read("a.py") != "a\n" }}
	_, err := r.Lock(ctx, agent, filelock.Change{Context: "c"}, "a.py", "b.py")
	r.want(err, context.Canceled)
	equal(t, r.sh("git status --porcelain"), "")
}
