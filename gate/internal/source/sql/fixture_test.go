//go:build unix

package sql

import (
	"database/sql"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source/internal/sourcetest"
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
	postgres bool
	admin    func(statements string) // changes the database behind the gate's back
}

func (db target) query(text string) sourcetest.Outcome {
	return db.Do(agent.Request{Op: agent.SQLQuery, SQL: text})
}

func (db target) execute(text string) sourcetest.Outcome {
	return db.Do(agent.Request{Op: agent.SQLExecute, SQL: text})
}

// each runs the lines of a list that apply to this engine.
func (db target) each(t *testing.T, list string, test func(t *testing.T, text string)) {
	for line := range strings.Lines(strings.TrimSpace(list)) {
		line, onlyPostgres := strings.CutPrefix(strings.TrimSpace(line), "pg: ")
		line, onlySQLite := strings.CutPrefix(line, "lite: ")
		if db.postgres && !onlySQLite || !db.postgres && !onlyPostgres {
			t.Run(line, func(t *testing.T) { test(t, line) })
		}
	}
}

func newSQLite(t testing.TB, statements string) target {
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
	admin(statements)
	return target{sourcetest.Add(t, Kind(), "--dsn", "sqlite:"+file, "--sensitive", "Users.Code"), false, admin}
}

func newPostgres(t testing.TB, server *testpg.Server, statements string) target {
	testpg.Exec(t, server.URL,
		"CREATE ROLE gate LOGIN PASSWORD '"+testpg.Password+"'; GRANT ALL ON SCHEMA public TO gate")
	dsn := strings.Replace(server.URL, "padlock:", "gate:", 1)
	testpg.Exec(t, dsn, statements)
	admin := func(statements string) { testpg.Exec(t, dsn, statements) }
	return target{sourcetest.Add(t, Kind(), "--dsn", dsn, "--sensitive", "public.users.code"), true, admin}
}
