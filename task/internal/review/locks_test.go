package review_test

import (
	"fmt"
	"testing"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/review"
)

func TestLockStateMayRecordOnlyWorkInScope(t *testing.T) {
	j := newJob(t)
	j.Commit(files{"src/a.py": "a = 1\n", "ci/b.json": "{}\n", "ci/c.json": "{}\n"})
	project, err := filelock.Open(j.Dir)
	j.must(err)
	defer project.Close()
	ctx, user := t.Context(), filelock.UserActor("someone")
	_, err = project.Lock(ctx, user, filelock.Change{State: filelock.LockedContext, Context: "settings"},
		j.Dir+"/src/a.py", j.Dir+"/ci/b.json")
	j.must(err)
	j.Commit(nil)
	j.nameHead(attest.BaseKey)
	unlock := func(name string) string {
		_, err := project.Update(ctx, user, filelock.Change{State: filelock.Unlocked, Reason: "needed"}, j.Dir+"/"+name)
		j.must(err)
		return j.Commit(nil)
	}

	honest := unlock("src/a.py")
	expectText(t, fmt.Sprint(j.expect(honest).Checks), "src/a.py (lifted)")
	j.expect(unlock("ci/b.json"), review.CheckScope)
	j.Git("reset", "--hard", honest)
	// A file with no header does not change when it is locked.
	_, err = project.Lock(ctx, user, filelock.Change{State: filelock.LockedContext, Context: "mine"},
		j.Dir+"/ci/c.json")
	j.must(err)
	j.expect(j.Commit(nil), review.CheckScope)
	j.Git("reset", "--hard", honest)
	j.expect(j.Commit(files{filelock.StateFile: "not lock state"}), review.CheckScope)
	j.Git("rm", "-r", ".reporepo")
	j.expect(j.Commit(nil), review.CheckScope)
}
