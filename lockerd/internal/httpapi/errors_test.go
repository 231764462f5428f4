package httpapi_test

import (
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// Each request here also breaks the rules that come later, to pin their order.

func createErrors(s *site) {
	s.call("POST /v1/pads", strings.Repeat("x", 4097)).refused(413, "payload_too_large",
		"request body exceeds 4096 bytes")
	s.call("POST /v1/pads", strings.Repeat("x", 4097), "Transfer-Encoding: chunked").refused(413, "payload_too_large",
		"request body exceeds 4096 bytes")
	for body, cause := range map[string]string{
		"{": "it is not JSON", "{} x": "it is not JSON", "null": "it must be one JSON object",
		"[]":       "it must be one JSON object",
		"\ufeff{}": "it starts with a byte order mark", `{"ttl_seconds":null}`: "ttl_seconds",
		`{"ttl_seconds":0}`:       "ttl_seconds",
		`{"ttl_seconds":2592001}`: "ttl_seconds", `{"ttl_seconds":60.5}`: "ttl_seconds",
		`{"ttl_seconds":true}`:  "ttl_seconds",
		`{"ttl_seconds":"NaN"}`: "ttl_seconds", `{"ttl_seconds":1e30}`: "ttl_seconds", `{"max_blocks":0}`: "max_blocks",
		`{"max_blocks":4097}`: "max_blocks",
	} {
		s.call("POST /v1/pads", body).refused(422, "unprocessable", "invalid request body: "+cause)
	}
	equal(s, 1, s.counts().Total)
	for body, ttl := range map[string]int64{
		"": 3600, "{}": 3600, `{"TTL_SECONDS":5}`: 3600, `{"ttl_seconds":60.0}`: 60, `{"ttl_seconds":"60"}`: 60,
		`{"ttl_seconds":6e1}`: 60,
		`{"ttl_seconds":1,"ttl_seconds":2592000,"max_blocks":4096}`: 2592000, "{}" + strings.Repeat(" ", 4094): 3600,
	} {
		manifest := s.create(body).manifest()
		equal(s, ttl, manifest.ExpiresAt-manifest.CreatedAt)
	}
}

func appendErrors(s *site) {
	full := strings.Repeat("x", pad.MaxBlockBytes)
	s.call("POST /v1/pads/none/append", full+"x").refused(413, "payload_too_large", "payload exceeds 65536 bytes")
	s.call("POST /v1/pads/none/append", "").refused(404, "not_found", "pad not found")
	h := s.create(`{"max_blocks":1,"ttl_seconds":5}`)
	h.call("POST /append", "").refused(401, "unauthorized", "invalid write key")
	h.call("POST /append", "", bearer(h.ReadTicket)).refused(401, "unauthorized", "invalid write key")
	h.call("POST /append", "", bearer(strings.Repeat("k", 10000))).refused(401, "unauthorized", "invalid write key")
	h.write("POST /append", "{}").refused(400, "bad_request",
		"block 0 invalid envelope: schema must be 'locker.handoff.v1'")
	h.write("POST /append", envelope, "Content-Type: "+strings.Repeat("t", 256)).refused(400, "bad_request",
		"invalid Content-Type")
	h.call("POST /append", envelope, "Authorization: bEaReR   "+h.WriteKey).is(201)
	h.write("POST /append", "").refused(400, "bad_request", "empty payload")
	h.write("POST /append", "x").refused(409, "conflict", "block quota exceeded")
	s.clock.Add(5)
	h.write("POST /append", "").refused(410, "gone", "pad is expired")

	h = s.create("", envelope, full, full, full)
	h.write("POST /append", full[len(envelope)-1:]).refused(409, "conflict", "byte quota exceeded")
	h.write("POST /append", full[len(envelope):], "Transfer-Encoding: chunked").is(201)
	equal(s, pad.DefaultMaxPadBytes, h.manifest().TotalBytes)
	h.write("POST /seal", "ignored").is(200)
	h.write("POST /append", "").refused(409, "conflict", "pad is sealed")
}

func sealErrors(s *site) {
	s.call("POST /v1/pads/none/seal", "").refused(404, "not_found", "pad not found")
	h := s.create(`{"ttl_seconds":5}`)
	h.call("POST /seal", "").refused(401, "unauthorized", "invalid write key")
	s.clock.Add(5)
	h.write("POST /seal", "").refused(410, "gone", "pad is expired")
	h = s.create("")
	equal(s, pad.Hash{}, decode[pad.Seal](h.write("POST /seal", "").is(200)).HeadHash)
	h.write("POST /seal", "").refused(409, "conflict", "pad is sealed")

	s.damaged = true
	for problem, damage := range map[string]func(*store.Pad, *store.Block){
		"block 2 stands where block 1 should":   func(_ *store.Pad, b *store.Block) { b.Seq++ },
		"block 1 does not link":                 func(_ *store.Pad, b *store.Block) { b.Prev[0]++ },
		"block 1 does not match its hash":       func(_ *store.Pad, b *store.Block) { b.Payload = []byte("y") },
		"the head is not the last block's hash": func(p *store.Pad, _ *store.Block) { p.Head[0]++ },
		"the blocks hold":                       func(p *store.Pad, _ *store.Block) { p.Bytes++ },
		"2 blocks are stored, not 3":            func(p *store.Pad, _ *store.Block) { p.Blocks++ },
	} {
		h := s.create("", envelope)
		s.must(s.store.Update(s.Context(), func(r store.Reader) (store.Change, error) {
			p, err := r.Pad(h.PadID)
			block := store.Block{Seq: 1, Prev: p.Head, Block: pad.Block{Payload: []byte("x")}}
			block.Hash = p.Add(block.Payload)
			damage(&p, &block)
			return store.Change{Pad: &p, Blocks: []store.Block{block}}, err
		}))
		refusal := h.write("POST /seal", "").refused(409, "inconsistent_pad", "refusing to seal: ")
		if !strings.Contains(string(refusal.body), problem) {
			s.Errorf("%s does not say %q", refusal.body, problem)
		}
		equal(s, pad.Open, h.manifest().State)
	}
}

func mintErrors(s *site) {
	const route = "POST /v1/pads/none/tickets"
	s.call(route, strings.Repeat("x", 4097)).refused(413, "payload_too_large", "request body exceeds 4096 bytes")
	s.call(route, `{"type":null}`).refused(422, "unprocessable", "invalid request body: type")
	s.call(route, `{"type":"x"}`).refused(422, "unprocessable", "type must be 'read_once' or 'read_unlimited', got 'x'")
	s.call(route, "").refused(404, "not_found", "pad not found")
	h := s.create("")
	h.call("POST /tickets", "").refused(401, "unauthorized", "invalid write key")
	equal(s, pad.ReadUnlimited, decode[pad.Minted](h.write("POST /tickets", "").is(201)).Type)
	equal(s, pad.ReadOnce, decode[pad.Minted](h.write("POST /tickets", `{"type":"read_once"}`).is(201)).Type)
}

func readErrors(s *site) {
	for _, id := range []string{"none", "%00", "%ff", "DEMO-PAD-V1"} {
		s.call("GET /v1/pads/"+id+"/manifest", "").refused(404, "not_found", "pad not found")
	}
	s.call("GET /v1/pads/none/blocks?from=x", "").refused(422, "unprocessable", "invalid from/to range: 'from'")
	s.call("GET /v1/pads/none/blocks?to=", "").refused(422, "unprocessable", "invalid from/to range: 'to'")
	s.call("GET /v1/pads/none/blocks?from=-1", "").refused(404, "not_found", "pad not found")
	h, other := s.create(`{"max_blocks":300}`), s.create("")
	h.call("GET /blocks?from=-1", "").refused(401, "unauthorized", "missing read ticket")
	for _, wrong := range []string{"x", other.ReadTicket, h.WriteKey} {
		h.call("GET /blocks?from=-1", "", bearer(wrong)).refused(401, "unauthorized", "invalid read ticket")
	}
	h.read("GET /blocks?ticket=x").refused(401, "unauthorized", "invalid read ticket")
	equal(s, pad.Slice{PadID: h.PadID, From: -1, To: -1, Blocks: []pad.SliceBlock{}},
		decode[pad.Slice](h.read("GET /blocks?from=-1&ticket=").is(200)))

	h = s.adopt(s.call("POST /v1/deposits",
		archiveOf(slices.Concat([]string{envelope}, slices.Repeat([]string{"x"}, 256),
			[]string{strings.Repeat("y", 65536)})...)))
	h.read("GET /blocks?from=-1").refused(422, "unprocessable", "invalid from/to range")
	h.read("GET /blocks?from=999&to=1").refused(422, "unprocessable", "invalid from/to range")
	h.read("GET /blocks?to=256").refused(413, "payload_too_large", "slice exceeds 256 blocks; narrow from/to")
	h.read("GET /blocks?from=256").refused(413, "payload_too_large",
		"slice payload exceeds 65536 bytes; narrow from/to")
	equal(s, 256, decode[pad.Slice](h.read("GET /blocks?to=255").is(200)).Count)
	equal(s, 1, decode[pad.Slice](h.read("GET /blocks?from=257").is(200)).Count)
}

func routing(s *site) {
	s.call("GET /nowhere", "").refused(404, "not_found", "Not Found")
	s.call("GET //elsewhere.example/", "").refused(404, "not_found", "Not Found")
	equal(s, "POST", s.call("GET /v1/pads", "").refused(405, "method_not_allowed",
		"Method Not Allowed").header.Get("Allow"))
	equal(s, "GET, HEAD, POST", s.call("PUT /v1/pads/x/tickets", "").is(405).header.Get("Allow"))
	equal(s, "/health?a=1", s.call("GET /health/?a=1", "").is(307).header.Get("Location"))
	s.call("HEAD /health", "").is(200)
	s.call("GET /openapi.json", "").is(200)
	s.call("GET /p/"+pad.DemoID, "").is(200)
	api, err := described()
	s.must(err)
	for _, route := range []string{"GET /docs", "GET /redoc"} {
		page := string(s.call(route, "").is(200).body)
		for path := range api.Paths {
			equal(s, true, strings.Contains(page, path))
		}
		equal(s, false, strings.Contains(page, "<script") || strings.Contains(page, "https://"))
	}
}
