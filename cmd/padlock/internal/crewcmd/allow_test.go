package crewcmd

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/internal/test/gittest"
)

func TestAllowanceFromGrantToLog(t *testing.T) {
	repo, stateDir := gittest.New(t), t.TempDir()
	repo.Commit(nil)
	allow := func(args ...string) string {
		t.Helper()
		var out bytes.Buffer
		cmd := allowCommand()
		cmd.SetArgs(append(args, "--state-dir", stateDir))
		cmd.SetOut(&out)
		cmd.SetErr(io.Discard)
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			t.Fatalf("%q: %v", args, err)
		}
		return out.String()
	}
	var given crew.Allowance
	if err := json.Unmarshal([]byte(allow("merge", "--repo", repo.Dir, "--json")), &given); err != nil {
		t.Fatal(err)
	}
	if given.Branch != "main" || time.Until(given.Expires) > crew.DefaultAllowanceLifetime {
		t.Errorf("the defaults gave %+v", given)
	}
	before, _, after := allow(), allow("off", given.ID), allow()
	if !strings.Contains(before, given.ID) || after != "" {
		t.Errorf("listed %q, and after the revocation %q", before, after)
	}
	if log := allow("log"); !strings.Contains(log, "granted") || !strings.Contains(log, "revoked") {
		t.Errorf("the log is %q", log)
	}
}
