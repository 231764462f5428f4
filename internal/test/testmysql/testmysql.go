//go:build unix

// Package testmysql runs a scratch MariaDB server on loopback, for tests.
package testmysql

import (
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// Password is in every URL, and must appear in no output.
const Password = "scratch-s3cret"

// Server is a running MariaDB.
type Server struct {
	// RootURL names the database "mysql", as an account with every privilege.
	RootURL string

	address string
	names   atomic.Int64
}

// Database is a database with an account of the same name, which has every
// privilege on that database and none beyond it.
type Database struct {
	Name string
	URL  string

	server *Server
}

// Start makes a server that lasts until the test ends, or skips the test where
// MariaDB is not installed. It takes about a second, so share one among subtests
// and give each a [Server.Database].
func Start(t testing.TB) *Server {
	t.Helper()
	if _, err := exec.LookPath("mariadb-install-db"); err != nil {
		testbin.Missing(t, "MariaDB")
	}
	account, err := user.Current()
	check(t, err)
	// The path of t.TempDir can be too long for the server's socket.
	dir, err := os.MkdirTemp("", "testmysql")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	options := []string{
		"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--user=" + account.Username,
		"--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M", "--innodb-flush-log-at-trx-commit=0",
		"--debug-no-sync", "--character-set-server=utf8mb4",
	}
	install := exec.Command("mariadb-install-db", append(options, "--skip-test-db", "--skip-name-resolve")...)
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("mariadb-install-db: %v\n%s", err, output)
	}
	setup := filepath.Join(dir, "setup.sql")
	check(t, os.WriteFile(setup,
		[]byte("GRANT ALL ON *.* TO padlock IDENTIFIED BY '"+Password+"' WITH GRANT OPTION;\n"), 0o600))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	s := &Server{address: listener.Addr().String()}
	listener.Close()
	s.RootURL = s.urlOf("padlock", "mysql")
	_, port, _ := net.SplitHostPort(s.address)
	s.serve(t, filepath.Join(dir, "log"), append(options, "--bind-address=127.0.0.1", "--port="+port,
		"--socket="+filepath.Join(dir, "socket"), "--skip-name-resolve", "--init-file="+setup))
	return s
}

// serve starts the server and returns once it takes connections.
func (s *Server) serve(t testing.TB, logFile string, options []string) {
	t.Helper()
	log, err := os.Create(logFile)
	check(t, err)
	defer log.Close()
	program, err := exec.LookPath("mariadbd")
	if err != nil {
		program = "/usr/sbin/mariadbd" // Debian keeps it off an ordinary user's PATH.
	}
	server := exec.Command(program, options...)
	server.Stderr = log
	check(t, server.Start())
	exited := make(chan struct{})
	go func() {
		_ = server.Wait() // A failure to start is reported below, with the log.
		close(exited)
	}()
	t.Cleanup(func() {
		_ = server.Process.Kill() // It may have exited already.
		<-exited
	})
	for s.run("padlock", "", "SELECT 1") != nil {
		select {
		case <-exited:
			output, _ := os.ReadFile(logFile)
			t.Fatalf("mariadbd did not start:\n%s", output)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Database returns a new, empty database.
func (s *Server) Database(t testing.TB) Database {
	t.Helper()
	name := fmt.Sprint("test", s.names.Add(1))
	s.Exec(t, fmt.Sprintf("CREATE DATABASE %s; GRANT ALL ON %[1]s.* TO %[1]s IDENTIFIED BY '%s'", name, Password))
	return Database{Name: name, URL: s.urlOf(name, name), server: s}
}

// Exec runs SQL statements with every privilege.
func (s *Server) Exec(t testing.TB, statements string) {
	t.Helper()
	check(t, s.run("padlock", "", statements))
}

// Exec runs SQL statements as the database's own account.
func (d Database) Exec(t testing.TB, statements string) {
	t.Helper()
	check(t, d.server.run(d.Name, d.Name, statements))
}

func (s *Server) run(account, database, statements string) error {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Addr, config.DBName = account, Password, s.address, database
	config.MultiStatements, config.Logger = true, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	_, err = db.Exec(statements)
	return err
}

func (s *Server) urlOf(account, database string) string {
	return fmt.Sprintf("mysql://%s:%s@%s/%s", account, Password, s.address, database)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
