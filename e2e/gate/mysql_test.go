//go:build unix

package gate

import (
	"regexp"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testmysql"
)

func TestMariaDBOnDefaultSettings(t *testing.T) {
	g := newGate(t)
	g.secrets = []string{testmysql.Password}
	server := testmysql.Start(t)
	db := server.Database(t)
	db.Exec(t, usersTable+`UPDATE users SET note = '{"dbPass": "`+password+`"}' WHERE id = 2`)
	wantIn(t, g.expect(2, g.command("add", "sql", "shop", "--dsn", server.RootURL)), "plain account")
	wantIn(t, g.ok("add", "sql", "shop", "--dsn", db.URL), "users.name", "named like")
	g.start("run", "--headless")
	a := g.connect()
	query := func(text string) args { return args{"profile": "shop", "sql": text} }

	rows := a.approved("sql_query", query("select id, name, plan, contact, note from users order by id")).Text
	wantIn(t, rows, `"free"`, "⟦email:", "dbPass")
	name := regexp.MustCompile(`⟦value:\w+⟧`).FindString(rows)
	wantIn(t, a.call("done", "sql_query", query("select plan from users where name = '"+name+"'")).Text, `[["free"]]`)
	a.call("done", "sql_query", query("select name, count(*) from users group by name"))
	address := regexp.MustCompile(`⟦email:\w+⟧`).FindString(rows)
	for status, guess := range map[string]string{
		"done":   "select concat('annabel.lee@', 'example', '.org')",
		"failed": "select 1 as a from users where `" + email + "`",
	} {
		if text := a.call(status, "sql_query", query(guess)).Text; !strings.Contains(text, "⟦email:") ||
			strings.Contains(text, address) {
			t.Errorf("a guess is confirmed, or not masked: %s", text)
		}
	}
	a.call("denied", "sql_query", query("select 1 /*M! , name */ from users"))
	a.call("denied", "sql_execute", query("select * from users into outfile 'copy'"))
	a.ask("sql_query", query("select id from users where name like 'A%'"))

	a.ask("gate_reveal", args{"profile": "shop", "pseudonym": name})
	write := a.ask("sql_execute", query("update users set plan = 'team' where name = '"+name+"' and id = 1"))
	wantIn(t, g.ok("pending"), "users.name", "1 row")
	g.ok("approve", write)
	wantIn(t, a.collect("done", write).Text, `"rows_affected":1`)

	db.Exec(t, "ALTER TABLE users RENAME COLUMN name TO label")
	a.ask("sql_query", query("select label from users"))
	if pending := g.ok("pending"); !strings.Contains(pending, "under a new name") {
		t.Errorf("the ticket does not say that a column was renamed:\n%s", pending)
	}
}
