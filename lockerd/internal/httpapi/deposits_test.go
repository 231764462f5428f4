package httpapi_test

import (
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/httpapi"
	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/pad"
)

const (
	depositRoute = "POST /v1/deposits"
	chunked      = "Transfer-Encoding: chunked"
)

// fullBlocks returns an envelope and n payloads of the largest size.
func fullBlocks(n int) []string {
	return append([]string{envelope}, slices.Repeat([]string{strings.Repeat("x", pad.MaxBlockBytes)}, n)...)
}

func (h handle) holds(payloads []string) {
	h.site.Helper()
	_, blocks, err := pad.ParseArchive[pad.Manifest](h.write("GET /export", "").is(200).body)
	h.site.must(err)
	chain, err := pad.Verify(blocks)
	h.site.must(err)
	_, head := chainOf(payloads...)
	equal(h.site, head, chain.Head)
}

// usedBytes runs upkeep, and measures the store.
func (s *site) usedBytes() int64 {
	s.must(s.service.Tend(s.Context()))
	return s.service.UsedBytes()
}

// await polls until the daemon has caught up with a connection that the test does not control.
func (s *site) await(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("never true: " + what)
		}
	}
}

func largeDeposits(s *site) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 6 {
		payloads, request := []string{envelope}, pad.DepositRequest{TotalBytes: int64(len(envelope))}
		for range []int{8, 40, pad.MaxBlocks - 1}[round%3] {
			size := []int{pad.MaxBlockBytes, 1 + random.IntN(pad.MaxBlockBytes), 1}[round%3]
			payloads = append(payloads, strings.Repeat(string(rune('\n'+random.IntN(90))), size))
			request.TotalBytes += int64(size)
		}
		headers := []string{"Idempotency-Key: " + pad.NewSecret()}
		if round >= 3 {
			request.TotalBytes, headers = 0, append(headers, chunked)
		}
		archive, before := archiveWith(request, payloads...), s.counts().Total
		equal(s, map[int]int{201: 2}, race(2, func(int) reply { return s.call(depositRoute, archive, headers...) }))
		s.adopt(s.call(depositRoute, archive, headers...)).holds(payloads)
		equal(s, before+1, s.counts().Total)
	}
	for _, total := range []int64{1000, 1 << 20} {
		s.call(depositRoute, archiveWith(pad.DepositRequest{TotalBytes: total}, fullBlocks(1)...)).
			refused(400, "bad_request", "invalid deposit: its blocks do not hold")
	}
	// A size that is announced is refused before any block has come.
	s.restart(func(settings *rules.Settings, _ *httpapi.Options) {
		settings.MaxDepositBytes, settings.QuotaBytes = 100<<20, 50<<20
	})
	for total, status := range map[int64]int{101 << 20: 409, 60 << 20: 507} {
		start := archiveWith(pad.DepositRequest{TotalBytes: total}, fullBlocks(1)...)[:5000]
		equal(s, status, statusOn(s, s.stall(opening(depositRoute, 1<<20)+start)))
	}
	// The refusal also reaches a sender that writes all of its body before it reads.
	tooLarge := archiveWith(pad.DepositRequest{TotalBytes: 101 << 20}, fullBlocks(80)...)
	equal(s, 409, statusOn(s, s.stall(opening(depositRoute, len(tooLarge))+tooLarge)))
}

func abandonedDeposits(s *site) {
	archive, empty := archiveOf(fullBlocks(20)...), s.usedBytes()
	isEmpty := func() bool { return s.usedBytes() < empty+64<<10 }
	begin := func() net.Conn {
		conn := s.stall(opening(depositRoute, len(archive)) + archive[:len(archive)-9])
		s.await("two batches are stored", func() bool { return s.usedBytes() > empty+1<<20 })
		equal(s, 1, s.counts().Total)
		return conn
	}
	begin().Close()
	s.await("a sender that hung up gives its room back", isEmpty)

	s.call(depositRoute, archive[:len(archive)-2]+"y\n").refused(400, "bad_request", "block 20 does not match")
	equal(s, true, isEmpty())

	// A second daemon takes the upload for one whose daemon has died.
	conn := begin()
	s.restart(func(*rules.Settings, *httpapi.Options) {})
	equal(s, false, isEmpty())
	s.clock.Add(int64(rules.UploadHold.Seconds()))
	equal(s, true, isEmpty())
	_, err := io.WriteString(conn, archive[len(archive)-9:])
	s.must(err)
	equal(s, 503, statusOn(s, conn))
	equal(s, 1, s.counts().Total)
}
