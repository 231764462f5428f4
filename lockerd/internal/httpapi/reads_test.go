package httpapi_test

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/admin"
	"github.com/padlock-kit/padlock/lockerd/internal/httpapi"
	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/pad"
)

func handoff(s *site) {
	h, now := s.create(""), s.clock.Load()
	equal(s, []int{32, 43, 43}, []int{len(h.PadID), len(h.WriteKey), len(h.ReadTicket)})
	note := "\ufeffé 日本語 \"<\\>\x00\u2028\r\n"
	want := []pad.SliceBlock{
		{ContentType: "application/json", Payload: []byte(envelope), PayloadUTF8: new(envelope)},
		{ContentType: `text/plain; a="b"`, Payload: []byte(note), PayloadUTF8: &note},
		{ContentType: "", Payload: []byte("\xff\xed\xa0\x80")},
	}
	var chain pad.Chain
	for seq := range want {
		block := &want[seq]
		block.Seq, block.PrevHash, block.CreatedAt = seq, chain.Head, now
		block.CurrHash = chain.Add(block.Payload)
		headers := []string{"Content-Type: " + block.ContentType}[:min(seq, 1)]
		equal(s, pad.Appended{PadID: h.PadID, Seq: seq, CurrHash: chain.Head},
			decode[pad.Appended](h.write("POST /append", string(block.Payload), headers...).is(201)))
	}
	equal(s, pad.PadCounts{Total: 2, Unsealed: 1, Sealed: 1}, s.counts())
	equal(s, pad.Seal{PadID: h.PadID, State: pad.Sealed, SealedAt: now, HeadHash: chain.Head},
		decode[pad.Seal](h.write("POST /seal", "").is(200)))
	s.restart(func(*rules.Settings, *httpapi.Options) {})
	equal(s, pad.Manifest{
		PadID: h.PadID, State: pad.Sealed, BlockCount: 3, TotalBytes: chain.Bytes, SealedAt: &now, HeadHash: chain.Head,
		CreatedAt: now, ExpiresAt: now + 3600,
	}, h.manifest())
	equal(s, pad.Slice{PadID: h.PadID, To: 2, Count: 3, TotalBlocks: 3, Blocks: want},
		decode[pad.Slice](h.call("GET /blocks?ticket="+h.ReadTicket, "").is(200)))
	h.call("GET /blocks", "", "Authorization: bearer "+h.ReadTicket).is(200)
	equal(s, pad.PadCounts{Total: 2, Sealed: 2}, s.counts())
}

func demo(s *site) {
	h := handle{s, pad.Created{PadID: pad.DemoID, WriteKey: "demo-write-key"}}
	manifest := h.manifest()
	equal(s, "5f77fb573937fa35d50e36ad944a8bd500343bf808d2035b7c4c29a3de5b512b", manifest.HeadHash.String())
	equal(s, []int64{339, 3153600000}, []int64{manifest.TotalBytes, manifest.ExpiresAt - manifest.CreatedAt})
	equal(s, 3, decode[pad.Slice](h.call("GET /blocks?ticket=junk", "").is(200)).Count)
	h.call("GET /export", "").is(200)
	for _, route := range []string{"POST /append", "POST /seal", "POST /tickets", "DELETE /tickets/0"} {
		h.write(route, "", `If-Match: "`+manifest.HeadHash.String()+`"`).refused(409, "conflict", "pad is sealed")
	}
}

func ranges(s *site) {
	h := s.create("", envelope, "a", "b")
	for query, want := range map[string][3]int64{
		"": {0, 2, 3}, "from=1": {1, 2, 2}, "to=0": {0, 0, 1}, "from=1&to=99": {1, 2, 2}, "from=3": {3, 3, 0},
		"from=7&to=9":   {7, 7, 0},
		"from=0&from=2": {2, 2, 1}, "to=99999999999999999999999": {0, 2, 3},
	} {
		slice := decode[pad.Slice](h.read("GET /blocks?" + query).is(200))
		equal(s, want, [3]int64{slice.From, slice.To, int64(len(slice.Blocks))})
	}
}

func leases(s *site) {
	h := s.create(`{"ttl_seconds":9999}`)
	h.read("GET /blocks").is(200)
	h.write("POST /append", envelope).is(201)
	h.write("POST /seal", "").is(200)
	h.read("GET /blocks?from=5").is(200)
	h.read("GET /blocks?from=-1").is(422)
	h.read("HEAD /blocks").is(200)
	h.write("GET /export", "").is(200)
	peek := h.read("HEAD /export").is(200).header
	equal(s, []string{"read_once", ""}, []string{peek.Get(pad.HeaderTicketType), peek.Get(pad.HeaderLeaseExpiresAt)})

	end := s.clock.Add(1000) + 600 // none of the above opened the lease
	for _, step := range []int64{0, 0, 600} {
		s.clock.Add(step)
		equal(s, strconv.FormatInt(end, 10), h.read("GET /blocks").is(200).header.Get(pad.HeaderLeaseExpiresAt))
	}
	s.clock.Add(1)
	h.read("GET /blocks").refused(403, "forbidden", "read ticket lease expired")
	h.read("GET /export").refused(403, "forbidden", "read ticket lease expired")
	s.restart(func(rules *rules.Settings, _ *httpapi.Options) { rules.LeaseSeconds = 601 })
	h.read("GET /blocks").is(200)

	h.ReadTicket = decode[pad.Minted](h.write("POST /tickets", "").is(201)).Ticket
	h.read("GET /blocks").is(200)
	s.clock.Add(1 << 30)
	h.read("GET /blocks").is(200)
}

func revocation(s *site) {
	h := s.adopt(s.call("POST /v1/deposits", archiveOf(envelope)))
	created, minted := s.clock.Load(), s.clock.Add(1)
	h.read("GET /export").is(200)
	h.ReadTicket = decode[pad.Minted](h.write("POST /tickets", "").is(201)).Ticket
	h.read("GET /blocks").is(200) // now it is cached
	id := pad.TicketID(pad.DigestOf(h.ReadTicket))
	h.read("DELETE /tickets/"+id).refused(401, "unauthorized", "invalid write key")
	h.read("GET /tickets").refused(401, "unauthorized", "invalid write key")
	h.write("DELETE /tickets/0123456789abcdef", "").refused(404, "not_found", "ticket not found")
	revoked := pad.TicketInfo{ID: id, Type: pad.ReadUnlimited, CreatedAt: minted, RevokedAt: &minted}
	for range 2 {
		equal(s, revoked, decode[pad.TicketInfo](h.write("DELETE /tickets/"+id, "").is(200)))
		h.read("GET /blocks").refused(401, "unauthorized", "invalid read ticket")
		s.clock.Add(1)
	}
	listed := decode[pad.TicketList](h.write("GET /tickets", "").is(200)).Tickets
	equal(s, []pad.TicketInfo{
		{ID: listed[0].ID, Type: pad.ReadOnce, CreatedAt: created, LeaseExpiresAt: new(minted + 600)}, revoked,
	}, listed)
}

func expiry(s *site) {
	open, sealed := s.create(`{"ttl_seconds":10}`, envelope), s.create(`{"ttl_seconds":10}`, envelope)
	s.clock.Add(9)
	sealed.write("POST /seal", "").is(200)
	equal(s, pad.Open, open.manifest().State)
	s.clock.Add(1)
	for range 2 { // before and after the store has marked it
		equal(s, []pad.State{pad.Expired, pad.Sealed}, []pad.State{open.manifest().State, sealed.manifest().State})
		equal(s, pad.PadCounts{Total: 3, Sealed: 2}, s.counts())
		open.read("GET /blocks").is(200)
		open.write("POST /tickets", "").is(201)
		open.write("POST /append", "x").is(410)
		s.must(s.service.Tend(s.Context()))
	}
}

func purge(s *site) {
	key := "Idempotency-Key: " + pad.NewSecret()
	h := s.adopt(s.call("POST /v1/deposits", archiveOf(envelope, "secret"), key))
	want := h.manifest()
	h.read("GET /blocks").is(200)
	h.read("GET /blocks").is(200) // now it is cached
	pads, err := admin.FindOlder(s.Context(), s.store, time.Unix(s.clock.Load(), 0))
	s.must(err)
	s.must(admin.Purge(s.Context(), s.store, pads))
	h.read("GET /blocks").refused(410, "gone", "pad is purged")
	for _, route := range []string{"GET /export", "POST /append", "POST /seal", "POST /tickets", "GET /tickets"} {
		h.write(route, "").refused(410, "gone", "pad is purged")
	}
	// The idempotency key went with the pad.
	equal(s, false, s.adopt(s.call("POST /v1/deposits", archiveOf(envelope, "secret"), key)).PadID == h.PadID)
	want.State = pad.Purged
	equal(s, want, h.manifest())
	s.call("GET /v1/pads/demo-pad-v1/blocks", "").is(200)
}

func largeExport(s *site) {
	payloads := append([]string{envelope}, slices.Repeat([]string{strings.Repeat("\n", 65536), "x"}, 40)...)
	h := s.adopt(s.call("POST /v1/deposits", archiveOf(payloads...), "Transfer-Encoding: chunked"))
	equal(s, 0, len(h.read("HEAD /export").is(200).body))
	manifest, blocks, err := pad.ParseArchive[pad.Manifest](h.read("GET /export").is(200).body)
	s.must(err)
	chain, err := pad.Verify(blocks)
	s.must(err)
	_, head := chainOf(payloads...)
	equal(s, head, chain.Head)
	equal(s, h.manifest(), manifest)
}
