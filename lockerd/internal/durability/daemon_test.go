package durability_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/admin"
	"github.com/padlock-kit/padlock/lockerd/internal/httpapi"
	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/cache"
	"github.com/padlock-kit/padlock/pad"
)

// daemon is the real rules and API on a store of the test's choosing.
type daemon struct {
	http.Handler
	service *rules.Service
}

func newDaemon(ctx context.Context, backend store.Store) (daemon, error) {
	log := slog.New(slog.DiscardHandler)
	service, err := rules.New(ctx, cache.Wrap(backend), rules.Settings{
		LeaseSeconds: 600, MaxPadBytes: pad.DefaultMaxPadBytes, MaxDepositBytes: pad.LargestMaxPadBytes,
		QuotaBytes: 1 << 40, MemberQuotaBytes: 1 << 40, Now: time.Now, Log: log,
	})
	if err != nil {
		return daemon{}, err
	}
	return daemon{httpapi.New(service, httpapi.Options{Log: log}), service}, nil
}

func (d daemon) RoundTrip(request *http.Request) (_ *http.Response, err error) {
	defer func() {
		// A server answers this panic by cutting the connection.
		if cause := recover(); cause == any(http.ErrAbortHandler) {
			err = io.ErrUnexpectedEOF
		} else if cause != nil {
			panic(cause)
		}
	}()
	recorder := httptest.NewRecorder()
	d.ServeHTTP(recorder, request)
	return recorder.Result(), request.Context().Err()
}

func (d daemon) api() api { return api{transport: d} }

func checkStore(ctx context.Context, backend store.Store) error {
	report, err := admin.Check(ctx, backend)
	if err == nil && !report.OK {
		err = fmt.Errorf("%w: %+v", errLost, report.Problems)
	}
	return err
}

// checkRoom sweeps a store, which must then hold little more than the ledger's pads.
func checkRoom(ctx context.Context, backend store.Store, l *ledger) error {
	if err := rules.Sweep(ctx, backend, time.Now()); err != nil {
		return err
	}
	allowed := int64(rules.BatchBytes) // This covers an empty store, but not one with a batch left in it.
	for _, r := range l.records {
		// A block may leave most of a page unused.
		allowed += 1024 + r.acknowledged.chain.Bytes + int64(r.acknowledged.chain.Blocks)*4096
	}
	stats, err := backend.Stats(ctx, time.Now())
	if err == nil && stats.Bytes > allowed {
		err = fmt.Errorf("the store takes %d bytes, and its pads account for %d", stats.Bytes, allowed)
	}
	return err
}
