package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/padlock-kit/padlock/pad"
)

// growthRows does each job at a usual size and at ten times it. A ratio of 0.1
// or more means that the time grows no faster than the job.
func (b *bench) growthRows() error {
	blocks, _ := chainOf(1, 1024)
	buildErr := b.build("./cmd/padlock")
	daemon, err := b.startDaemon()
	_, fewErr := b.fill("10000.db", 10_000, blocks)
	_, manyErr := b.fill("100000.db", 100_000, blocks)
	if err := cmp.Or(buildErr, err, b.write("5", text(5<<20)), b.write("50", text(50<<20)),
		fewErr, manyErr); err != nil {
		return err
	}
	transfer := func(file string, flags ...string) func() (result, error) { return b.transfer(daemon, file, flags...) }
	imports := func(source string) func() (result, error) {
		return func() (result, error) {
			return b.runs(1, "lockerd", []string{"LOCKER_DB_PATH=" + pad.NewSecret()}, "import", source)()
		}
	}
	tenth := func(name, against string) row { return row{name: name, against: against} }
	return errors.Join(
		b.compare(tenth("Append of 60 KB", "6 KB"), daemon, b.load(daemon, usualClients, appends(6000)),
			b.load(daemon, usualClients, appends(60000))),
		b.compare(tenth(fmt.Sprint("Deposit and export of ", pad.MaxBlocks, " blocks"), "410 blocks"), daemon,
			b.load(daemon, 1, handoffByDeposit(409, 60)), b.load(daemon, 1, handoffByDeposit(pad.MaxBlocks-1, 60))),
		b.compare(tenth("padlock send and receive of 50 MiB", "5 MiB"), daemon, transfer("5"), transfer("50")),
		b.compare(tenth("The same, encrypted", "5 MiB"), daemon, transfer("5", "--encrypt"),
			transfer("50", "--encrypt")),
		b.compare(tenth("lockerd check of 100000 pads", "10000 pads"), nil,
			b.runs(1, "lockerd", nil, "check", "--db-path", "10000.db"),
			b.runs(1, "lockerd", nil, "check", "--db-path", "100000.db")),
		b.compare(tenth("lockerd import of 100000 pads", "10000 pads"), nil, imports("10000.db"), imports("100000.db")),
	)
}
