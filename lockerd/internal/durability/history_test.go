package durability_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/padlock-kit/padlock/internal/test/testpg"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/postgres"
	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
	"github.com/padlock-kit/padlock/pad"
)

const historyMaxBlocks = 14

type verb int

const (
	appendVerb verb = iota
	readVerb
	sealVerb
	revokeVerb
)

type call struct {
	verb    verb
	payload string
}

type outcome struct {
	status int
	head   pad.Hash // of a success, where the reply gives one
}

// predict is the sequential rule book for one pad.
func predict(state facts, c call) (facts, outcome) {
	switch {
	case c.verb == revokeVerb:
		state.revoked = 1
		return state, outcome{}
	case c.verb == readVerb && state.revoked == 1:
		return state, outcome{status: http.StatusUnauthorized}
	case c.verb == readVerb:
	case state.sealed || c.verb == appendVerb && state.chain.Blocks == historyMaxBlocks:
		return state, outcome{status: http.StatusConflict}
	case c.verb == sealVerb:
		state.sealed = true
	default:
		state.chain.Add([]byte(c.payload))
	}
	return state, outcome{head: state.chain.Head}
}

var padModel = porcupine.Model{
	Init: func() any {
		var state facts
		state.chain.Add([]byte(envelope))
		return state
	},
	Step: func(state, input, output any) (bool, any) {
		next, want := predict(state.(facts), input.(call))
		return want == output.(outcome), next
	},
}

func perform(ctx context.Context, a api, p pad.Created, c call) (result outcome, err error) {
	base := " /v1/pads/" + p.PadID
	switch c.verb {
	case appendVerb:
		var appended pad.Appended
		appended, err = decoded[pad.Appended](a.call(ctx, "POST"+base+"/append", p.WriteKey, []byte(c.payload)))
		result.head = appended.CurrHash
	case readVerb:
		var slice pad.Slice
		if slice, err = decoded[pad.Slice](a.call(ctx, "GET"+base+"/blocks", p.ReadTicket,
			nil)); len(slice.Blocks) > 0 {
			result.head = slice.Blocks[len(slice.Blocks)-1].CurrHash
		}
	case sealVerb:
		var seal pad.Seal
		seal, err = decoded[pad.Seal](a.call(ctx, "POST"+base+"/seal", p.WriteKey, nil))
		result.head = seal.HeadHash
	case revokeVerb:
		_, err = a.call(ctx, "DELETE"+base+"/tickets/"+pad.TicketID(pad.DigestOf(p.ReadTicket)), p.WriteKey, nil)
	}
	if refused, ok := errors.AsType[*statusError](err); ok {
		return outcome{status: refused.status}, nil
	}
	return result, err
}

// recordHistory races clients on one pad, spread over the daemons.
func recordHistory(t *testing.T, daemons []daemon, seed uint64) []porcupine.Operation {
	ctx, first := t.Context(), daemons[0].api()
	p, err := decoded[pad.Created](first.call(ctx, "POST /v1/pads", "",
		fmt.Appendf(nil, `{"max_blocks":%d}`, historyMaxBlocks)))
	if _, appendErr := perform(ctx, first, p, call{appendVerb, envelope}); err != nil || appendErr != nil {
		t.Fatal(err, appendErr)
	}
	return raceClients(t, seed, func(client int, random *rand.Rand, record recorder) {
		for step := range 12 {
			c := call{verb(random.IntN(2)), fmt.Sprint(client, step)}
			if step > 3 && random.IntN(8) == 0 {
				c.verb += sealVerb
			}
			record(c, func() (any, error) { return perform(ctx, daemons[client%len(daemons)].api(), p, c) })
		}
	})
}

// recorder makes a call, and adds it to a history with its input and its output.
type recorder func(input any, call func() (output any, err error))

// raceClients runs six clients at once, and returns the history that they record.
func raceClients(t *testing.T, seed uint64, run func(int, *rand.Rand, recorder)) (history []porcupine.Operation) {
	var clock atomic.Int64
	var mu sync.Mutex
	var group sync.WaitGroup
	for client := range 6 {
		record := func(input any, call func() (any, error)) {
			began := clock.Add(1)
			output, err := call()
			ended := clock.Add(1)
			if err != nil {
				t.Error(err)
			}
			mu.Lock()
			defer mu.Unlock()
			history = append(history,
				porcupine.Operation{ClientId: client, Input: input, Call: began, Output: output, Return: ended})
		}
		group.Go(func() { run(client, rand.New(rand.NewPCG(seed, uint64(client))), record) })
	}
	group.Wait()
	return history
}

func daemonsOn(t *testing.T, backends ...store.Store) (daemons []daemon) {
	for _, backend := range backends {
		t.Cleanup(func() { _ = backend.Close() })
		d, err := newDaemon(t.Context(), backend)
		if err != nil {
			t.Fatal(err)
		}
		daemons = append(daemons, d)
	}
	return daemons
}

func checkHistories(t *testing.T, backends ...store.Store) {
	daemons := daemonsOn(t, backends...)
	if !linearizable(t, daemons) {
		t.Error("a history of a pad has no sequential explanation")
	}
	if !tasksAreLinearizable(t, daemons) {
		t.Error("a history of a task has no sequential explanation")
	}
}

func linearizable(t *testing.T, daemons []daemon) bool {
	for seed := range uint64(40) {
		if !porcupine.CheckOperations(padModel, recordHistory(t, daemons, seed)) {
			return false
		}
	}
	return true
}

func newFile(t *testing.T) store.Store {
	file, err := sqlite.Open(filepath.Join(t.TempDir(), "locker.db"), sqlite.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestHistoriesOnSQLite(t *testing.T) { checkHistories(t, newFile(t)) }

func TestHistoriesAcrossDaemonsOnPostgreSQL(t *testing.T) {
	url := testpg.Start(t).Schema(t)
	first, firstErr := postgres.Open(t.Context(), url, postgres.Options{})
	second, secondErr := postgres.Open(t.Context(), url, postgres.Options{})
	if err := errors.Join(firstErr, secondErr); err != nil {
		t.Fatal(err)
	}
	checkHistories(t, first, second)
}

// forgetful never tells the read cache of a revocation.
type forgetful struct{ store.Store }

func (forgetful) Epoch() (int64, bool) { return 0, true }

func TestHistoriesCatchAStoreThatServesRevokedTickets(t *testing.T) {
	if linearizable(t, daemonsOn(t, forgetful{newFile(t)})) {
		t.Fatal("the stale reads went unnoticed")
	}
}
