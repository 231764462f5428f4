package httpapi_test

import (
	"strings"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/admin"
	"github.com/padlock-kit/padlock/lockerd/internal/httpapi"
	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

func (h handle) storedState() (state pad.State) {
	h.site.must(h.site.store.View(h.site.Context(), func(r store.Reader) error {
		p, err := r.Pad(h.PadID)
		state = p.State
		return err
	}))
	return state
}

func deletion(s *site) {
	empty := s.usedBytes()
	for _, h := range []handle{
		s.create("", envelope), s.adopt(s.call(depositRoute, archiveOf(envelope))),
		s.adopt(s.call(depositRoute, archiveOf(fullBlocks(40)...))),
	} {
		want := h.manifest()
		want.State = pad.Purged
		h.read("GET /export").is(200)
		h.read("DELETE ").refused(401, "unauthorized", "invalid write key")
		for range 2 {
			equal(s, want, decode[pad.Manifest](h.write("DELETE ", "").is(200)))
			h.read("GET /export").refused(410, "gone", "pad is purged")
		}
		h.read("DELETE ").is(401)
	}
	equal(s, true, s.usedBytes() <= empty)
	s.call("DELETE /v1/pads/none", "").is(404)
	s.call("DELETE /v1/pads/"+pad.DemoID, "", bearer("demo-write-key")).is(409)
}

func (s *site) depositFor(lifeSeconds int64, headers ...string) reply {
	return s.call(depositRoute, archiveWith(pad.DepositRequest{LifeSeconds: lifeSeconds}, envelope), headers...)
}

func lifeAndRetention(s *site) {
	s.depositFor(-1).is(422)
	s.depositFor(1 << 62).is(422)
	key, now := "Idempotency-Key: "+pad.NewSecret(), s.clock.Load()
	short, long, endless := s.adopt(s.depositFor(10, key)), s.adopt(s.depositFor(1000)), s.create("")
	s.depositFor(11, key).is(422)
	ends := func() []int64 {
		return []int64{short.manifest().DeleteAt, long.manifest().DeleteAt, endless.manifest().DeleteAt}
	}
	equal(s, []int64{now + 10, now + 1000, 0}, ends())
	s.restart(func(settings *rules.Settings, _ *httpapi.Options) { settings.Retention = 100 * time.Second })
	equal(s, []int64{now + 10, now + 100, now + 100}, ends())
	for i, h := range []handle{short, endless} {
		s.clock.Store(ends()[2*i] - 1)
		s.usedBytes()
		h.read("GET /export").is(200)
		s.clock.Add(1)
		h.read("GET /export").is(410) // The reader does not wait for upkeep.
		s.usedBytes()
		equal(s, pad.Purged, h.storedState())
	}
	equal(s, pad.PadCounts{Total: 4, Sealed: 1}, s.counts())
	s.call("GET /v1/pads/"+pad.DemoID+"/export", "").is(200)
}

func clockSteps(s *site) {
	open, mortal := s.create("", envelope), s.adopt(s.depositFor(3600))
	s.restart(func(settings *rules.Settings, _ *httpapi.Options) { settings.ClockPatience = time.Hour })
	s.clock.Add(7200)
	s.usedBytes()
	open.write("POST /append", "x").is(410)
	s.clock.Add(-7200)
	open.write("POST /append", "x").is(201)
	mortal.read("GET /export").is(200)

	// A daemon that starts during the step marks the pad expired, and even that is undone.
	s.clock.Add(7200)
	s.restart(func(*rules.Settings, *httpapi.Options) {})
	s.usedBytes()
	equal(s, pad.Expired, open.storedState())
	s.clock.Add(-7200)
	open.write("POST /append", "x").is(201)
	equal(s, 1, s.counts().Unsealed)
}

func roomComesBack(s *site) {
	quota := s.usedBytes()*4/3 + 40<<10 // The empty store is under three quarters of it.
	s.restart(func(settings *rules.Settings, _ *httpapi.Options) { settings.QuotaBytes = quota })
	fill := func() (made int) {
		for s.call("POST /v1/pads", "", "Idempotency-Key: "+pad.NewSecret()).status == 201 {
			made++
		}
		s.usedBytes()
		pads, err := admin.FindOlder(s.Context(), s.store, time.Unix(s.clock.Load(), 0))
		s.must(err)
		s.must(admin.Purge(s.Context(), s.store, pads))
		s.usedBytes()
		return made
	}
	first := fill()
	for range 2 {
		if again := fill(); again < first*9/10 {
			s.Fatalf("%d pads fitted at first, and %d after a purge", first, again)
		}
	}
	equal(s, 3, strings.Count(s.log.String(), "80% of its quota"))
}
