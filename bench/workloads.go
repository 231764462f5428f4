package main

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/padlock-kit/padlock/pad"
)

var envelope = []byte(`{"schema":"locker.handoff.v1","task_id":"bench","from_agent":"planner","to_agent":"worker",` +
	`"constraints":["no new dependencies"],"artifacts":[{"name":"notes.txt"}],"budget_usd":1.5}`)

// text returns random lines of ASCII, which a slice carries twice: as base64 and as text.
func text(size int) []byte {
	var lines []byte
	for len(lines) < size {
		lines = append(append(append(lines, rand.Text()...), rand.Text()...), '\n')
	}
	return lines[:size]
}

// chainOf returns an envelope and then count blocks of text.
func chainOf(count, size int) ([]pad.Block, pad.Chain) {
	blocks := []pad.Block{{Payload: envelope, ContentType: pad.DefaultContentType}}
	for range count {
		blocks = append(blocks, pad.Block{Payload: text(size), ContentType: "text/plain"})
	}
	return blocks, pad.Stamp(blocks)
}

func mentions(reply []byte, err error, head pad.Hash) error {
	var digits [64]byte
	if hex.Encode(digits[:], head[:]); err == nil && !bytes.Contains(reply, digits[:]) {
		return fmt.Errorf("want the hash %s in %.200q", head, reply)
	}
	return err
}

// plain repeats one request.
func plain(status int, line string, body []byte) workload {
	return func(c *conn, _ int) (func() error, error) {
		return func() error {
			_, err := c.do(status, line, "", body)
			return err
		}, nil
	}
}

// writer fills one pad, and checks each acknowledgment against its own chain.
type writer struct {
	*conn
	pad.Created
	chain               pad.Chain
	appendLine, headers string
}

func (w *writer) create() error {
	reply, err := w.do(201, "POST /v1/pads", createHeaders(), []byte(`{"max_blocks":4096}`))
	if err != nil {
		return err
	}
	err = json.Unmarshal(reply, &w.Created)
	w.chain, w.appendLine, w.headers = pad.Chain{}, "POST /v1/pads/"+w.PadID+"/append", bearer(w.WriteKey)
	return err
}

func (w *writer) append(payload []byte) error {
	reply, err := w.do(201, w.appendLine, w.headers, payload)
	if err != nil {
		return err
	}
	return mentions(reply, nil, w.chain.Add(payload))
}

func (w *writer) handOver(blocks []pad.Block) error {
	err := w.create()
	for i := 0; err == nil && i < len(blocks); i++ {
		err = w.append(blocks[i].Payload)
	}
	if err != nil {
		return err
	}
	reply, err := w.do(200, "POST /v1/pads/"+w.PadID+"/seal", w.headers, []byte{})
	return mentions(reply, err, w.chain.Head)
}

// appends opens a new pad whenever one is full. That time counts, and those requests do not.
func appends(size int) workload {
	return func(c *conn, _ int) (func() error, error) {
		w, payload := &writer{conn: c}, text(size)
		open := func() error {
			if err := w.create(); err != nil {
				return err
			}
			return w.append(envelope)
		}
		return func() error {
			if w.chain.Blocks == 0 || w.chain.Bytes+int64(size) > pad.DefaultMaxPadBytes {
				if err := open(); err != nil {
					return err
				}
			}
			return w.append(payload)
		}, open()
	}
}

// floods sends the largest blocks, and sends again whatever is refused as overload.
func floods(c *conn, client int) (func() error, error) {
	operation, err := appends(pad.MaxBlockBytes)(c, client)
	return func() error {
		for {
			err := operation()
			if refused, ok := errors.AsType[*statusError](err); !ok || refused.status != 503 {
				return err
			}
			time.Sleep(time.Second) // as Retry-After asks
		}
	}, err
}

// verifySlice recomputes the chain from a slice's base64, without a JSON parser.
func verifySlice(reply []byte, want pad.Hash, scratch *[]byte) (err error) {
	var chain pad.Chain
	for rest := reply; err == nil; {
		var more bool
		_, rest, more = bytes.Cut(rest, []byte(`"payload_b64":"`))
		if !more {
			break
		}
		encoded, _, _ := bytes.Cut(rest, []byte(`"`))
		*scratch, err = base64.StdEncoding.AppendDecode((*scratch)[:0], encoded)
		chain.Add(*scratch)
	}
	if chain.Head != want {
		return fmt.Errorf("the slice does not give the head %s: %.200q", want, reply)
	}
	return err
}

func handoffInSteps(c *conn, _ int) (func() error, error) {
	w := &writer{conn: c}
	blocks, chain := chainOf(2, 1024)
	var scratch []byte
	return func() error {
		if err := w.handOver(blocks); err != nil {
			return err
		}
		reply, err := c.do(200, "GET /v1/pads/"+w.PadID+"/manifest", "", nil)
		if err := mentions(reply, err, chain.Head); err != nil {
			return err
		}
		if reply, err = c.do(200, "GET /v1/pads/"+w.PadID+"/blocks", bearer(w.ReadTicket), nil); err != nil {
			return err
		}
		return verifySlice(reply, chain.Head, &scratch)
	}, nil
}

// handoffByDeposit sends what padlock send does: an idempotency key and a link's ticket.
func handoffByDeposit(count, size int) workload {
	return func(c *conn, _ int) (func() error, error) {
		blocks, chain := chainOf(count, size)
		archive := pad.EncodeArchive(pad.DepositRequest{BlockCount: len(blocks), TicketType: pad.ReadUnlimited}, blocks)
		token := createHeaders()
		return func() error {
			reply, err := c.do(201, "POST /v1/deposits", keyed(token), archive)
			var made pad.Created
			if err != nil || json.Unmarshal(reply, &made) != nil {
				return fmt.Errorf("deposit: %w", err)
			}
			if reply, err = c.do(200, "GET /v1/pads/"+made.PadID+"/export", bearer(made.ReadTicket), nil); err != nil {
				return err
			}
			_, received, err := pad.ParseArchive[pad.Manifest](reply)
			if found, _ := pad.Verify(received); err == nil && found != chain {
				err = fmt.Errorf("the export does not give the head %s", chain.Head)
			}
			return err
		}, nil
	}
}

// rereads verifies the first reply, and requires the same bytes from then on.
func rereads(c *conn, padID, headers string, head pad.Hash) (func() error, error) {
	line := "GET /v1/pads/" + padID + "/blocks"
	first, err := c.do(200, line, headers, nil)
	if first = bytes.Clone(first); err == nil {
		err = verifySlice(first, head, new([]byte))
	}
	return func() error {
		reply, err := c.do(200, line, headers, nil)
		if err == nil && !bytes.Equal(reply, first) {
			err = fmt.Errorf("pad %s changed", padID)
		}
		return err
	}, err
}

func sealedReads(c *conn, _ int) (func() error, error) {
	w := &writer{conn: c}
	blocks, chain := chainOf(2, 1024)
	if err := w.handOver(blocks); err != nil {
		return nil, err
	}
	return rereads(c, w.PadID, bearer(w.ReadTicket), chain.Head)
}

func demoReads(c *conn, _ int) (func() error, error) {
	_, chain := pad.Demo()
	return rereads(c, pad.DemoID, "", chain.Head)
}

func etcdPuts(c *conn, client int) (func() error, error) {
	value, puts := base64.StdEncoding.EncodeToString(text(1024)), 0
	return func() error {
		puts++
		key := base64.StdEncoding.EncodeToString([]byte("padlock-bench/" + strconv.Itoa(client) + "/" +
			strconv.Itoa(puts)))
		_, err := c.do(200, "POST /v3/kv/put", "", []byte(`{"key":"`+key+`","value":"`+value+`"}`))
		return err
	}, nil
}
