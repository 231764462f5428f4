//go:build unix

package gate

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// The folder in testdata/released.zip was written by the first release, whose console
// was killed while a ticket waited. Its keys and its token guard nothing, and
// are in an archive so that the source tree holds no file that looks like a secret.
func TestAFolderOfTheFirstReleaseOpensWhole(t *testing.T) {
	g := newGate(t)
	released, err := zip.OpenReader("testdata/released.zip")
	must(t, err)
	defer released.Close()
	for _, role := range []string{"console", "hub"} {
		must(t, os.RemoveAll(filepath.Join(g.dir, role)))
		folder, err := fs.Sub(released, role)
		must(t, err)
		must(t, os.CopyFS(filepath.Join(g.dir, role), folder))
	}
	want, err := fs.ReadFile(released, "audit.json")
	must(t, err)
	if got, err := g.command("audit", "--json").Output(); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("the log reads differently (%v):\n%s", err, got)
	}
	wantIn(t, g.ok("audit"), "Verified 11 entries, of which the hub vouches for 10")

	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer made-up-test-token" {
			_, _ = w.Write([]byte("welcome back"))
		}
	}))
	defer api.Close()
	database := filepath.Join(g.work, "app.db")
	createUsers(t, database)
	for name, target := range map[string]string{"app": database, "api": api.URL} {
		text, err := os.ReadFile(g.profile(name))
		must(t, err)
		text = regexp.MustCompile(`/tmp/.*/app\.db|http://127\.0\.0\.1:\d+`).ReplaceAllLiteral(text, []byte(target))
		must(t, os.WriteFile(g.profile(name), text, 0o600))
	}

	g.start("run", "--headless")
	a := g.connect()
	wantIn(t, a.collect("denied", "mxd6mbzpgjvliiwo").Text, "stopped before a decision")
	wantIn(t, a.approved("http_request", args{"profile": "api", "path": "/"}).Text, "welcome back")
	const bob = "⟦email:uykkzgn2xfdi⟧" // as in the released log
	wantIn(t, a.approved("sql_query", args{"profile": "app", "sql": "SELECT contact, name FROM users"}).Text, bob)
	wantIn(t, a.call("denied", "gate_reveal", args{"profile": "app", "pseudonym": bob}).Text, "never reveals")
	wantIn(t, g.ok("audit"), "Verified 19 entries, of which the hub vouches for 19")

	// The released default size gives way to today's, and a size that a person chose stays.
	g.ok("add", "sql", "app", "--dsn", "sqlite:app.db", "--replace")
	g.ok("edit", "api", "--production")
	for name, parts := range map[string][]string{
		"app": {"max_bytes = 32768", "never_reveal = true", "'users.name'", "'The shop'"},
		"api": {"max_bytes = 9000", "read_only = true", "production = true"},
	} {
		text, err := os.ReadFile(g.profile(name))
		must(t, err)
		wantIn(t, string(text), parts...)
	}
}

func (g *gate) profile(name string) string {
	return filepath.Join(g.dir, "console", "profiles", name+".toml")
}
