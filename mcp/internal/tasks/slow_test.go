package tasks

import (
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestLongWorkOutlastsItsCallAndRunsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs, stops atomic.Int32
		calls := newSlowCalls(t.Context())
		call := calls.wrap("tool", func(ctx context.Context, _ json.RawMessage) (json.RawMessage, error) {
			runs.Add(1)
			select {
			case <-time.After(2 * time.Minute):
			case <-ctx.Done():
				stops.Add(1)
			}
			return json.RawMessage(`{"state":"done"}`), ctx.Err()
		})
		for _, state := range []string{"running", "running", "done", "running"} {
			start := time.Now()
			result, err := call(t.Context(), json.RawMessage(`{}`))
			if err != nil || !strings.Contains(string(result), state) || time.Since(start) >= 50*time.Second {
				t.Fatalf("after %s: %s, %v; want %s", time.Since(start), result, err, state)
			}
		}
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := call(cancelled, json.RawMessage(`{"other":1}`))
		calls.close()
		if err == nil || runs.Load() != 3 || stops.Load() != 2 {
			t.Errorf("%d runs and %d stops, with %v", runs.Load(), stops.Load(), err)
		}
	})
}
