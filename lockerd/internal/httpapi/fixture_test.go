package httpapi_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/padlock-kit/padlock/internal/test/testpg"
	"github.com/padlock-kit/padlock/lockerd/internal/admin"
	"github.com/padlock-kit/padlock/lockerd/internal/httpapi"
	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/cache"
	"github.com/padlock-kit/padlock/lockerd/internal/store/postgres"
	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
	"github.com/padlock-kit/padlock/pad"
)

const envelope = `{"schema":"locker.handoff.v1","task_id":"t","from_agent":"a","to_agent":"b",` +
	`"constraints":[],"artifacts":[],"budget_usd":null}`

var scenarios = map[string]func(*site){
	"handoff":                 handoff,
	"demo":                    demo,
	"create errors":           createErrors,
	"append errors":           appendErrors,
	"seal errors":             sealErrors,
	"mint errors":             mintErrors,
	"read errors":             readErrors,
	"routing":                 routing,
	"ranges":                  ranges,
	"leases":                  leases,
	"revocation":              revocation,
	"expiry":                  expiry,
	"purge":                   purge,
	"idempotency":             idempotency,
	"if-match":                ifMatch,
	"deposit":                 deposit,
	"large export":            largeExport,
	"racing appends":          racingAppends,
	"read-only":               readOnly,
	"browsers":                browsers,
	"create token":            createToken,
	"rate limit":              rateLimit,
	"store quota":             storeQuota,
	"large deposits":          largeDeposits,
	"abandoned deposits":      abandonedDeposits,
	"paid large deposits":     paidLargeDeposits,
	"deletion":                deletion,
	"life and retention":      lifeAndRetention,
	"clock steps":             clockSteps,
	"room comes back":         roomComesBack,
	"ticket cap":              ticketCap,
	"keys before bodies":      keysBeforeBodies,
	"stalled peers":           stalledPeers,
	"health on a stuck store": healthOnAStuckStore,
	"member routes":           memberRoutes,
	"every route described":   everyRouteIsDescribed,
	"payment errors":          paymentErrors,
	"one payment one pad":     onePaymentOnePad,
	"price change":            priceChange,
}

func runScenarios(t *testing.T, open func(*testing.T) (store.Store, error)) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			backend, err := open(t)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = backend.Close() })
			s := &site{T: t, store: backend}
			s.clock.Store(time.Now().Unix())
			s.restart(func(*rules.Settings, *httpapi.Options) {})
			scenario(s)
			report, err := admin.Check(t.Context(), backend)
			if err != nil || report.OK == s.damaged {
				t.Errorf("check: %+v, %v", report, err)
			}
			s.secrets.Range(func(secret, _ any) bool {
				if strings.Contains(s.log.String(), secret.(string)) {
					t.Errorf("a credential reached the log")
				}
				return true
			})
		})
	}
}

func TestOnSQLite(t *testing.T) {
	runScenarios(t, func(t *testing.T) (store.Store, error) {
		return sqlite.Open(filepath.Join(t.TempDir(), "locker.db"), sqlite.Options{})
	})
}

func TestOnPostgreSQL(t *testing.T) {
	server := testpg.Start(t)
	runScenarios(t, func(t *testing.T) (store.Store, error) {
		return postgres.Open(t.Context(), server.Schema(t), postgres.Options{})
	})
}

// site is the API on one store, with a clock that the test moves.
type site struct {
	*testing.T
	store   store.Store
	service *rules.Service
	url     string
	clock   atomic.Int64
	log     lockedBuffer
	secrets sync.Map
	damaged bool // the scenario broke a pad on purpose
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(data)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func equal[T any](s *site, want, got T) {
	s.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.Fatalf("(-want +got):\n%s", diff)
	}
}

// restart serves the same store with other settings and nothing in memory.
func (s *site) restart(configure func(*rules.Settings, *httpapi.Options)) {
	log := slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	settings := rules.Settings{
		LeaseSeconds: 600, MaxPadBytes: pad.DefaultMaxPadBytes, MaxDepositBytes: pad.LargestMaxPadBytes,
		QuotaBytes: 1 << 40, Log: log,
		Now: func() time.Time { return time.Unix(s.clock.Load(), 0) },
	}
	options := httpapi.Options{Version: "test", Log: log}
	configure(&settings, &options)
	var err error
	s.service, err = rules.New(s.Context(), cache.Wrap(s.store), settings)
	s.must(err)
	server := httptest.NewUnstartedServer(nil)
	server.Config = httpapi.NewServer(httpapi.New(s.service, options), log)
	server.Listener = httpapi.Gathering(server.Listener)
	server.Start()
	s.Cleanup(server.Close)
	s.url = server.URL
}

type reply struct {
	site   *site
	status int
	header http.Header
	body   []byte
}

// call sends "METHOD path" with "Name: value" headers, and holds the reply to openapi.json.
func (s *site) call(line, body string, headers ...string) reply {
	s.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	s.must(err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Add(name, value); name == "Transfer-Encoding" {
			request.ContentLength = -1
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	s.must(err)
	defer response.Body.Close()
	received, err := io.ReadAll(response.Body)
	s.must(err)
	answer := reply{s, response.StatusCode, response.Header, received}
	s.must(conforms(request, answer))
	return answer
}

func (r reply) is(status int) reply {
	r.site.Helper()
	if r.status != status {
		r.site.Fatalf("got %d %.300s, want %d", r.status, r.body, status)
	}
	return r
}

func (r reply) refused(status int, code, detailPrefix string) reply {
	r.site.Helper()
	if problem := decode[pad.Problem](r.is(status)); problem.Code != code ||
		!strings.HasPrefix(problem.Detail, detailPrefix) {
		r.site.Fatalf("got %+v, want %s: %s", problem, code, detailPrefix)
	}
	if status == http.StatusUnauthorized {
		equal(r.site, "Bearer", r.header.Get("WWW-Authenticate"))
	}
	return r
}

func decode[T any](r reply) (value T) {
	r.site.Helper()
	r.site.must(json.Unmarshal(r.body, &value))
	return value
}

func bearer(secret string) string { return "Authorization: Bearer " + secret }

// handle is a pad and its credentials.
type handle struct {
	site *site
	pad.Created
}

func (s *site) adopt(r reply) handle {
	s.Helper()
	created := decode[pad.Created](r.is(201))
	s.secrets.Store(created.WriteKey, true)
	s.secrets.Store(created.ReadTicket, true)
	return handle{s, created}
}

func (s *site) create(body string, payloads ...string) handle {
	s.Helper()
	h := s.adopt(s.call("POST /v1/pads", body))
	for _, payload := range payloads {
		h.write("POST /append", payload).is(201)
	}
	return h
}

func (h handle) call(line, body string, headers ...string) reply {
	h.site.Helper()
	return h.site.call(strings.Replace(line, " ", " /v1/pads/"+h.PadID, 1), body, headers...)
}

func (h handle) write(line, body string, headers ...string) reply {
	h.site.Helper()
	return h.call(line, body, append(headers, bearer(h.WriteKey))...)
}

func (h handle) read(line string) reply {
	h.site.Helper()
	return h.call(line, "", bearer(h.ReadTicket))
}

func (h handle) manifest() pad.Manifest {
	return decode[pad.Manifest](h.call("GET /manifest", "").is(200))
}

func (s *site) counts() pad.PadCounts {
	return decode[pad.Health](s.call("GET /health", "").is(200)).Pads
}

func chainOf(payloads ...string) ([]pad.Block, pad.Hash) {
	blocks := make([]pad.Block, len(payloads))
	for i, payload := range payloads {
		blocks[i] = pad.Block{Payload: []byte(payload), ContentType: "text/plain"}
	}
	return blocks, pad.Stamp(blocks).Head
}

func archiveOf(payloads ...string) string { return archiveWith(pad.DepositRequest{}, payloads...) }

func archiveWith(request pad.DepositRequest, payloads ...string) string {
	blocks, _ := chainOf(payloads...)
	request.BlockCount = len(blocks)
	return string(pad.EncodeArchive(request, blocks))
}

// race runs n requests at once and counts their statuses.
func race(n int, request func(i int) reply) map[int]int {
	var group sync.WaitGroup
	var mu sync.Mutex
	statuses := map[int]int{}
	for i := range n {
		group.Go(func() {
			status := request(i).status
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
	}
	group.Wait()
	return statuses
}
