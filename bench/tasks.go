package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
)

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
	if _, missing := exec.LookPath("pg_virtualenv"); missing != nil {
		fmt.Fprintln(os.Stderr, "PostgreSQL is not installed (Debian: postgresql), so it is not compared")
		return err
	}
	return errors.Join(err,
		b.compare(row{name: name + ", against PostgreSQL", against: "`SKIP LOCKED`", target: 1}, daemon,
			b.skipLocked, tasks))
}

// queueScript is the usual queue in PostgreSQL: three commits, which put, claim and delete a job of 1 KiB.
const queueScript = `
psql -q -c "CREATE TABLE jobs (id bigserial PRIMARY KEY, taken boolean NOT NULL DEFAULT false, body text NOT NULL);
	CREATE INDEX ON jobs (id) WHERE NOT taken" &&
pgbench --no-vacuum --protocol prepared --client 16 --jobs 2 --time "$1" --file - <<END
INSERT INTO jobs (body) VALUES (repeat('x', 1024));
WITH claimed AS (UPDATE jobs SET taken = true
	WHERE id = (SELECT id FROM jobs WHERE NOT taken ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id, body)
	SELECT coalesce(max(id), 0) AS id, max(body) AS body FROM claimed \gset
DELETE FROM jobs WHERE id = :id;
END`

var pgbenchRate = regexp.MustCompile(`tps = ([0-9.]+)`)

// skipLocked runs the queue on a scratch server that syncs, with the number of clients that suits it best.
func (b *bench) skipLocked() (result, error) {
	seconds := strconv.Itoa(max(1, int(b.length.Seconds())))
	cmd := exec.CommandContext(b.ctx, "pg_virtualenv", "-t", "-o", "fsync=on", "sh", "-c", queueScript, "sh", seconds)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "PGPORT=" + portOf(freeAddress())}
	output, err := cmd.CombinedOutput()
	rate := pgbenchRate.FindSubmatch(output)
	if err != nil || rate == nil {
		return result{}, errors.Join(fmt.Errorf("pgbench gave no rate: %s", output), err)
	}
	perSecond, err := strconv.ParseFloat(string(rate[1]), 64)
	return result{perSecond: perSecond}, err
}
