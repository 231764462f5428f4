//go:build unix

package gate

import (
	"net/url"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testpg"
)

const sortByName = "SELECT id FROM users ORDER BY name"

func statement(sql string) args { return args{"profile": "app", "sql": sql} }

func TestAQueueOnTheScreen(t *testing.T) {
	g := newGate(t)
	db := g.addSQLite()
	term := newTerminal(t, g.command("run"))
	term.Shows("mode: auto")
	a := g.connect()
	update := a.ask("sql_execute", statement("UPDATE users SET plan = 'team'"))
	wipe := a.ask("sql_execute", statement("DELETE FROM users"))
	term.answer(update, "y", "y")
	a.collect("done", update)
	term.Shows(wipe + ", from agent")
	a.call("pending", "gate_result", args{"ticket": wipe, "wait_seconds": 0})

	read := a.ask("sql_query", statement(sortByName))
	term.Shows("1 of 2 waiting")
	term.Press("Right")
	term.answer(read, "a", "Enter")
	a.collect("done", read)
	a.call("done", "sql_query", statement(sortByName+" DESC"))
	term.answer(wipe, "r", "keep the users", "Enter")
	wantIn(t, a.collect("denied", wipe).Text, "keep the users")

	g.ok("edit", "app", "--production")
	upgrade := a.ask("sql_execute", statement("UPDATE users SET plan = 'max'"))
	term.answer(upgrade, "y", "y", "Enter")
	wantIn(t, term.Shows("needs the exact name"), "PRODUCTION WRITE")
	if planOf(t, db) != "team" {
		t.Fatal("a write to production ran without its name")
	}
	term.Press("C-u", "app", "Enter")
	a.collect("done", upgrade)
	wantIn(t, g.ok("audit"), "such reads are allowed until", "approved by allowance")
}

func TestAllowingAndConfirmingHeadless(t *testing.T) {
	g := newGate(t)
	db := g.addSQLite()
	g.ok("edit", "app", "--production")
	wantIn(t, g.expect(2, g.command("pending")), "padlock gate run --headless")
	wantIn(t, g.expect(2, g.command("add", "sql", "app", "--dsn", "sqlite:app.db")), "gate edit app", "--replace")
	g.start("run", "--headless")
	a := g.connect()
	write := a.ask("sql_execute", statement("UPDATE users SET plan = 'team'"))
	wantIn(t, g.ok("pending"), "production", "changes: ")
	wantIn(t, g.expect(2, g.command("approve", write)), "--confirm")
	g.expect(2, g.command("approve", write, "--confirm", "api"))
	wantIn(t, g.expect(2, g.command("approve", write, "--confirm", "app", "--for", "5m")), "asked each time")
	if planOf(t, db) != "free" {
		t.Fatal("a write to production ran without its name")
	}
	g.ok("approve", write, "--confirm", "app")
	a.collect("done", write)

	read := a.ask("sql_query", statement(sortByName))
	wantIn(t, g.expect(2, g.command("approve", read, "--for", "2d")), "at most 8h")
	g.ok("approve", read, "--for", "5m")
	a.collect("done", read)
	a.call("done", "sql_query", statement(sortByName+" DESC"))
	wantIn(t, g.ok("allowed"), "sql_query on app", "users.name")
	wantIn(t, g.ok("revoke"), "Ended 1 allowance")
	wantIn(t, g.ok("allowed", "--json"), "[]")
	a.ask("sql_query", statement(sortByName))
}

func TestAnUpdateSeesTheSlowInsertThatWasApprovedFirst(t *testing.T) {
	g := newGate(t)
	server := testpg.Start(t)
	testpg.Exec(t, server.URL, usersTable+"CREATE ROLE app LOGIN PASSWORD '"+password+"'; GRANT ALL ON users TO app;")
	dsn, err := url.Parse(server.URL)
	must(t, err)
	dsn.User = url.UserPassword("app", password)
	g.ok("add", "sql", "app", "--dsn", dsn.String())
	g.start("run", "--headless")
	a := g.connect()
	insert := a.ask("sql_execute", statement(
		"INSERT INTO users (id, plan) SELECT max(i), 'new' FROM generate_series(1, 3000000) i"))
	update := a.ask("sql_execute", statement("UPDATE users SET plan = 'pro' WHERE plan = 'new'"))
	g.ok("approve", insert)
	g.ok("approve", update)
	wantIn(t, a.collect("done", update).Text, `"rows_affected":1`)
}
