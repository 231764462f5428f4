package client

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/padlock-kit/padlock/internal/pause"
)

const (
	firstBackoff   = 25 * time.Millisecond
	longestBackoff = time.Second
)

// do sends a request until it succeeds or may not be repeated. A failed write
// matches [ErrOutcomeUnknown] if any of its attempts may have been kept.
func (c *Client) do(ctx context.Context, r request) (reply, error) {
	var deadline time.Time
	var uncertain bool
	for backoff := firstBackoff; ; backoff = min(2*backoff, longestBackoff) {
		reply, err := c.attempt(ctx, r)
		if err == nil {
			if reply.status/100 == 2 || r.path == healthPath && isHealth(reply) {
				return reply, nil
			}
			err = newAPIError(r, reply)
		}
		r.pauses = r.pauses || reply.cutShort
		if !uncertain && r.method != http.MethodGet && !r.storesNothing && !reply.cutShort && mayHaveStored(err) {
			uncertain = true
			r.repeatable = r.repeatable && (r.prepareRepeat == nil || r.prepareRepeat())
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(c.config.RetryFor)
		}
		delay, transient := c.pauseAfter(err)
		delay += backoff/2 + rand.N(backoff/2)
		if r.repeatable && transient && time.Until(deadline) > delay {
			if pause.For(ctx, delay) {
				continue
			}
			if !errors.Is(err, ctx.Err()) {
				err = fmt.Errorf("%w; %w", err, ctx.Err())
			}
		}
		if uncertain {
			err = fmt.Errorf("%w (%w)", err, ErrOutcomeUnknown)
		}
		return reply, err
	}
}

func mayHaveStored(err error) bool {
	if refusal, ok := errors.AsType[*APIError](err); ok {
		return !refusal.storedNothing()
	}
	lost, ok := errors.AsType[*TransportError](err)
	return ok && lost.Connected
}

// pauseAfter says whether a failure may pass, and how long the daemon asks us to wait.
func (c *Client) pauseAfter(err error) (delay time.Duration, transient bool) {
	if refusal, ok := errors.AsType[*APIError](err); ok {
		return refusal.RetryAfter, refusal.transient()
	}
	lost, ok := errors.AsType[*TransportError](err)
	if !ok || errors.As(err, new(oversizeError)) || errors.As(err, new(*tls.CertificateVerificationError)) {
		return 0, false
	}
	// A daemon that has answered before may be restarting. One that never has
	// was probably not started, and the user should hear so at once, unless they asked to wait.
	return 0, lost.Connected || c.answered.Load() || c.patient
}

// call is [Client.do] for a reply in JSON.
func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	var result T
	reply, err := c.do(ctx, r)
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(reply.body, &result); err != nil {
		return *new(T), unreadable(r, fmt.Sprintf("%.200v", err))
	}
	return result, nil
}

func unreadable(r request, reason string) error {
	if r.method == http.MethodGet {
		return fmt.Errorf("%w: %s", errUnreadable, reason)
	}
	return fmt.Errorf("%w: %s (%w)", errUnreadable, reason, ErrOutcomeUnknown)
}
