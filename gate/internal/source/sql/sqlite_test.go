//go:build unix

package sql

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/padlock-kit/padlock/gate/internal/source/internal/sourcetest"
)

func TestWALDatabaseInAReadOnlyFolder(t *testing.T) {
	if os.Geteuid() == 0 {
		rerunUnprivileged(t) // No folder is read-only to root.
		return
	}
	db := newSQLite(t, "PRAGMA journal_mode = WAL; CREATE TABLE t (n integer); INSERT INTO t VALUES (7)")
	db.admin("SELECT * FROM t") // The last application to close the database removes its log.
	file := db.Source.(*settings).File
	chmod := func(mode os.FileMode) {
		if err := os.Chmod(filepath.Dir(file), mode); err != nil {
			t.Fatal(err)
		}
	}
	chmod(0o500)
	defer chmod(0o700)
	db.Profile = sourcetest.Add(t, Kind(), "--dsn", "sqlite:"+file)
	db.query("select n from t").Has(t, "[[7]]")

	// A log may hold newer rows, so the main file is then not read alone.
	chmod(0o700)
	if err := os.WriteFile(file+"-wal", []byte("newer rows"), 0o600); err != nil {
		t.Fatal(err)
	}
	chmod(0o500)
	db.query("select n from t").Has(t, "open the database once with its application")
}

// rerunUnprivileged runs the test in a copy of this program, as the user nobody.
func rerunUnprivileged(t *testing.T) {
	const nobody = 65534
	dir, err := os.MkdirTemp("", "unprivileged") // Another user could not enter t.TempDir.
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	program, err := os.ReadFile(os.Args[0])
	copied := filepath.Join(dir, "test")
	if err != nil || os.WriteFile(copied, program, 0o755) != nil || os.Chown(dir, nobody, nobody) != nil {
		t.Fatal("cannot copy the test program: ", err)
	}
	cmd := exec.Command(copied, "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = dir, []string{"TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestRowsDoNotFollowASensitiveIndex(t *testing.T) {
	t.Parallel()
	db := newSQLite(t, `
		CREATE TABLE users (id integer PRIMARY KEY, plan text, team text, email text UNIQUE, code text, joined date);
		INSERT INTO users (plan, team, email, code) VALUES ('pro', 'x', 'c', 'c'), ('pro', 'x', 'a', 'a'),
			('pro', 'x', 'b', 'b');
		CREATE INDEX by_plan ON users (plan, lower(code));
		CREATE TABLE teams (team text); INSERT INTO teams VALUES ('x');
		CREATE TABLE members (email text PRIMARY KEY, plan text) WITHOUT ROWID;
		CREATE VIEW ids AS SELECT id FROM users`, "--sensitive", "users.code")
	for query, rows := range map[string]string{
		"SELECT id FROM users ORDER BY id":                                  "[[1],[2],[3]]",
		"SELECT count(*) FROM users":                                        "[[3]]",
		"SELECT id, email FROM teams CROSS JOIN users USING (team) LIMIT 1": "[[1,",
		"SELECT count(*) FROM ids":                                          "[[3]]",
		"SELECT id FROM ids ORDER BY id":                                    "[[1],[2],[3]]",
	} {
		db.byRule(t, query).Has(t, rows)
	}
	db.each(t, `
		SELECT id FROM users
		SELECT u.id FROM main.Users AS u LIMIT 1
		SELECT id, joined FROM users WHERE plan = 'pro'
		WITH t AS (SELECT id FROM users) SELECT group_concat(id) FROM t
		SELECT id FROM ids
		SELECT plan FROM members`, func(t *testing.T, text string) { db.asked(t, text, "order of an index") })
}

func TestFreeTextTooLongToCheck(t *testing.T) {
	t.Parallel()
	db := newSQLite(t, fmt.Sprintf(`CREATE TABLE tickets (id integer PRIMARY KEY, state text, body text);
		WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < %d)
		INSERT INTO tickets SELECT n, 'open', 'it does not work' FROM r;
		INSERT INTO tickets (state, body) VALUES ('open', 'write to ada@example.org')`, surveyRows))
	db.byRule(t, "select upper(state), count(*) from tickets where body like '%work%' group by 1")
	db.asked(t, "select hex(body) from tickets order by id desc limit 1", "could not all be checked").Has(t, "⟦")
}
