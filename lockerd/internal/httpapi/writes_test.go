package httpapi_test

import (
	"slices"
	"strconv"
	"strings"

	"github.com/padlock-kit/padlock/lockerd/internal/httpapi"
	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/pad"
)

func idempotency(s *site) {
	s.call("POST /v1/pads", "", "Idempotency-Key: "+strings.Repeat("k", 31)).refused(400, "bad_request",
		"Idempotency-Key must have at least 32")
	key := "Idempotency-Key: " + pad.NewSecret()
	s.call("POST /v1/pads", `{"max_blocks":0}`, key).is(422) // a refusal does not bind the key
	equal(s, map[int]int{201: 16}, race(16, func(int) reply { return s.call("POST /v1/pads", "{}", key) }))
	h := s.adopt(s.call("POST /v1/pads", "", key))
	s.restart(func(*rules.Settings, *httpapi.Options) {})
	equal(s, h.Created, s.adopt(s.call("POST /v1/pads", `{"max_blocks": 32}`, key)).Created)
	s.call("POST /v1/pads", `{"max_blocks":33}`, key).refused(422, "unprocessable",
		"this Idempotency-Key was used for a different request")
	s.call("POST /v1/deposits", archiveOf(envelope), key).is(422)
	equal(s, 2, s.counts().Total)
	h.read("GET /blocks").is(200)

	equal(s, h.write("POST /tickets", "", key).is(201).body, h.write("POST /tickets", "", key).is(201).body)
	equal(s, 2, len(decode[pad.TicketList](h.write("GET /tickets", "").is(200)).Tickets))
}

func ifMatch(s *site) {
	at := func(payloads ...string) string {
		_, head := chainOf(payloads...)
		return `If-Match: "` + head.String() + `"`
	}
	h := s.create("")
	first := h.write("POST /append", envelope, at()).is(201).body
	equal(s, map[int]int{201: 8}, race(8, func(int) reply { return h.write("POST /append", "a", at(envelope)) }))
	equal(s, map[int]int{201: 1, 412: 7}, race(8, func(i int) reply {
		return h.write("POST /append", strconv.Itoa(i), at(envelope, "a"))
	}))
	h.write("POST /append", "a", at(envelope), "Content-Type: other").refused(412, "precondition_failed",
		"If-Match names a stale head")
	h.write("POST /append", "a", at("unknown")).is(412)
	h.write("POST /append", "a", "If-Match: abc").refused(400, "bad_request", "If-Match must be")
	h.write("POST /seal", "", at(envelope)).is(412)
	current := `If-Match: "` + h.manifest().HeadHash.String() + `"`
	sealed := h.write("POST /seal", "", current).is(200).body
	s.clock.Add(10)
	equal(s, sealed, h.write("POST /seal", "", current).is(200).body)
	equal(s, first, h.write("POST /append", envelope, at()).is(201).body)
	h.write("POST /append", "late", current).refused(409, "conflict", "pad is sealed")
	equal(s, 3, h.manifest().BlockCount)
}

func deposit(s *site) {
	const route = "POST /v1/deposits"
	good := archiveOf(envelope, "first", "last")
	s.call(route, archiveOf()).refused(400, "bad_request", "empty payload")
	s.call(route, archiveOf(envelope, "")).refused(400, "bad_request", "empty payload")
	s.call(route, archiveOf("{}")).refused(400, "bad_request", "block 0 invalid envelope")
	s.call(route, good[:len(good)-1]).refused(400, "bad_request", "invalid deposit: archive block 2")
	s.call(route, strings.Replace(good, "last", "lost", 1)).refused(400, "bad_request",
		"block 2 does not match its hash")
	s.call(route, strings.Replace(good, `3}`, `3,"ttl_seconds":-1}`, 1)).is(422)
	s.call(route, strings.Replace(good, `3}`, `3,"ticket_type":"x"}`, 1)).is(422)
	s.restart(func(rules *rules.Settings, _ *httpapi.Options) { rules.MaxDepositBytes = pad.DefaultMaxPadBytes })
	s.call(route, archiveOf(append([]string{envelope},
		slices.Repeat([]string{strings.Repeat("x", 65536)}, 4)...)...)).refused(409, "conflict", "byte quota exceeded")
	equal(s, 1, s.counts().Total)

	key := "Idempotency-Key: " + pad.NewSecret()
	first := s.call(route, good, key)
	h := s.adopt(first)
	_, head := chainOf(envelope, "first", "last")
	equal(s, pad.Deposited{Created: h.Created, TicketType: pad.ReadOnce, State: pad.Sealed, SealedAt: s.clock.Load(),
		HeadHash: head}, decode[pad.Deposited](first))
	s.clock.Add(10)
	s.restart(func(rules *rules.Settings, _ *httpapi.Options) { rules.MaxDepositBytes = 10 })
	equal(s, first.body, s.call(route, good, key).is(201).body)
	s.call(route, archiveOf(envelope, "first", "other"), key).is(422)
	equal(s, "last", *decode[pad.Slice](h.read("GET /blocks").is(200)).Blocks[2].PayloadUTF8)
}

func racingAppends(s *site) {
	h := s.create(`{"max_blocks":21}`, envelope)
	equal(s, map[int]int{201: 20, 409: 20}, race(40, func(i int) reply {
		return h.write("POST /append", strconv.Itoa(i))
	}))
	equal(s, map[int]int{200: 1, 409: 7}, race(8, func(int) reply { return h.write("POST /seal", "") }))
	equal(s, 21, h.manifest().BlockCount)
}
