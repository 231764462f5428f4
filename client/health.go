package client

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/padlock-kit/padlock/pad"
)

const (
	healthPath = "/health"
	// healthLifetime bounds how long a replaced daemon is taken for the old one.
	healthLifetime = time.Minute
)

type knownHealth struct {
	pad.Health
	asked time.Time
}

// Health asks the daemon how it is. A daemon that answers 503 with its usual
// report is no error: its Status is then not "ok".
func (c *Client) Health(ctx context.Context) (pad.Health, error) {
	health, err := call[pad.Health](ctx, c, request{method: http.MethodGet, path: healthPath, repeatable: true})
	if err == nil && (health.Status == "ok" || len(health.Features) > 0) {
		c.health.Store(&knownHealth{health, time.Now()})
	}
	return health, err
}

func isHealth(reply reply) bool {
	var health pad.Health
	return reply.status == http.StatusServiceUnavailable && json.Unmarshal(reply.body, &health) == nil &&
		health.Status != ""
}

// abilities returns a recent report from /health. Where a proxy hides that
// route the report is empty, which leaves the base routes.
func (c *Client) abilities(ctx context.Context) (pad.Health, error) {
	known := c.health.Load()
	if known != nil && time.Since(known.asked) < healthLifetime {
		return known.Health, nil
	}
	health, err := c.Health(ctx)
	if refusal, ok := errors.AsType[*APIError](err); ok && !refusal.transient() || errors.Is(err, errUnreadable) {
		c.health.Store(&knownHealth{asked: time.Now()})
		return pad.Health{}, nil
	}
	return health, err
}

// Offers reports whether the daemon advertises a feature. Like [Client.Limits],
// it asks at most once a minute.
func (c *Client) Offers(ctx context.Context, feature pad.Feature) (bool, error) {
	health, err := c.abilities(ctx)
	return health.Offers(feature), err
}

// Limits returns the sizes that the daemon accepts. Every field is set.
func (c *Client) Limits(ctx context.Context) (pad.Limits, error) {
	health, err := c.abilities(ctx)
	limits := pad.Limits{
		MaxBlockBytes: pad.MaxBlockBytes, MaxPadBytes: pad.DefaultMaxPadBytes, MaxBlocks: pad.MaxBlocks,
	}
	if health.Limits != nil && health.Limits.MaxPadBytes > 0 {
		limits.MaxPadBytes = min(health.Limits.MaxPadBytes, pad.LargestMaxPadBytes)
	}
	limits.MaxDepositBytes = limits.MaxPadBytes
	if health.Limits != nil && health.Limits.MaxDepositBytes > 0 && health.Offers(pad.FeatureDeposit) {
		limits.MaxDepositBytes = min(health.Limits.MaxDepositBytes, pad.LargestMaxPadBytes)
	}
	return limits, err
}

// CheckSize returns a [*TooLargeError] if the daemon takes no deposit of this many
// payload bytes. It asks afresh before it refuses, in case the limit has just been raised.
func (c *Client) CheckSize(ctx context.Context, padBytes int64) error {
	if padBytes > pad.LargestMaxPadBytes {
		return &TooLargeError{Size: padBytes, Limit: pad.LargestMaxPadBytes}
	}
	wasKnown := c.health.Load() != nil
	limits, err := c.Limits(ctx)
	if err == nil && wasKnown && padBytes > limits.MaxDepositBytes {
		c.health.Store(nil)
		limits, err = c.Limits(ctx)
	}
	if err == nil && padBytes > limits.MaxDepositBytes {
		return &TooLargeError{Size: padBytes, Limit: limits.MaxDepositBytes}
	}
	return err
}
