// Package console stands between agents and their targets. It holds the
// credentials and the policy, checks each request, and runs it only on the
// hub's signed decision. All that leaves it is masked.
package console

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/gofrs/flock"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/audit"
	"github.com/padlock-kit/padlock/gate/internal/folder"
	"github.com/padlock-kit/padlock/gate/internal/profile"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
	"github.com/padlock-kit/padlock/gate/internal/wire"
)

// What the console keeps in memory, whatever agents send.
const (
	maxOpen         = 64
	resultsKept     = 256
	connectionsKept = 4096
)

// Console serves the agents' socket.
type Console struct {
	store            profile.Store
	keys             folder.Keys
	fingerprint      string
	maskKey, hashKey []byte
	claim            *flock.Flock
	log              *audit.Log
	listener         net.Listener

	connections *lru.Cache[connectionKey, *connection]
	values      *values

	mu      sync.Mutex
	open    map[string]*job          // by ticket
	writing map[string]chan struct{} // by profile; full while a write runs
	results *lru.Cache[string, agent.Reply]
	jobs    sync.WaitGroup // added to under mu
}

// Open claims the console's role and the socket, and closes the account of any
// request that a crash cut off.
func Open(store profile.Store, socket string) (_ *Console, err error) {
	c := &Console{store: store, open: map[string]*job{}, writing: map[string]chan struct{}{}}
	// A cache is refused only for a size below one.
	c.connections, _ = lru.New[connectionKey, *connection](connectionsKept)
	c.values = newValues()
	c.results, _ = lru.New[string, agent.Reply](resultsKept)
	if err := c.loadKeys(); err != nil {
		return nil, err
	}
	if _, err := store.Managed(); err != nil {
		return nil, err
	}
	if c.claim, err = store.Dir.Claim(folder.Console); err != nil {
		return nil, err
	}
	if err = c.openLog(); err == nil {
		c.listener, err = wire.Listen(socket, 0o660)
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *Console) loadKeys() (err error) {
	if c.keys, err = c.store.Dir.Keys(folder.Console); err != nil {
		return err
	}
	c.fingerprint = ticket.Fingerprint(c.keys.Own.Public().(ed25519.PublicKey))
	derived, err := hkdf.Key(sha256.New, c.keys.Own.Seed(), nil, "padlock-gate-v1", 64)
	if err == nil {
		c.maskKey, c.hashKey = derived[:32], derived[32:]
	}
	return err
}

// Serve answers agents until ctx ends. It lets requests that are running
// finish, and then gives up the role.
func (c *Console) Serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	mux := http.NewServeMux()
	agent.SubmitRoute.Handle(mux, func(call context.Context, s agent.Submission) (agent.Reply, error) {
		id, err := c.submit(ctx, s)
		if err != nil {
			return agent.Reply{}, err
		}
		return c.collect(call, agent.Collection{Ticket: id, Wait: s.Wait})
	})
	agent.CollectRoute.Handle(mux, c.collect)
	agent.ProfilesRoute.Handle(mux, c.profiles)
	err := wire.Serve(ctx, c.listener, mux)
	c.mu.Lock()
	stop()
	c.mu.Unlock()
	c.jobs.Wait()
	return errors.Join(err, c.close())
}

func (c *Console) close() (err error) {
	if c.log != nil {
		err = c.log.Close()
	}
	return errors.Join(err, c.claim.Close())
}

func (c *Console) profiles(context.Context, struct{}) ([]agent.Profile, error) {
	names, err := c.store.Names()
	profiles, masker := []agent.Profile{}, c.newMasker(profile.Profile{})
	for _, name := range names {
		listed := agent.Profile{Name: name}
		if p, err := c.store.Load(name); err != nil {
			listed.Problem = masker.Text(err.Error())
		} else {
			listed.Kind, listed.Tools, listed.ReadOnly = p.Kind.Name, p.Kind.Ops, p.Rules.ReadOnly
			listed.Description = masker.Text(p.Description)
		}
		profiles = append(profiles, listed)
	}
	return profiles, err
}

// openLog reads the log back. A request with no outcome is never taken up
// again: if it was approved, it may have had its effect already.
func (c *Console) openLog() (err error) {
	approved := map[string]bool{} // by unfinished ticket
	c.log, err = audit.Open(c.store.Dir.AuditLog(), func(record audit.Record) {
		if record.Outcome == nil {
			approved[record.ID] = record.Decision != nil && record.Decision.Body.Approved
			return
		}
		delete(approved, record.ID)
		reply := agent.Reply{Status: record.Outcome.Status, Ticket: record.ID, Message: record.Outcome.Message}
		if reply.Status == agent.Done {
			reply.Message = "it ran, but its result was lost when the console restarted"
		}
		c.results.Add(record.ID, reply)
	})
	if errors.Is(err, audit.ErrBroken) {
		return fmt.Errorf("%w; to start a new one, move %s and the hub's %s aside",
			err, c.store.Dir.AuditLog(), c.store.Dir.Anchors())
	} else if err != nil {
		return err
	}
	for id, started := range approved {
		outcome := audit.Outcome{Status: agent.Denied, Message: string(errStopped)}
		if started {
			outcome = audit.Outcome{
				Status: agent.Failed, Message: "the console stopped while running it, " +
					"so it may or may not have taken effect; it will not run again",
			}
		}
		if _, err := c.log.Append(audit.Entry{Event: audit.Ended, ID: id, Outcome: &outcome}); err != nil {
			return err
		}
		c.results.Add(id, agent.Reply{Status: outcome.Status, Ticket: id, Message: outcome.Message})
	}
	return nil
}
