package rules

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/padlock-kit/padlock/pad"
)

func TestOnlyAQuickRunOfIDsSharesItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Two draws may be equal by chance, so the counts have some slack.
		const runs = 40
		for pause, count := range map[time.Duration]int{0: runs * idsInRun, time.Second: runs} {
			var ids padIDs
			whole, starts := map[string]bool{}, map[string]bool{}
			for range count {
				time.Sleep(pause)
				id := ids.next()
				if parsed, err := uuid.Parse(id); err != nil || len(id) != 32 || parsed.Version() != 4 {
					t.Fatalf("%q is no version 4 UUID without dashes", id)
				}
				whole[pad.ShortID(id)], starts[id[:4]] = true, true
			}
			if len(whole) < count-1 || len(starts) > runs || len(starts) < runs-5 {
				t.Errorf("%d ids, %v apart: %d differ, with %d starts", count, pause, len(whole), len(starts))
			}
		}
	})
}
