//go:build unix

// Package testpg runs a scratch PostgreSQL server on loopback, for tests.
package testpg

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// Password is in every URL, and must appear in no output.
const Password = "scratch-s3cret"

// Server is a running PostgreSQL with its default durability.
type Server struct {
	// URL names the database "postgres", as the superuser "padlock".
	URL  string
	Port int

	t       testing.TB
	bin     string
	dir     string
	owner   *syscall.Credential // nil unless the test runs as root, which PostgreSQL refuses
	process *os.Process
	exited  chan struct{}
	names   atomic.Int64
}

// Start makes a server that lasts until the test ends, or skips the test where
// PostgreSQL is not installed. It takes about a second, so share one among
// subtests and give each a [Server.Database] or a [Server.Schema].
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, bin: findPrograms(t)}
	// Another user could not enter t.TempDir.
	dir, err := os.MkdirTemp("", "testpg")
	s.check(err)
	s.dir = dir
	t.Cleanup(func() {
		s.Crash()
		os.RemoveAll(dir)
	})
	s.check(os.WriteFile(filepath.Join(dir, "password"), []byte(Password), 0o644))
	if os.Geteuid() == 0 {
		s.owner = s.unprivileged()
		s.check(os.Chown(dir, int(s.owner.Uid), int(s.owner.Gid)))
	}
	initdb := s.command("initdb", "-D", "data", "-U", "padlock", "--pwfile=password", "--auth=scram-sha-256",
		"--no-sync", "--encoding=UTF8", "--locale=C")
	if output, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	s.Port = listener.Addr().(*net.TCPAddr).Port
	listener.Close()
	s.URL = s.urlOf("postgres")
	s.Restart()
	return s
}

// Database returns the URL of a new, empty database.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	return s.urlOf(s.create(t, "DATABASE"))
}

// Schema returns a URL whose tables go to a new, empty schema. It is far cheaper
// than a database.
func (s *Server) Schema(t testing.TB) string {
	t.Helper()
	return s.URL + "&search_path=" + s.create(t, "SCHEMA")
}

func (s *Server) create(t testing.TB, kind string) string {
	t.Helper()
	name := fmt.Sprint("test", s.names.Add(1))
	Exec(t, s.URL, "CREATE "+kind+" "+name)
	return name
}

// Exec runs SQL statements in the database at url.
func Exec(t testing.TB, url, statements string) {
	t.Helper()
	if err := run(url, statements); err != nil {
		t.Fatal(err)
	}
}

func run(url, statements string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, statements).Close()
}

// Stop shuts the server down cleanly, ending its connections.
func (s *Server) Stop() { s.signal(syscall.SIGINT) }

// Crash ends the server with no checkpoint, so its next start replays the log.
func (s *Server) Crash() { s.signal(syscall.SIGQUIT) }

func (s *Server) signal(signal syscall.Signal) {
	if s.process != nil {
		_ = s.process.Signal(signal) // it may have exited already
		<-s.exited
		s.process = nil
	}
}

// Restart stops the server if it is running, starts it on the same port and
// returns once it takes connections.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	s.check(err)
	defer log.Close()
	server := s.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(s.Port), "-k",
		"", "-c", "max_connections=200")
	server.Stderr = log
	s.check(server.Start())
	exited := make(chan struct{})
	s.process, s.exited = server.Process, exited
	go func() {
		_ = server.Wait() // a failure to start is reported below, with the log
		close(exited)
	}()
	for run(s.URL, "SELECT 1") != nil {
		select {
		case <-exited:
			output, _ := os.ReadFile(log.Name())
			s.t.Fatalf("postgres did not start:\n%s", output)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *Server) urlOf(database string) string {
	return fmt.Sprintf("postgres://padlock:%s@127.0.0.1:%d/%s?sslmode=disable", Password, s.Port, database)
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

func (s *Server) unprivileged() *syscall.Credential {
	account, err := user.Lookup("nobody")
	s.check(err)
	uid, err := strconv.Atoi(account.Uid)
	s.check(err)
	gid, err := strconv.Atoi(account.Gid)
	s.check(err)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// findPrograms looks on the PATH, then where Debian keeps the server.
func findPrograms(t testing.TB) string {
	t.Helper()
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb)
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		testbin.Missing(t, "PostgreSQL")
	}
	return filepath.Dir(found[len(found)-1])
}
