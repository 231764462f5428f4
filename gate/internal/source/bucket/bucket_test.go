//go:build unix

package bucket

import (
	"fmt"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source/internal/sourcetest"
	"github.com/padlock-kit/padlock/internal/test/testserver"
)

const secretKey = "plain-words-only"

func flags(endpoint, root, secret string) []string {
	return []string{"--endpoint", endpoint, "--root", root, "--access-key-id", "gate", "--secret-access-key", secret}
}

func TestFileToolsReadABucket(t *testing.T) {
	stored := map[string]string{
		"web/a b+é.log":          "start\nlogin ada@example.com " + secretKey + "\n",
		"web/2027/customers.csv": "id,name\n1,Ann\n",
		"web/big":                strings.Repeat(strings.Repeat("x", 1000)+"\n", 17<<10) + "the end\n",
		"web/blob":               "a\x00b",
		"web-private/x":          "hidden words", "outside": "hidden words", "web/../outside": "hidden words",
	}
	for i := range 1100 { // more than a page of the listing
		stored[fmt.Sprintf("many/%04d", i)] = ""
	}
	endpoint := testserver.S3(t, "logs", secretKey, stored)
	logs := sourcetest.Add(t, Kind(), flags(endpoint, "s3://logs/web/", secretKey)...)
	logs.Do(agent.Request{Op: agent.FileList}).Has(t, `["2027","folder",0,null],["a b+é.log","file",45,"2`)
	if !logs.Do(agent.Request{Op: agent.FileRead, Path: "a b+é.log", Line: 2}).
		Has(t, `"login ⟦email:`, "⟦secret:").ByRule() {
		t.Error("a read was asked")
	}
	logs.Do(agent.Request{Op: agent.FileTail, Path: "big", Limit: 1}).Has(t, `"the end\n"`)
	logs.Do(agent.Request{Op: agent.FileSearch, Path: "2027", Pattern: "^1,"}).
		Has(t, `[["2027/customers.csv",2,"1,⟦field:`)
	logs.Do(agent.Request{Op: agent.FileSearch, Pattern: "hidden|ada@"}).Has(t, `"rows":[]`, `"not_searched":"blob"`)
	for _, op := range Kind().Ops {
		for _, path := range []string{"../outside", "/outside", "../web-private/x", "%2e%2e/outside", "missing"} {
			logs.Do(agent.Request{Op: op, Path: path, Pattern: "."}).Has(t, "error: ")
		}
	}

	whole := sourcetest.Add(t, Kind(), flags(endpoint, "s3://logs", secretKey)...)
	whole.Do(agent.Request{Op: agent.FileList, Path: "many"}).Has(t, `"next_line":201`)
	whole.Do(agent.Request{Op: agent.FileList, Path: "many", Line: 1100}).Has(t, `[["1099",`).Lacks(t, "next_line")
}

func TestAddNamesWhatIsWrong(t *testing.T) {
	endpoint := testserver.S3(t, "logs", secretKey, nil)
	// This machine's own key must never stand in for a missing one.
	t.Setenv("AWS_ACCESS_KEY_ID", "gate")
	t.Setenv("AWS_SECRET_ACCESS_KEY", secretKey)
	for want, arguments := range map[string][]string{
		"403 SignatureDoesNotMatch; check the key": flags(endpoint, "s3://logs", "another-secret"),
		"404 NoSuchBucket":                         flags(endpoint, "s3://other", secretKey),
		"give a key":                               flags(endpoint, "s3://logs", ""),
		"root must be":                             flags(endpoint, "s3://logs/../x", secretKey),
		"endpoint must be":                         flags("localhost", "s3://logs", secretKey),
	} {
		if _, err := sourcetest.TryAdd(t, Kind(), arguments...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
