//go:build unix

package postgres_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

const racers, roundsEach = 32, 10

// raceOnOwnPads gives each racer a pad, and has them all write at once, round after round.
func raceOnOwnPads(t *testing.T, s store.Store, write func(racer int, id string)) {
	t.Helper()
	for racer := range racers {
		must(t, create(t.Context(), s, fmt.Sprint(racer), 0, 0))
	}
	var group sync.WaitGroup
	for racer := range racers {
		group.Go(func() {
			for range roundsEach {
				write(racer, fmt.Sprint(racer))
			}
		})
	}
	group.Wait()
}

func writesShareCommits(t *testing.T, url string) {
	s := open(t, url)
	raceOnOwnPads(t, s, func(_ int, id string) {
		if err := change(t.Context(), s, id, appendKilobyte); err != nil {
			t.Error(err)
		}
	})
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	defer conn.Close(t.Context())
	var blocks, commits int
	must(t, conn.QueryRow(t.Context(), `SELECT count(*), count(DISTINCT xmin::text) FROM blocks`).
		Scan(&blocks, &commits))
	if blocks != racers*roundsEach || commits > blocks/2 {
		t.Errorf("%d blocks took %d commits", blocks, commits)
	}
	if got, want := stats(t, s).Bytes, int64(racers*200+blocks*(1024+200)); got != want {
		t.Errorf("the totals count %d bytes, want %d", got, want)
	}
}

func badWriteFailsNoOther(t *testing.T, url string) {
	s, refused := open(t, url), errors.New("refused")
	const refusedByRules, badRead, badLaterRead, badWrite = 0, 1, 2, 3
	raceOnOwnPads(t, s, func(racer int, id string) {
		err := s.Update(t.Context(), func(r store.Reader) (store.Change, error) {
			if racer == badRead {
				id = "\x00" // PostgreSQL refuses this in any text.
			}
			p, err := r.Pad(id)
			blocks := appendKilobyte(&p)
			switch racer {
			case refusedByRules:
				err = refused
			case badLaterRead:
				_, _ = r.Ticket(p, "\x00")
			case badWrite:
				p.State = "\x00"
			}
			return store.Change{Pad: &p, Blocks: blocks}, err
		})
		if (err != nil) != (racer <= badWrite) {
			t.Errorf("racer %d: got %v", racer, err)
		}
	})
	must(t, s.View(t.Context(), func(r store.Reader) error {
		pads, err := r.Pads(0, racers)
		for racer, p := range pads {
			var chain pad.Chain
			must(t, r.Blocks(p, 0, 99, func(b store.Block) bool { return chain.Add(b.Payload) == b.Hash }))
			want := roundsEach
			if racer <= badWrite {
				want = 0
			}
			if chain != p.Chain || p.Blocks != want {
				t.Errorf("racer %d: %d blocks stored and %d recorded, want %d", racer, chain.Blocks, p.Blocks, want)
			}
		}
		return err
	}))
}

func slowWriteHoldsUpNoOther(t *testing.T, url string) {
	s := open(t, url)
	must(t, errors.Join(create(t.Context(), s, "slow", 0, 0), create(t.Context(), s, "other", 0, 0)))
	must(t, change(t.Context(), s, "slow", func(p *store.Pad) []store.Block {
		must(t, change(t.Context(), s, "other", appendKilobyte))
		return appendKilobyte(p)
	}))
}
