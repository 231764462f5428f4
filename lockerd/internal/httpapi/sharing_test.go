package httpapi

import (
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

func claimOn(b *budget, client byte, bytes int64) *claim {
	return &claim{
		budget: b, bytes: bytes, client: netip.AddrFrom4([4]byte{192, 0, 2, client}),
		pace: &pace{w: httptest.NewRecorder(), peer: new(peer)},
	}
}

func TestAClientGetsItsShareAndLosesOnlyWhatItLetsStall(t *testing.T) {
	b := newBudget(100)
	take := func(c *claim, want bool) *claim {
		t.Helper()
		if got := c.take(t.Context(), 0); got != want {
			t.Fatalf("%d bytes for %s: granted is %t", c.bytes, c.client, got)
		}
		return c
	}
	busy, other := take(claimOn(b, 1, 75), true), take(claimOn(b, 2, 20), true)
	other.pace.peer.await(time.Minute)
	take(claimOn(b, 1, 1), false) // Another client's stall does not raise the share.
	newcomer := take(claimOn(b, 3, 25), true)
	if !other.pace.evicted.Load() || busy.pace.evicted.Load() {
		t.Fatal("the wrong request was evicted")
	}
	other.release()
	take(claimOn(b, 4, 1), false)
	busy.release()
	newcomer.release()
	if b.used != 0 || len(b.byClient) != 0 {
		t.Errorf("%d bytes are still held, by %v", b.used, b.byClient)
	}
}

func TestTheNewestWaiterIsServedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, served := newBudget(100), make(chan byte, 3)
		holder := claimOn(b, 0, 70)
		holder.take(t.Context(), 0)
		for client := range byte(3) {
			go func() {
				if claimOn(b, client+1, 70).take(t.Context(), roomPatience) {
					served <- client
				}
			}()
			synctest.Wait()
		}
		holder.release()
		time.Sleep(2 * roomPatience) // The clock is simulated.
		synctest.Wait()
		if len(served) != 1 || <-served != 2 || len(b.waiters) != 0 {
			t.Error("the room did not go to the newest waiter alone")
		}
	})
}

// slowReader takes a fixed time for each read.
type slowReader struct {
	io.Reader
	each time.Duration
}

func (r slowReader) Read(into []byte) (int, error) {
	time.Sleep(r.each)
	return r.Reader.Read(into[:min(len(into), slowestRate)])
}

func TestATrickleFallsBehindAndASteadyUploadDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lagAfter := func(body io.Reader) time.Duration {
			p := &pace{w: httptest.NewRecorder(), body: slowReader{body, time.Second}, peer: new(peer)}
			if _, err := io.Copy(io.Discard, io.LimitReader(p, 1<<30)); err != nil {
				t.Fatal(err)
			}
			return p.lag
		}
		burst := strings.NewReader(strings.Repeat("x", 100*slowestRate))
		if lag := lagAfter(burst); lag > 2*time.Second {
			t.Errorf("a steady upload is %s behind", lag)
		}
		if lag := lagAfter(iotest.OneByteReader(strings.NewReader(strings.Repeat("x", 40)))); lag < maxUploadLag {
			t.Errorf("a byte a second is only %s behind", lag)
		}
	})
}

func TestAFullServerClosesTheConnectionThatKeptItWaitingLongest(t *testing.T) {
	open := &connections{peers: map[net.Conn]*peer{}}
	conns := make([]net.Conn, maxIdleConnections+2)
	for i := range conns {
		conns[i], _ = net.Pipe()
		open.admit(t.Context(), conns[i])
		switch i {
		case 0:
			open.peers[conns[i]].resume() // The daemon is working on the oldest one's request.
		case 7:
			open.peers[conns[i]].await(time.Hour)
		}
	}
	for i, conn := range conns {
		if closed := errors.Is(conn.SetDeadline(time.Time{}), io.ErrClosedPipe); closed != (i == 7) {
			t.Errorf("connection %d: closed is %t", i, closed)
		}
	}
}
