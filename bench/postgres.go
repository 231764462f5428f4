package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

// withPostgres calls use with the URL of a scratch server that syncs, if PostgreSQL is installed.
func (b *bench) withPostgres(use func(url string) error) error {
	if !isInstalled("pg_virtualenv") {
		fmt.Fprintln(os.Stderr, "PostgreSQL is not installed (Debian: postgresql), so it is not compared")
		return nil
	}
	// The server lasts until the script's input ends.
	const script = `echo "postgres://$PGUSER:$PGPASSWORD@127.0.0.1:$PGPORT/postgres?sslmode=disable"; cat`
	cmd := exec.Command("pg_virtualenv", "-t", "-o", "fsync=on", "sh", "-c", script)
	cmd.Env, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH"), "PGPORT=" + portOf(freeAddress())}, os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	err := errors.New("pg_virtualenv started no server")
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "postgres://") {
			err = use(lines.Text())
			break
		}
	}
	closeErr := in.Close()
	_, readErr := io.Copy(io.Discard, out)
	return errors.Join(err, closeErr, readErr, cmd.Wait())
}

var pgbenchRate = regexp.MustCompile(`tps = ([0-9.]+)`)

// pgbench measures a script, each time on new tables that setUp makes.
func (b *bench) pgbench(url string, clients int, setUp, script string) func() (result, error) {
	return func() (result, error) {
		if output, err := exec.CommandContext(b.ctx, "psql", "-X", "-c", setUp, url).CombinedOutput(); err != nil {
			return result{}, fmt.Errorf("psql: %w: %s", err, output)
		}
		seconds := 1 + max(1, int(b.length.Seconds())) // Connecting uses up some of pgbench's time.
		cmd := exec.CommandContext(b.ctx, "pgbench", "--no-vacuum", "--protocol", "prepared", "--jobs", "2",
			"--client", strconv.Itoa(clients), "--time", strconv.Itoa(seconds),
			"--file", "-", url)
		cmd.Stdin = strings.NewReader(script)
		output, err := cmd.CombinedOutput()
		rate := pgbenchRate.FindSubmatch(output)
		if err != nil || rate == nil {
			return result{}, errors.Join(fmt.Errorf("pgbench gave no rate: %s", output), err)
		}
		perSecond, err := strconv.ParseFloat(string(rate[1]), 64)
		return result{perSecond: perSecond}, err
	}
}

// postgresRows sets a daemon on PostgreSQL against the same server taking one row of 1 KiB in each commit.
func (b *bench) postgresRows() error {
	return b.withPostgres(func(url string) error {
		daemon, err := b.startDaemon("LOCKER_DATABASE_URL=" + url)
		if err != nil {
			return err
		}
		defer daemon.stop()
		inserts := b.pgbench(url, usualClients,
			`DROP TABLE IF EXISTS notes; CREATE TABLE notes (id bigserial PRIMARY KEY, body text NOT NULL)`,
			`INSERT INTO notes (body) VALUES (repeat('x', 1024))`)
		pair, err := joinAs(daemon, 2)
		if err != nil {
			return err
		}
		const against = "pgbench inserts"
		return errors.Join(
			b.compare(row{name: "Append on PostgreSQL", against: against, target: 0.6}, daemon,
				inserts, b.load(daemon, usualClients, appends(1024))),
			b.compare(row{name: "Deposit and export on PostgreSQL", against: against}, daemon,
				inserts, b.load(daemon, usualClients, handoffByDeposit(2, 1024))),
			b.compare(row{name: "A task on PostgreSQL", against: against}, daemon,
				inserts, b.load(daemon, usualClients, tasksBetween(pair[0], pair[1]))),
		)
	})
}
