//go:build unix

package sql

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/internal/sourcetest"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
	"github.com/padlock-kit/padlock/internal/test/testmysql"
	"github.com/padlock-kit/padlock/internal/test/testpg"
)

func TestSQLite(t *testing.T) {
	t.Parallel()
	testEngine(t, newSQLite(t, fixture, fixtureFlags...))
	missing := filepath.Join(t.TempDir(), "missing.db")
	_, err := sourcetest.TryAdd(t, Kind(), "--dsn", "sqlite:"+missing)
	if _, absent := os.Stat(missing); err == nil || absent == nil {
		t.Errorf("a missing database gave %v", err)
	}
}

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	server := testpg.Start(t)
	db := inPostgres(t, server)(t, fixture, "--sensitive", "public.users.code", "--clear", "users.name")
	testEngine(t, db)
	if _, err := sourcetest.TryAdd(t, Kind(), "--dsn", server.URL); err == nil ||
		!strings.Contains(err.Error(), "superuser") {
		t.Errorf("a superuser gave %v", err)
	}
	admin := strings.Replace(db.Env.Secret, "gate:", "padlock:", 1)
	for _, power := range []string{"pg_read_server_files", "padlock", "EXECUTE ON FUNCTION pg_read_file(text)"} {
		testpg.Exec(t, admin, "GRANT "+power+" TO gate")
		db.query("select 1").Has(t, "plain role")
		testpg.Exec(t, admin, "REVOKE "+power+" FROM gate")
	}
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	server := testmysql.Start(t)
	db := inMariaDB(server)(t, fixture, fixtureFlags...)
	// The gate reads statements by the default rules, whatever the server's are.
	server.Exec(t, "SET GLOBAL sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'")
	db.query(`select "code", 'a\', code, \'' from users`).Has(t, `["code","a', code, '"]`)
	db.execute("update orders set user_id = 'x'").Has(t, "error 1366")
	testEngine(t, db)
	if _, err := sourcetest.TryAdd(t, Kind(), "--dsn", server.RootURL); err == nil ||
		!strings.Contains(err.Error(), "plain account") {
		t.Errorf("an account with every privilege gave %v", err)
	}
	server.Exec(t, "CREATE ROLE files; GRANT FILE ON *.* TO files; GRANT files TO test1; "+
		"SET DEFAULT ROLE files FOR test1")
	db.query("select 1").Has(t, "has FILE")
	for _, dsn := range []string{
		"mysql://gate:s3cret@tcp(127.0.0.1)/db", "mysql://gate:s3cret@127.0.0.1", "mariadb://127.0.0.1/db",
		"mysql://gate:s3cret@127.0.0.1/db?multiStatements=true", "mysql://gate:s3cret@127.0.0.1/db?tls=maybe",
	} {
		_, err := sourcetest.TryAdd(t, Kind(), "--dsn", dsn)
		if err == nil || !strings.Contains(err.Error(), "MySQL address") || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gave %v", dsn, err)
		}
	}
}

func testEngine(t *testing.T, db target) {
	if want := []string{"users.name", "users.email", "users.contact"}; !slices.Equal(db.marks(), want) {
		t.Errorf("found %v", db.Findings.Marked)
	}
	db.Do(agent.Request{Op: agent.SQLSchema}).Has(t, `["people","label",`, `true,false,true]`,
		`["orders","id",`).Lacks(t, "rowid")
	db.Do(agent.Request{Op: agent.SQLSchema, Table: "Orders"}).Has(t, `"total"`).Lacks(t, `"users"`, "true]")
	db.Do(agent.Request{Op: agent.SQLSchema, Table: "nothing"}).Has(t, "no table")
	t.Run("masking", func(t *testing.T) { testMasking(t, db) })
	t.Run("shown values", func(t *testing.T) { testShownValues(t, db) })
	t.Run("side doors", func(t *testing.T) { testSideDoors(t, db) })
	t.Run("bounds", func(t *testing.T) { testBounds(t, db) })
	t.Run("writes", func(t *testing.T) { testWrites(t, db) })
	t.Run("schema change", func(t *testing.T) { testSchemaChange(t, db) })
}

func testSideDoors(t *testing.T, db target) {
	copied := filepath.Join(t.TempDir(), "copy.db")
	doors := strings.ReplaceAll(`
		select 1; delete from orders
		commit
		lite: attach 'COPY' as other
		lite: vacuum into 'COPY'
		lite: pragma query_only = 0
		lite: select * from pragma_database_list
		lite: select data from 'sqlite_dbpage'
		pg: select set_config('transaction_read_only', 'off', true)
		pg: select pg_catalog."pg_read_file"('COPY')
		pg: copy users to 'COPY'
		my: select * from users into outfile 'COPY'
		my: select code into dumpfile 'COPY' from users limit 1
		my: select 1 /*! into outfile 'COPY' */
		my: select 1 /*M! into outfile 'COPY' */
		my: set global sql_mode = ''
		my: analyze delete from orders
		my: create or replace user other
		pg: alter role gate password 'known'`, "COPY", copied)
	db.each(t, doors, func(t *testing.T, text string) {
		db.query(text).Has(t, "error: ")
		db.execute(text).Has(t, "error: ")
	})
	db.query("with x as (select 1) delete from orders").Has(t, "sql_execute")

	// With the check of the words out of the way, the database still refuses.
	db.each(t, doors+"\ndelete from orders\ncreate table made (a int)", func(t *testing.T, text string) {
		if text == "commit" {
			return
		}
		conn, err := db.Source.(*settings).open(t.Context(), db.Env.Secret, false)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if _, err := conn.Run(t.Context(), &trace.Statement{Text: text}, discard{}); err == nil {
			t.Error("the database ran it")
		}
	})
	db.query("select count(*) from orders").Has(t, "[[3]]")
	if _, err := os.Stat(copied); err == nil {
		t.Error("a copy was made")
	}
}

type discard struct{}

func (discard) Columns([]string) error  { return nil }
func (discard) Row([]engine.Value) bool { return true }

func testBounds(t *testing.T, db target) {
	endless := "with recursive r(n) as (select 1 union all select n + 1 from r) "
	if db.tag == my { // MariaDB ends a recursion by itself.
		endless = "with recursive d(n) as (select 1 union all select n + 1 from d where n < 500), " +
			"r as (select a.n from d a, d b, d c, d e, d f) "
	}
	if o := db.query(endless + "select n from r"); len(o.Rows) != db.Env.Limits.Rows || !o.Truncated {
		t.Errorf("%d rows: %.200s", len(o.Rows), o)
	}
	switch db.tag {
	case pg:
		db.query("select repeat('x', 34000000)").Has(t, "larger than 32 MiB")
	case lite:
		db.query("select hex(zeroblob(17000000))").Has(t, "too big")
	}
	limits := db.Env.Limits
	defer func() { db.Env.Limits = limits }()
	db.Env.Limits.Time = 300 * time.Millisecond
	db.query(endless+"select count(*) from r").Has(t, "error: ")
}

func testWrites(t *testing.T, db target) {
	if o := db.execute("update orders set total = 0 where user_id = 1").Has(t,
		`"rows_affected":2`); o.Risk != source.Write {
		t.Errorf("risk %s", o.Risk)
	}
	db.query("select sum(total) from orders").Has(t, "[[3]]")
	db.each(t, `
		lite,pg: update users set name = 'Di' where id = 1 returning name, code, upper(code)
		my: delete from users where id = 3 returning name, code, upper(code)`, func(t *testing.T, text string) {
		o := db.execute(text).Has(t, `"rows_affected":1`, `"⟦`).Lacks(t, planted...)
		if !strings.Contains(o.Ask, "code") || db.tag != my && !strings.Contains(o.String(), `["Di","⟦`) {
			t.Errorf("asked %q: %s", o.Ask, o)
		}
	})
	if o := db.execute("create table notes (id integer primary key)"); o.Risk != source.DDL || o.Err != nil {
		t.Errorf("risk %s: %s", o.Risk, o)
	}
	db.execute("insert into notes values (1), (1)").Has(t, "constraint")
	db.execute("insert into notes with recursive r(n) as (select 1 union all select n + 1 from r where n < 300) "+
		"select n from r returning id").
		Has(t, `"rows_affected":300`, `"truncated":true`)
	db.query("select count(*) from notes").Has(t, "[[300]]")
	db.each(t, `
		lite: create trigger keep before delete on notes begin select raise(abort, 'kept'); select 1; end;
		alter table notes add column body text check (body <> '')`,
		func(t *testing.T, text string) { db.execute(text).Lacks(t, "error: ") })
}

func testSchemaChange(t *testing.T, db target) {
	db.admin("CREATE VIEW moving AS SELECT name AS x FROM users")
	plan, err := db.Source.Plan(db.Env, agent.Request{
		Op: agent.SQLQuery, SQL: "select 1 from moving where x like 'z%'",
	})
	if err != nil {
		t.Fatal(err)
	}
	if ask, err := plan.Inspect(t.Context()); ask != "" || err != nil {
		t.Fatal(ask, err)
	}
	db.admin("DROP VIEW moving; CREATE VIEW moving AS SELECT code AS x FROM users")
	if err := plan.Run(t.Context(), source.NewOutput(db.Env)); err == nil {
		t.Error("the query ran on its old approval")
	}
}

func BenchmarkQuery(b *testing.B) {
	db := newSQLite(b, fixture, fixtureFlags...)
	for b.Loop() {
		db.query("select * from buyers where total > 1").Has(b, "9.5")
	}
}
