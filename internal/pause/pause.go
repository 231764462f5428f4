// Package pause waits for a time that a context can cut short.
package pause

import (
	"context"
	"time"
)

// For reports whether the whole length passed before ctx ended.
func For(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
