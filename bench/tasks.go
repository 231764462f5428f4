package main

import "errors"

func (b *bench) taskRows() error {
	floor, floorErr := b.startFloor()
	daemon, err := b.startDaemon()
	if err := errors.Join(floorErr, err); err != nil {
		return err
	}
	pair, err := joinAs(daemon, 2)
	if err != nil {
		return err
	}
	const name = "A task: send, take and finish"
	tasks := b.load(daemon, usualClients, tasksBetween(pair[0], pair[1]))
	err = b.compare(row{name: name, against: "floor", target: 0.09}, daemon,
		b.load(floor, usualClients, plain(200, "POST /", text(1024))), tasks)
	err = errors.Join(err, b.withPostgres(func(url string) error {
		const clients = 16 // The queue is fastest with this many.
		return b.compare(row{name: name + ", against PostgreSQL", against: "`SKIP LOCKED`", target: 1}, daemon,
			b.pgbench(url, clients, queueTables, queueScript), tasks)
	}))
	queued, brokerErr := b.quorumQueue()
	if queued == nil {
		return errors.Join(err, brokerErr)
	}
	return errors.Join(err, b.compare(row{name: name + ", against RabbitMQ", against: "quorum queue"}, daemon,
		queued, tasks))
}

// These are the usual queue in PostgreSQL: three commits, which put, claim and delete a job of 1 KiB.
const (
	queueTables = `DROP TABLE IF EXISTS jobs;
CREATE TABLE jobs (id bigserial PRIMARY KEY, taken boolean NOT NULL DEFAULT false, body text NOT NULL);
CREATE INDEX ON jobs (id) WHERE NOT taken`
	queueScript = `INSERT INTO jobs (body) VALUES (repeat('x', 1024));
WITH claimed AS (UPDATE jobs SET taken = true
	WHERE id = (SELECT id FROM jobs WHERE NOT taken ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id, body)
	SELECT coalesce(max(id), 0) AS id, max(body) AS body FROM claimed \gset
DELETE FROM jobs WHERE id = :id;`
)
