package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/pad"
)

// member is a name on a daemon. Every pad that it writes is the same envelope and block of 1 KiB,
// as if signed beforehand, since the daemon does not look at signatures.
type member struct {
	name, headers string
	blocks        []pad.Block
}

// joinAs registers so many members, under names that no earlier run has used.
func joinAs(daemon *server, count int) ([]member, error) {
	c, err := dial(daemon.url, time.Now().Add(time.Minute))
	if err != nil {
		return nil, err
	}
	defer c.socket.Close()
	members := make([]member, count)
	for i := range members {
		m := member{name: "bench-" + strings.ToLower(rand.Text()[:8]), headers: bearer(pad.NewMemberToken())}
		m.blocks, _ = chainOf(1, 1024)
		// The keys are as long as real ones.
		card, _ := json.Marshal(pad.Card{
			Name: m.name, SignKey: string(text(80)), AgeKey: string(text(62)), Signature: string(text(300)),
		})
		if _, err := c.do(201, "POST /v1/members", m.headers, card); err != nil {
			return nil, err
		}
		members[i] = m
	}
	return members, nil
}

func (m member) deliver(c *conn, delivery pad.Delivery) error {
	request := pad.DepositRequest{BlockCount: len(m.blocks), TicketType: pad.ReadUnlimited, Delivery: &delivery}
	_, err := c.do(201, "POST /v1/deposits", keyed(m.headers), pad.EncodeArchive(request, m.blocks))
	return err
}

func (m member) send(c *conn, to member) error {
	return m.deliver(c, pad.Delivery{Kind: pad.KindTask, To: to.name})
}

// claim is the part of a taken task that finishing it needs.
type claim struct {
	PadID  string `json:"pad_id"`
	Number int64  `json:"claim"`
}

var errNoTask = errors.New("no task was handed out")

// take waits as long as the daemon allows, for a task from any of the names or, given none, from anyone.
func (m member) take(c *conn, from ...string) (claim, error) {
	request, _ := json.Marshal(pad.TakeRequest{WaitMillis: pad.MaxWaitMillis, From: from})
	var taken struct{ Task claim }
	reply, err := c.do(200, "POST /v1/inbox/take", keyed(m.headers), request)
	if err == nil {
		err = json.Unmarshal(reply, &taken)
	}
	if err == nil && taken.Task.PadID == "" {
		err = errNoTask
	}
	return taken.Task, err
}

func (m member) finish(c *conn, held claim) error {
	return m.deliver(c, pad.Delivery{
		Kind: pad.KindDone, Task: held.PadID, Role: pad.AsWorker, After: 1, Claim: held.Number,
	})
}

// tasksBetween sends a task, takes the oldest and finishes it. All clients share the two names.
func tasksBetween(planner, worker member) workload {
	return func(c *conn, _ int) (func() error, error) {
		return func() error {
			if err := planner.send(c, worker); err != nil {
				return err
			}
			held, err := worker.take(c)
			if err != nil {
				return err
			}
			return worker.finish(c, held)
		}, nil
	}
}
