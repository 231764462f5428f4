package httpapi_test

import (
	"io"
	"net"
	"net/netip"
	"strings"
	"syscall"

	"github.com/padlock-kit/padlock/lockerd/internal/httpapi"
	"github.com/padlock-kit/padlock/lockerd/internal/rules"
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
