package httpapi_test

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/httpapi"
	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

func readOnly(s *site) {
	h := s.create("", envelope)
	s.restart(func(_ *rules.Settings, options *httpapi.Options) { options.ReadOnly = true })
	for _, route := range []string{"POST /v1/pads", "POST /v1/deposits", "POST /health", "POST /nowhere"} {
		s.call(route, "").refused(403, "read_only", "this daemon is read-only")
	}
	for _, route := range []string{"POST /append", "POST /seal", "POST /tickets", "DELETE /tickets/0"} {
		h.write(route, "").refused(403, "read_only", "this daemon is read-only")
	}
	health := decode[pad.Health](s.call("GET /health", "").is(200))
	equal(s, false, health.Database.Writable || len(health.Features) > 0)
	h.read("GET /blocks").is(200)
}

func browsers(s *site) {
	for _, header := range []string{"Origin: https://page.example", "Origin: null", "Origin: " + s.url,
		"Sec-Fetch-Site: same-origin"} {
		s.call("POST /v1/pads", "", header).refused(403, "forbidden", "web pages may not write")
		s.call("GET /health", "", header).is(200)
	}
	s.call("POST /v1/pads", "", "Sec-Fetch-Mode: cors").is(201) // as Node's fetch sends
}

func createToken(s *site) {
	s.restart(func(_ *rules.Settings, options *httpapi.Options) { options.CreateToken = "open sesame" })
	for route, body := range map[string]string{"POST /v1/pads": "", "POST /v1/deposits": archiveOf(envelope)} {
		key := "Idempotency-Key: " + pad.NewSecret()
		s.call(route, body, bearer("open")).refused(401, "unauthorized", "invalid create token")
		h := s.adopt(s.call(route, body, key, bearer("open sesame")))
		s.call(route, body, key).refused(401, "unauthorized", "invalid create token")
		h.write("POST /tickets", "").is(201)
	}
}

func rateLimit(s *site) {
	create := func(forwardedFor string) reply { return s.call("POST /v1/pads", "", "X-Forwarded-For: "+forwardedFor) }
	s.restart(func(_ *rules.Settings, options *httpapi.Options) { options.CreatesPerMinute = 1 })
	h := s.adopt(create("192.0.2.1"))
	equal(s, "60", create("192.0.2.2").refused(429, "rate_limited",
		"a client may create 1 pads").header.Get("Retry-After"))
	h.write("POST /append", envelope).is(201)

	s.restart(func(_ *rules.Settings, options *httpapi.Options) {
		options.CreatesPerMinute, options.TrustedProxies = 1, []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	})
	create("192.0.2.1").is(201)
	create("192.0.2.2").is(201)
	create("192.0.2.3, 192.0.2.1").is(429)
	create("2001:db8::1").is(201)
	create("2001:db8::2").is(429)
	for _, withPort := range [][2]string{{"198.51.100.1:50123", "198.51.100.1:7"},
		{"[2001:db8:1::1]:9", "[2001:db8:1::1]"}} {
		create(withPort[0]).is(201)
		create(withPort[1]).is(429)
	}
	create("unreadable").is(201) // None of the above was charged to the proxy itself.
}

func storeQuota(s *site) {
	h := s.create("", envelope)
	s.restart(func(rules *rules.Settings, _ *httpapi.Options) { rules.QuotaBytes = 1000 })
	for _, refusal := range []reply{
		s.call("POST /v1/pads", ""), s.call("POST /v1/deposits", archiveOf(envelope)), h.write("POST /append", "x"),
		h.write("POST /tickets", ""),
	} {
		refusal.refused(507, "insufficient_storage", "the store has reached its quota")
	}
	equal(s, true, h.read("GET /blocks").is(200).header.Get(pad.HeaderLeaseExpiresAt) != "")
	h.write("POST /seal", "").is(200)
	h.write("DELETE /tickets/"+pad.TicketID(pad.DigestOf(h.ReadTicket)), "").is(200)
	equal(s, 2, s.counts().Total)
}

// stall sends the start of an exchange and no more, with little room to receive.
func (s *site) stall(request string) net.Conn {
	dialer := net.Dialer{Control: func(_, _ string, socket syscall.RawConn) error {
		// The kernel sizes the sender's buffer by the segments that it is allowed.
		return socket.Control(func(fd uintptr) {
			s.must(syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 4096))
			s.must(syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1024))
		})
	}}
	conn, err := dialer.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	s.must(err)
	s.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, request)
	s.must(err)
	return conn
}
func statusOn(s *site, conn net.Conn) int {
	s.must(conn.SetReadDeadline(time.Now().Add(20 * time.Second)))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	s.must(err)
	defer response.Body.Close()
	return response.StatusCode
}

func opening(line string, length int, headers ...string) string {
	return fmt.Sprintf("%s HTTP/1.1\r\n%s\r\nContent-Length: %d\r\n\r\n",
		line, strings.Join(append(headers, "Host: x"), "\r\n"), length)
}

func keysBeforeBodies(s *site) {
	appendTo := "POST /v1/pads/" + s.create("").PadID + "/append"
	s.restart(func(_ *rules.Settings, options *httpapi.Options) { options.CreateToken = "token" })
	for request, status := range map[string]int{
		opening(appendTo, 100): 401, opening(appendTo, 65536, bearer("wrong")): 401, opening(appendTo, 65537): 413,
		opening("POST /v1/pads/none/append", 100): 404, opening("POST /v1/deposits", 1<<20): 401,
	} {
		equal(s, status, statusOn(s, s.stall(request)))
	}
}

// stalledPeers fills each budget from the address that the honest client has too.
func stalledPeers(s *site) {
	large := archiveOf(fullBlocks(16)...)
	sealed, open := s.adopt(s.call("POST /v1/deposits", large)), s.create("")
	var first net.Conn
	for i := range 160 {
		s.stall(opening("POST /v1/pads/"+open.PadID+"/append", 65536, bearer(open.WriteKey)) + large[:5000])
		s.stall(opening("GET /v1/pads/"+sealed.PadID+"/export", 0, bearer(sealed.WriteKey)))
		if i%4 == 0 {
			first = cmp.Or(first, s.stall(opening("POST /v1/deposits", len(large))+large[:5000]))
		}
	}
	for _, archive := range []string{archiveOf(envelope), archiveOf(fullBlocks(1)...), large} {
		s.adopt(s.call("POST /v1/deposits", archive)).read("GET /export").is(200)
	}
	s.create("", fullBlocks(1)...)
	equal(s, 503, statusOn(s, first))
	health := decode[pad.Health](s.call("GET /health", "").is(200))
	equal(s, true, health.Status == "degraded" && health.TurnedAway > 0)
}

func ticketCap(s *site) {
	h := s.create("")
	key := "Idempotency-Key: " + pad.NewSecret()
	minted := h.write("POST /tickets", "", key).is(201).body
	addTickets := func(from, to int) {
		s.must(s.store.Update(s.Context(), func(r store.Reader) (store.Change, error) {
			p, err := r.Pad(h.PadID)
			change := store.Change{Pad: &p}
			for i := from; i < to; i++ {
				change.Tickets = append(change.Tickets,
					store.Ticket{Digest: pad.DigestOf(fmt.Sprint(i)), Type: pad.ReadOnce})
			}
			return change, err
		}))
	}
	addTickets(2, pad.MaxTickets-1)
	equal(s, map[int]int{201: 1, 409: 7}, race(8, func(int) reply { return h.write("POST /tickets", "") }))
	equal(s, minted, h.write("POST /tickets", "", key).is(201).body)
	addTickets(pad.MaxTickets, 2*pad.MaxTickets) // An earlier release had no cap.
	equal(s, pad.MaxTickets, len(decode[pad.TicketList](h.write("GET /tickets", "").is(200)).Tickets))
	h.write("DELETE ", "").is(200)
}

// stuckStore cannot be measured until released is closed, whatever the context says.
type stuckStore struct {
	store.Store
	stuck    atomic.Bool
	released chan struct{}
}

func (s *stuckStore) Stats(ctx context.Context, now time.Time) (store.Stats, error) {
	if s.stuck.Load() {
		<-s.released
	}
	return s.Store.Stats(ctx, now)
}

func healthOnAStuckStore(s *site) {
	backend := &stuckStore{Store: s.store, released: make(chan struct{})}
	defer close(backend.released)
	s.store = backend
	s.restart(func(*rules.Settings, *httpapi.Options) {})
	backend.stuck.Store(true)
	s.call("GET /health", "").is(503)
}
