package durability_test

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
)

var (
	rounds = flag.Int("rounds", 6, "how many kills, and how many power cuts")
	stride = flag.Int("stride", 41, "fail one in so many disk calls of a large deposit and its deletion")
)

// process is a daemon that can be killed and started again on its store.
type process struct {
	start func() (url string)
	kill  func()
	path  string
}

func surviveKills(ctx context.Context, p process, rounds int) (writes int, err error) {
	var l ledger
	connect := func() api { return api{&http.Transport{MaxIdleConnsPerHost: 16}, p.start()} }
	a := connect()
	for round := range rounds {
		underLoad(ctx, a, &l, uint64(round), p.kill)
		a = connect()
		if err := l.verifyNew(ctx, a); err != nil {
			return 0, fmt.Errorf("after kill %d: %w", round+1, err)
		}
	}
	file, err := sqlite.Open(p.path, sqlite.Options{Access: sqlite.Inspect})
	if err != nil {
		return 0, err
	}
	return l.acknowledgedWrites(), errors.Join(l.verifyAll(ctx, a), checkStore(ctx, file), file.Close())
}

func processOf(d *testdaemon.Daemon) process {
	start := func() string {
		d.Restart()
		return d.URL
	}
	return process{start, d.Kill, d.DBPath}
}

func TestKills(t *testing.T) {
	writes, err := surviveKills(t.Context(), processOf(testdaemon.Start(t)), *rounds)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%d kills, %d acknowledged writes, none lost", *rounds, writes)
}

// hasty acknowledges a write before it is stored.
type hasty struct{ store.Store }

func (h hasty) Update(ctx context.Context, decide func(store.Reader) (store.Change, error)) error {
	decided := make(chan error, 2)
	go func() {
		decided <- h.Store.Update(ctx, func(r store.Reader) (store.Change, error) {
			change, err := decide(r)
			decided <- err
			return change, err
		})
	}()
	return <-decided
}

const hastyStoreVariable = "PADLOCK_TEST_HASTY_STORE"

func TestMain(m *testing.M) {
	path := os.Getenv(hastyStoreVariable)
	if path == "" {
		os.Exit(m.Run())
	}
	file, err := sqlite.Open(path, sqlite.Options{})
	if err != nil {
		panic(err)
	}
	d, err := newDaemon(context.Background(), hasty{file})
	if err != nil {
		panic(err)
	}
	fmt.Println(httptest.NewServer(d).URL)
	select {}
}

// hastyProcess runs this test program as a daemon on a hasty store.
func hastyProcess(t *testing.T) process {
	path := filepath.Join(t.TempDir(), "locker.db")
	var cmd *exec.Cmd
	kill := func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	start := func() string {
		cmd = exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), hastyStoreVariable+"="+path)
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		url, err := bufio.NewReader(out).ReadString('\n')
		if err != nil {
			t.Fatal(err)
		}
		return strings.TrimSpace(url)
	}
	t.Cleanup(kill)
	return process{start, kill, path}
}

func TestKillsCatchAStoreThatAnswersBeforeItCommits(t *testing.T) {
	if _, err := surviveKills(t.Context(), hastyProcess(t), 100); !errors.Is(err, errLost) {
		t.Fatalf("got %v, want a lost write", err)
	}
}
