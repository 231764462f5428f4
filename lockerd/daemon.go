// Package lockerd is the daemon. [Start] puts a store, the rules and the HTTP API
// together and runs them, and the methods of [StoreConfig] are the operator's tools.
package lockerd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/padlock-kit/padlock/internal/release"
	"github.com/padlock-kit/padlock/lockerd/internal/httpapi"
	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store/cache"
	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
	"github.com/padlock-kit/padlock/payments"
)

const (
	// clockPatience is how long a forward step of the clock must last before pads are deleted by it.
	clockPatience = 10 * time.Minute
	// stopTimeout outlasts the wait for a pending payment.
	stopTimeout = 25 * time.Second
)

// Daemon is a running daemon.
type Daemon struct {
	// URL is where it listens.
	URL string
	// Failed gets an error if a listener stops by itself.
	Failed <-chan error

	failed chan error
	stops  []func() error // run in reverse by Close
}

// Start returns once the daemon takes requests. ctx covers start-up only.
func Start(ctx context.Context, config Config) (*Daemon, error) {
	settings, err := config.settle()
	if err != nil {
		return nil, err
	}
	d := &Daemon{failed: make(chan error, 2)}
	d.Failed = d.failed
	if err := d.start(ctx, settings); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Daemon) start(ctx context.Context, c settled) error {
	// The port comes first, so that a second daemon, started by mistake, leaves no new store behind.
	listener, err := net.Listen("tcp", net.JoinHostPort(c.Host, strconv.Itoa(c.Port)))
	if err != nil {
		return fmt.Errorf("%w; stop what uses it, or set LOCKER_HOST and LOCKER_PORT", err)
	}
	d.stops = append(d.stops, func() error { _ = listener.Close(); return nil }) // Its server may have closed it.
	service, err := d.startService(ctx, c)
	if err != nil {
		return err
	}
	options := httpapi.Options{
		Version: release.Version, ReadOnly: c.ReadOnly, CreateToken: c.CreateToken,
		CreatesPerMinute: c.CreatesPerMinute, TrustedProxies: c.proxies, Log: c.Log,
	}
	if c.MetricsAddr != "" {
		metrics := newMetrics(service, c.QuotaBytes, &options)
		listener, err := net.Listen("tcp", c.MetricsAddr)
		if err != nil {
			return fmt.Errorf("%w; set LOCKER_METRICS_ADDR to a free host:port", err)
		}
		c.Log.Info("serving metrics", "metrics", d.serve(listener, httpapi.NewServer(metrics, c.Log))+"/metrics")
	}
	server := httpapi.NewServer(httpapi.New(service, options), c.Log)
	server.RegisterOnShutdown(service.EndWaits)
	d.URL = d.serve(listener, server)
	c.Log.Info("listening", "url", d.URL, "version", release.Version, "paid", c.paid, "read_only", c.ReadOnly,
		"invite_only", c.inviteOnly(), "store", c.describe())
	return nil
}

func (c settled) inviteOnly() bool { return c.Domain != "" || c.CreateToken != "" || c.paid }

func (d *Daemon) startService(ctx context.Context, c settled) (*rules.Service, error) {
	settings := rules.Settings{
		LeaseSeconds: c.LeaseSeconds, MaxPadBytes: c.MaxPadBytes, MaxDepositBytes: c.MaxDepositBytes,
		QuotaBytes: c.QuotaBytes, Retention: c.Retention, ClockPatience: clockPatience,
		PriceUnits: c.PriceUnits, Now: time.Now, Log: c.Log,
		MemberQuotaBytes: c.MemberQuotaBytes, InviteOnly: c.inviteOnly(),
	}
	if c.paid {
		verifier, err := payments.NewVerifier(ctx, c.Payment)
		if err != nil {
			return nil, fmt.Errorf("LOCKER_MODE=txid: %w", err)
		}
		settings.Verifier = verifier
		d.stops = append(d.stops, func() error { verifier.Close(); return nil })
	}
	backend, err := c.open(ctx, sqlite.Own)
	if err != nil {
		return nil, err
	}
	d.stops = append(d.stops, backend.Close)
	if file, ok := backend.(*sqlite.Store); ok && file.RecordedLoss() != "" {
		c.Log.Error(file.RecordedLoss())
	}
	service, err := rules.New(ctx, cache.Wrap(backend), settings)
	if err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	go service.Maintain(running)
	d.stops = append(d.stops, func() error { stop(); return nil })
	return service, nil
}

func (d *Daemon) serve(listener net.Listener, server *http.Server) (url string) {
	go func() {
		if err := server.Serve(httpapi.Gathering(listener)); !errors.Is(err, http.ErrServerClosed) {
			d.failed <- err
		}
	}()
	d.stops = append(d.stops, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
		defer cancel()
		if err := server.Shutdown(ctx); err != nil {
			return errors.Join(fmt.Errorf("requests still running after %s were cut off", stopTimeout), server.Close())
		}
		return nil
	})
	return "http://" + listener.Addr().String()
}

// Close stops listening, answers the requests that were accepted, and closes the store.
func (d *Daemon) Close() (err error) {
	for i := len(d.stops) - 1; i >= 0; i-- {
		err = errors.Join(err, d.stops[i]())
	}
	d.stops = nil
	return err
}
