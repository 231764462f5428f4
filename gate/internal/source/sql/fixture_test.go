//go:build unix

package sql

import (
	"database/sql"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source/internal/sourcetest"
	"github.com/padlock-kit/padlock/internal/test/testmysql"
	"github.com/padlock-kit/padlock/internal/test/testpg"
)

// The values of users.code have no shape, so only tracing can hide them.
const fixture = `
	CREATE TABLE users (id integer PRIMARY KEY, name text, email text, code text, contact text, joined date,
		short text GENERATED ALWAYS AS (substr(code, 1, 5)) STORED);
	CREATE TABLE orders (id integer PRIMARY KEY, user_id integer, total real, code text);
	INSERT INTO users (id, name, email, code, contact, joined) VALUES
		(1, 'Ada', 'ada@example.com', 'zebra-one', 'write to a@example.org', '2024-05-06'),
		(2, 'Bob', 'bob@example.com', 'zebra-two', NULL, '2024-06-07'), (3, 'Cy', NULL, 'zebra-two', NULL, NULL);
	INSERT INTO orders VALUES (1, 1, 9.5, 'open-a'), (2, 1, 20, 'open-b'), (3, 2, 3, 'open-c');
	CREATE VIEW people AS SELECT id, name, code AS label FROM users;
	CREATE VIEW buyers AS SELECT p.label AS tag, o.total FROM people p JOIN orders o ON o.user_id = p.id;
	CREATE VIEW shouted AS SELECT id, upper(code) AS loud FROM users;`

var planted = []string{"zebra", "ZEBRA", "arbez", "7A656272", "7a656272", "122", "@example"}

type target struct {
	*sourcetest.Profile
	tag   string                  // marks the lines of a list that are for this engine
	admin func(statements string) // changes the database behind the gate's back
}

func (db target) query(text string) sourcetest.Outcome {
	return db.Do(agent.Request{Op: agent.SQLQuery, SQL: text})
}

func (db target) execute(text string) sourcetest.Outcome {
	return db.Do(agent.Request{Op: agent.SQLExecute, SQL: text})
}

func (db target) marks() (names []string) {
	for _, mark := range db.Findings.Marked {
		names = append(names, mark.Name)
	}
	return names
}

// The tags of the engines.
const lite, pg, my = "lite", "pg", "my"

var tagged = regexp.MustCompile(`^((?:(?:lite|pg|my),?)+): `)

// lines returns the lines of a list that apply to an engine. A line that is only
// for some starts with their tags, as in "lite,pg: ". One that starts with "…"
// continues the line before it.
func lines(list, tag string) (kept []string) {
	list = regexp.MustCompile(`\n\s*…`).ReplaceAllString(list, "")
	for line := range strings.Lines(strings.TrimSpace(list)) {
		line = strings.TrimSpace(line)
		if tags := tagged.FindString(line); line != "" && (tags == "" || strings.Contains(tags, tag)) {
			kept = append(kept, line[len(tags):])
		}
	}
	return kept
}

func (db target) each(t *testing.T, list string, test func(t *testing.T, text string)) {
	for _, line := range lines(list, db.tag) {
		t.Run(line, func(t *testing.T) { test(t, line) })
	}
}

// create makes a database from a list of statements, and adds it with these flags.
type create func(t testing.TB, statements string, flags ...string) target

// engines start a server if they need one, and return the way to make databases in it.
var engines = map[string]func(testing.TB) create{
	lite: func(testing.TB) create { return newSQLite }, pg: startPostgres, my: startMariaDB,
}

func onEachEngine(t *testing.T, test func(t *testing.T, create create)) {
	t.Parallel()
	for tag, start := range engines {
		t.Run(tag, func(t *testing.T) { test(t, start(t)) })
	}
}

func add(t testing.TB, tag, dsn string, admin func(string), statements string, flags []string) target {
	admin(strings.Join(lines(statements, tag), "\n"))
	return target{sourcetest.Add(t, Kind(), append(flags, "--dsn", dsn)...), tag, admin}
}

// fixtureFlags mark a column that no name gives away, and clear one that its name does.
var fixtureFlags = []string{"--sensitive", "Users.Code", "--clear", "users.name"}

func newSQLite(t testing.TB, statements string, flags ...string) target {
	file := filepath.Join(t.TempDir(), "app #1.db")
	admin := func(statements string) {
		db, err := sql.Open("sqlite", "file:"+url.PathEscape(file)+"?_pragma=synchronous(0)")
		if err == nil {
			defer db.Close()
			_, err = db.Exec(statements)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return add(t, lite, "sqlite:"+file, admin, statements, flags)
}

func startPostgres(t testing.TB) create { return inPostgres(t, testpg.Start(t)) }

func inPostgres(t testing.TB, server *testpg.Server) create {
	testpg.Exec(t, server.URL, "CREATE ROLE gate LOGIN PASSWORD '"+testpg.Password+"'")
	return func(t testing.TB, statements string, flags ...string) target {
		url := server.Database(t)
		testpg.Exec(t, url, "GRANT ALL ON SCHEMA public TO gate")
		dsn := strings.Replace(url, "padlock:", "gate:", 1)
		return add(t, pg, dsn, func(statements string) { testpg.Exec(t, dsn, statements) }, statements, flags)
	}
}

func startMariaDB(t testing.TB) create { return inMariaDB(testmysql.Start(t)) }

func inMariaDB(server *testmysql.Server) create {
	return func(t testing.TB, statements string, flags ...string) target {
		db := server.Database(t)
		return add(t, my, db.URL, func(statements string) { db.Exec(t, statements) }, statements, flags)
	}
}
