//go:build unix

package postgres_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

var errQuota = errors.New("the member has enough pads")

func addMember(t *testing.T, s store.Store, id int64) {
	member := store.Member{ID: id, Token: pad.DigestOf(fmt.Sprint(id)), Card: pad.Card{Name: fmt.Sprint("m", id)}}
	must(t, s.Update(t.Context(), func(store.Reader) (store.Change, error) {
		return store.Change{Inbox: store.InboxChange{Member: &member}}, nil
	}))
}

// depositAs makes a member's pad of one block, unless the member has limit pads already.
func depositAs(t *testing.T, s store.Store, member int64, id string, limit int64) error {
	return s.Update(t.Context(), func(r store.Reader) (store.Change, error) {
		me, err := r.Inbox().LockMember(member)
		if err == nil && me.Pads >= limit {
			err = errQuota
		}
		p := store.Pad{ID: id, State: pad.Sealed, Member: member}
		blocks := appendKilobyte(&p)
		return store.Change{Pad: &p, Blocks: blocks}, err
	})
}

// membersWritesShareCommits also has a second daemon race for the quota, and one writer that the server refuses.
func membersWritesShareCommits(t *testing.T, url string) {
	const limit, badRacer = racers * roundsEach / 2, 0
	daemons := []store.Store{open(t, url), open(t, url)}
	addMember(t, daemons[0], 1)
	var kept atomic.Int64
	var group sync.WaitGroup
	for racer := range racers {
		group.Go(func() {
			for round := range roundsEach {
				id, bad := fmt.Sprint(racer, "-", round), racer == badRacer && round == 1
				if bad {
					id = "\x00"
				}
				if err := depositAs(t, daemons[racer%2], 1, id, limit); err == nil {
					kept.Add(1)
				} else if !bad && !errors.Is(err, errQuota) {
					t.Errorf("racer %d: %v", racer, err)
				}
			}
		})
	}
	group.Wait()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	defer conn.Close(t.Context())
	var blocks, commits, charged int64
	must(t, conn.QueryRow(t.Context(),
		`SELECT count(*), count(DISTINCT xmin::text), (SELECT pads FROM members) FROM blocks`).
		Scan(&blocks, &commits, &charged))
	if kept.Load() != limit || blocks != limit || charged != limit || commits > limit/2 {
		t.Errorf("%d deposits were acknowledged, %d stored and %d charged, in %d commits; want %d in far fewer",
			kept.Load(), blocks, charged, commits, limit)
	}
}

func lockedMemberHoldsUpNoOther(t *testing.T, url string) {
	s := open(t, url)
	addMember(t, s, 1)
	addMember(t, s, 2)
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `BEGIN; SELECT FROM members WHERE id = 1 FOR UPDATE`)
	must(t, err)
	var held sync.WaitGroup
	for racer := range racers {
		held.Go(func() {
			if err := depositAs(t, s, 1, fmt.Sprint(racer), racers); err != nil && !errors.Is(err, store.ErrBusy) {
				t.Error(err)
			}
		})
	}
	must(t, depositAs(t, s, 2, "other", 1))
	_, err = conn.Exec(t.Context(), `ROLLBACK`)
	must(t, err)
	held.Wait()
}
