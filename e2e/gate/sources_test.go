//go:build unix

package gate

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testpg"
)

func TestSQLite(t *testing.T) {
	g := newGate(t)
	g.addSQLite()
	wantIn(t, g.expect(2, g.command("add", "mysql", "app", "--dsn", "x")), "choose from sql")
	checkDatabase(g)
}

func TestPostgreSQL(t *testing.T) {
	g := newGate(t)
	server := testpg.Start(t)
	testpg.Exec(t, server.URL, usersTable+"CREATE ROLE app LOGIN PASSWORD '"+password+"'; GRANT ALL ON users TO app;")
	dsn, err := url.Parse(server.URL)
	must(t, err)
	dsn.User = url.UserPassword("app", password)
	g.ok("add", "sql", "app", "--dsn", dsn.String(), "--sensitive", "users.name")
	saved, err := os.ReadFile(filepath.Join(g.dir, "console", "profiles", "app.toml"))
	must(t, err)
	g.seen.WriteString(string(saved) + g.ok("list", "--json"))
	checkDatabase(g)
}

func checkDatabase(g *gate) {
	g.start("run", "--headless")
	a := g.connect()
	sql := func(statement string) args { return args{"profile": "app", "sql": statement} }
	rows := a.approved("sql_query", sql("SELECT * FROM users ORDER BY id"))
	rows.Expect(g, map[string]any{"columns.2": "contact", "rows.0.0": 1, "rows.1.1": "pro"})
	wantIn(g, rows.String("rows.0.2")+rows.String("rows.0.3"), "⟦email:", "⟦value:")

	a.call("done", "sql_query", sql("SELECT contact AS c FROM users WHERE id = 1")).Expect(g,
		map[string]any{"rows.0.0": rows.String("rows.0.2")})
	wantIn(g, a.call("done", "sql_schema", args{"profile": "app"}).Text, "contact")
	for _, dodge := range []string{
		"SELECT substr(contact, 1, 3) FROM users", "SELECT id FROM users WHERE contact LIKE 'a%'",
		"SELECT id FROM users ORDER BY name", "SELECT id FROM users WHERE contact = '" + email + "'",
	} {
		ticket := a.ask("sql_query", sql(dodge))
		wantIn(g, g.ok("pending"), ticket, "sensitive")
		g.ok("deny", ticket, "--reason", "use the id")
		wantIn(g, a.collect("denied", ticket).Text, "use the id")
	}
	a.call("denied", "sql_query", sql("SELECT 1; DELETE FROM users"))
	a.approved("sql_execute", sql("UPDATE users SET plan = 'team' WHERE id = 1")).Expect(g,
		map[string]any{"facts.rows_affected": 1})
	a.call("done", "sql_query", sql("SELECT plan FROM users WHERE id = 1")).Expect(g,
		map[string]any{"rows.0.0": "team"})

	// A planted name has no shape: asked, refused or failed, it must not reach the log.
	const named = "'" + fullName + "'"
	insert := a.ask("sql_execute", sql("INSERT INTO users VALUES (3, 'gold', NULL, "+named+", NULL)"))
	wantIn(g, g.ok("pending"), "VALUES (3, 'gold', NULL, '⟦field:")
	g.ok("deny", insert)
	a.call("denied", "sql_query", sql("DELETE FROM users WHERE name IN ("+named+")"))
	a.call("failed", "sql_query", sql("SELECT id FROM absent WHERE name IN ("+named+")"))
	g.connect().ask("sql_execute", sql("INSERT INTO users (id, name) VALUES (4, "+named+")"))

	g.connect().ask("sql_query", sql("SELECT 1"))
	wantIn(g, g.ok("audit"), "approved by rule", "approved by token", "denied by token", "Verified")
}

func TestHTTPAndLogs(t *testing.T) {
	g := newGate(t)
	const token = "plain-planted-token"
	g.secrets = []string{token}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if sent != token {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, "%s by %s: %s %x %s",
			r.Method, email, sent, sent, base64.StdEncoding.EncodeToString([]byte(sent)))
	}))
	defer api.Close()
	log := "login " + email + " from " + address + "\nthe API was called with " + token + "\nlogout " +
		url.QueryEscape(email) + "\n"
	must(t, os.WriteFile(filepath.Join(g.work, "app.log"), []byte(log), 0o600))
	g.ok("add", "http", "api", "--url", api.URL, "--token", token, "--method", "GET,POST")
	g.ok("add", "log", "logs", "--root", ".")
	wantIn(t, g.expect(2, g.command("add", "file", "all", "--root", filepath.Dir(g.dir))), "gate's own folder")
	g.start("run", "--headless")
	a := g.connect()
	a.session.OK("gate_profiles", nil).Expect(t, map[string]any{"profiles.0.name": "api", "profiles.1.kind": "log"})

	wantIn(t, a.approved("http_request", args{"profile": "api", "path": "/me"}).Text, "GET by ⟦email:", "200")
	a.call("done", "http_request", args{"profile": "api", "path": "/me"})
	wantIn(t, a.approved("http_request", args{"profile": "api", "path": "/me", "method": "POST", "body": card}).Text,
		"POST by")
	a.call("denied", "http_request", args{"profile": "api", "path": "/me", "method": "DELETE"})

	wantIn(t, a.approved("file_list", args{"profile": "logs"}).Text, "app.log")
	pseudonym := strings.Fields(a.call("done", "file_read",
		args{"profile": "logs", "path": "app.log"}).String("text"))[1]
	wantIn(t, a.call("done", "file_tail", args{"profile": "logs", "path": "app.log", "limit": 1}).Text,
		"logout "+pseudonym)
	wantIn(t, a.call("done", "file_search", args{"profile": "logs", "pattern": pseudonym}).Text, "login", "logout")
	if found := a.call("done", "file_search",
		args{"profile": "logs", "pattern": "annab"}); strings.Contains(found.Text, "login") {
		t.Errorf("a filter saw clear text: %s", found.Text)
	}
}
