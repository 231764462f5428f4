package durability_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"modernc.org/sqlite/vfs"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
	"github.com/padlock-kit/padlock/pad"
)

// machine is a daemon on a simulated disk.
type machine struct {
	daemon
	path  string
	disk  *disk
	store *sqlite.Store
	wrap  func(store.Store) store.Store
	halt  func()
}

func sound(backend store.Store) store.Store { return backend }

func (m *machine) boot(ctx context.Context) error {
	name, mounted, err := vfs.Register(m.disk)
	if err != nil {
		return err
	}
	if m.store, err = sqlite.Open(m.path, sqlite.Options{VFS: name}); err != nil {
		m.halt = func() {}
		return errors.Join(err, mounted.Close())
	}
	opened := m.store
	m.halt = func() { _, _ = opened.Close(), mounted.Close() } // the disk is usually dead by then
	m.daemon, err = newDaemon(ctx, m.wrap(opened))
	return err
}

func (m *machine) reboot(ctx context.Context) error {
	m.halt()
	return m.boot(ctx)
}

func surviveCuts(ctx context.Context, m *machine, rounds int) (writes int, err error) {
	if err := m.boot(ctx); err != nil {
		return 0, err
	}
	defer func() { m.halt() }()
	var l ledger
	random := rand.New(rand.NewPCG(5, 6))
	for round := range rounds {
		underLoad(ctx, m.api(), &l, uint64(round), func() { m.disk = m.disk.cutPower(random, float64(round%3)*0.45) })
		if err := m.reboot(ctx); err != nil {
			return 0, fmt.Errorf("start after cut %d: %w", round+1, err)
		}
		if err := l.verifyNew(ctx, m.api()); err != nil {
			return 0, fmt.Errorf("after cut %d: %w", round+1, err)
		}
	}
	return l.acknowledgedWrites(), errors.Join(l.verifyAll(ctx, m.api()), checkStore(ctx, m.store),
		checkRoom(ctx, m.store, &l))
}

func newMachine(t *testing.T, wrap func(store.Store) store.Store) *machine {
	return &machine{path: filepath.Join(t.TempDir(), "locker.db"), disk: newDisk(), wrap: wrap}
}

func TestPowerCuts(t *testing.T) {
	writes, err := surviveCuts(t.Context(), newMachine(t, sound), *rounds)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%d power cuts, %d acknowledged writes, none lost", *rounds, writes)
}

func TestPowerCutsCatchAStoreThatDoesNotSync(t *testing.T) {
	m := newMachine(t, sound)
	m.disk.ignoresSync = true
	if _, err := surviveCuts(t.Context(), m, 1); !errors.Is(err, errLost) {
		t.Fatalf("got %v, want a lost write", err)
	}
}

// fault is one way for the disk to fail.
type fault struct {
	errno   syscall.Errno
	lasting bool // every later call fails too
	cut     bool // the power goes before the disk recovers
	// stride, unless 0, makes the script a large deposit and its deletion. They take so many
	// calls that only one in each stride fails.
	stride int
}

// surviveFault fails the nth disk call of a start-up, a script of every kind of
// write, and a checkpoint. It reports whether there was an nth call.
func surviveFault(ctx context.Context, m *machine, f fault, n int) (struck bool, err error) {
	m.disk = newDisk()
	m.disk.setFault(func(call int) error {
		if call == n || f.lasting && call > n {
			struck = true
			return f.errno
		}
		return nil
	})
	defer func() { m.halt() }()
	var l ledger
	random := rand.New(rand.NewPCG(7, 8))
	booted := m.boot(ctx) == nil
	if booted {
		if err := runScript(ctx, m, &l, random, f); err != nil {
			return true, err
		}
	}
	m.disk.setFault(nil)
	if booted && !f.cut {
		// The daemon must recover by itself, and what it then shows must be on the disk.
		if err := errors.Join(m.service.Tend(ctx), l.verifyAll(ctx, m.api()),
			lifeOfAPad(ctx, m.api(), &l, random, appended)); err != nil {
			return true, fmt.Errorf("after recovery: %w", err)
		}
	}
	m.disk = m.disk.cutPower(random, float64(n%3)*0.45)
	if err := m.reboot(ctx); err != nil {
		return true, err
	}
	return struck, errors.Join(l.verifyAll(ctx, m.api()), checkStore(ctx, m.store), checkRoom(ctx, m.store, &l))
}

func writeEveryKind(ctx context.Context, m *machine, l *ledger, random *rand.Rand, large bool) error {
	if large {
		r, err := l.open(ctx, m.api(), append([][]byte{[]byte(envelope)},
			slices.Repeat([][]byte{bytes.Repeat([]byte("x"), pad.MaxBlockBytes)}, 17)...)...)
		if err != nil {
			return err
		}
		return r.delete(ctx, m.api())
	}
	if err := lifeOfAPad(ctx, m.api(), l, random, appended); err != nil {
		return err
	}
	_ = m.store.Reclaim(ctx) // This is a checkpoint, whose failure must only do no harm.
	return lifeOfAPad(ctx, m.api(), l, random, deposited)
}

func runScript(ctx context.Context, m *machine, l *ledger, random *rand.Rand, f fault) error {
	err := writeEveryKind(ctx, m, l, random, f.stride > 0)
	if err == nil {
		return nil
	}
	if f.lasting && m.service.Tend(ctx) == nil {
		return errors.New("the probe passed on a failing disk")
	}
	_, healthErr := m.api().call(ctx, "GET /health", "", nil)
	for _, err := range []error{err, healthErr} {
		if reply, ok := errors.AsType[*statusError](err); !ok || reply.status != http.StatusServiceUnavailable {
			return fmt.Errorf("%w: want 503 from the write and from /health, got: %w", errLost, err)
		}
	}
	return nil
}

func surviveEachFault(ctx context.Context, m *machine, f fault) (faults int, err error) {
	for ; ; faults++ {
		call := 1 + faults*max(1, f.stride)
		struck, err := surviveFault(ctx, m, f, call)
		if err != nil {
			return faults, fmt.Errorf("call %d: %w", call, err)
		}
		if !struck {
			return faults, nil
		}
	}
}

func TestEachWriteAndSyncFails(t *testing.T) {
	for _, f := range []fault{
		{syscall.EIO, false, false, 0}, {syscall.ENOSPC, false, true, 0}, {syscall.ENOSPC, true, false, 0},
		{syscall.EIO, true, true, 0}, {syscall.ENOSPC, true, false, *stride}, {syscall.EIO, false, true, *stride},
	} {
		t.Run(fmt.Sprintf("%v lasting=%t cut=%t large=%t", f.errno, f.lasting, f.cut, f.stride > 0),
			func(t *testing.T) {
				t.Parallel()
				faults, err := surviveEachFault(t.Context(), newMachine(t, sound), f)
				if err != nil || faults*max(1, f.stride) < 100 {
					t.Fatalf("after %d faults: %v", faults, err)
				}
				t.Logf("%d faults, no write lost", faults)
			})
	}
}

// careless acknowledges a write whose commit failed.
type careless struct{ store.Store }

func (c careless) Update(ctx context.Context, decide func(store.Reader) (store.Change, error)) (decided error) {
	_ = c.Store.Update(ctx, func(r store.Reader) (change store.Change, _ error) {
		change, decided = decide(r)
		return change, decided
	})
	return decided
}

func TestFaultsCatchAStoreThatIgnoresAFailedCommit(t *testing.T) {
	m := newMachine(t, func(backend store.Store) store.Store { return careless{backend} })
	if _, err := surviveEachFault(t.Context(), m, fault{errno: syscall.EIO}); !errors.Is(err, errLost) {
		t.Fatalf("got %v, want a lost write", err)
	}
}

func TestHealthStaysRedWhileTheDiskIsNearlyFull(t *testing.T) {
	ctx, m := t.Context(), newMachine(t, sound)
	if err := m.boot(ctx); err != nil {
		t.Fatal(err)
	}
	defer m.halt()
	m.disk.largestFile = 512 << 10
	var l ledger
	for err := error(nil); err == nil; {
		_, err = l.open(ctx, m.api(), []byte(envelope), make([]byte, 65536), make([]byte, 65536), make([]byte, 65536))
	}
	if m.service.Tend(ctx) == nil || m.service.Health(ctx).Database.Writable {
		t.Error("the store passes for healthy")
	}
	m.disk.largestFile = 0
	if err := errors.Join(m.service.Tend(ctx), l.verifyAll(ctx, m.api())); err != nil {
		t.Error(err)
	}
}

func TestAPurgeNeedsLittleRoomForItsLog(t *testing.T) {
	ctx, m := t.Context(), newMachine(t, sound)
	if err := m.boot(ctx); err != nil {
		t.Fatal(err)
	}
	defer m.halt()
	var l ledger
	var ids []string
	payloads := append([][]byte{[]byte(envelope)}, slices.Repeat([][]byte{make([]byte, pad.MaxBlockBytes)}, 32)...)
	for range 8 {
		r, err := l.open(ctx, m.api(), payloads...)
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, r.PadID)
	}
	if err := errors.Join(m.store.Reclaim(ctx), rules.Purge(ctx, m.store, ids, time.Now()),
		rules.Sweep(ctx, m.store, time.Now())); err != nil {
		t.Fatal(err)
	}
	m.disk.mu.Lock()
	defer m.disk.mu.Unlock()
	for name, f := range m.disk.files {
		if strings.HasSuffix(name, "-wal") && len(f.cached) > 5<<20 {
			t.Errorf("the log grew to %d bytes for a purge of 16 MiB", len(f.cached))
		}
	}
}
