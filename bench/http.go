package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
)

const usualClients = 64

func (b *bench) load(target *server, clients int, work workload) func() (result, error) {
	return func() (result, error) { return drive(target.url, clients, b.length, work) }
}

// againstFloor measures work on a daemon of its own. The floor gets the same
// kind of request, from at most the usual number of clients.
func (b *bench) againstFloor(name string, target float64, clients int, floorBody []byte, work workload) error {
	floor, floorErr := b.startFloor()
	daemon, err := b.startDaemon()
	if err := errors.Join(floorErr, err); err != nil {
		return err
	}
	defer floor.stop()
	defer daemon.stop()
	line := "POST /"
	if floorBody == nil {
		line = "GET /"
	}
	return b.compare(row{name: name, against: "floor", target: target}, daemon,
		b.load(floor, min(clients, usualClients), plain(200, line, floorBody)), b.load(daemon, clients, work))
}

func (b *bench) appendRows() error {
	return errors.Join(
		b.againstFloor("Append", 0.42, usualClients, text(1024), appends(1024)),
		b.againstFloor("Append, 512 clients", 0.47, 512, text(1024), appends(1024)),
		b.againstFloor("Append, 1 client", 0.14, 1, text(1024), appends(1024)),
	)
}

func (b *bench) floodRows() error {
	return b.againstFloor("Append of 64 KiB, 2000 clients", 0, 2000, text(64<<10), floods)
}

func (b *bench) handoffRows() error {
	return errors.Join(
		b.againstFloor("Handoff in 7 requests", 0.05, usualClients, text(1024), handoffInSteps),
		b.againstFloor("Handoff by deposit and export", 0.12, usualClients, text(1024), handoffByDeposit(2, 1024)),
	)
}

func (b *bench) readRows() error {
	return b.againstFloor("Read of a sealed pad", 0.55, usualClients, nil, sealedReads)
}

func (b *bench) etcdRows() error {
	etcd, etcdErr := b.startEtcd()
	daemon, err := b.startDaemon()
	if err := errors.Join(etcdErr, err); err != nil {
		return err
	}
	if etcd == nil {
		fmt.Fprintln(os.Stderr, "etcd is not installed (Debian: etcd-server), so it is not compared")
		return nil
	}
	return errors.Join(
		b.compare(row{name: "Append, against etcd", against: "etcd put", target: 3}, daemon,
			b.load(etcd, usualClients, etcdPuts), b.load(daemon, usualClients, appends(1024))),
		b.compare(row{name: "Append, 1 client, against etcd", against: "etcd put"}, daemon, b.load(etcd, 1, etcdPuts),
			b.load(daemon, 1, appends(1024))),
	)
}

func (b *bench) edgeRows() error {
	buildErr := b.build("./cmd/padlock-edge")
	floor, floorErr := b.startFloor()
	daemon, err := b.startDaemon()
	if err := cmp.Or(buildErr, floorErr, err); err != nil {
		return err
	}
	responder, responderErr := b.startResponder()
	sample, sampleErr := b.startEdge("sample", daemon)
	proxiedFloor, proxyErr := b.startEdge("self-hosted", floor)
	selfHosted, err := b.startEdge("self-hosted", daemon)
	if err := cmp.Or(responderErr, sampleErr, proxyErr, err); err != nil {
		return err
	}
	return errors.Join(
		b.compare(row{name: "Demo through the sample edge", against: "Caddy `respond`", target: 0.8}, sample,
			b.load(responder, usualClients, plain(200, "GET /", nil)), b.load(sample, usualClients, demoReads)),
		b.compare(row{name: "Append through the self-hosted edge", against: "Caddy on the floor", target: 0.8},
			selfHosted,
			b.load(proxiedFloor, usualClients, plain(200, "POST /", text(1024))),
			b.load(selfHosted, usualClients, appends(1024))),
	)
}
