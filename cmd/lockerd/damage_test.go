package main_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testpg"
)

func TestAnEmptiedStoreIsRefused(t *testing.T) {
	d := testdaemon.Start(t)
	deposit(t, d, "x")
	d.Kill()
	log := readFile(t, d.DBPath+"-wal")
	for _, size := range []int64{1, 0} {
		must(t, os.Truncate(d.DBPath, size))
		for _, command := range [][]string{{}, {"check"}, {"backup", "-"}} {
			expect(t, d.Command(command...), 1, "it held a store, and is now empty")
		}
	}
	if !bytes.Equal(log, readFile(t, d.DBPath+"-wal")) {
		t.Error("the log was changed")
	}
	must(t, os.Remove(d.DBPath))
	d.Restart()
	expect(t, d.Command("check"), 0, "checked 1 pads")
}

func TestAStoreThatWentBackwardsIsReportedUntilTheLossIsAccepted(t *testing.T) {
	d := testdaemon.Start(t)
	lost := deposit(t, d, "a payload in the log")
	d.Kill()
	expect(t, d.Command("check"), 0, "checked 2 pads")
	log := readFile(t, d.DBPath+"-wal")
	log[bytes.Index(log, []byte("a payload in the log"))] ^= 1
	must(t, os.WriteFile(d.DBPath+"-wal", log, 0o600))
	expect(t, d.Command("check"), 1, "went backwards")

	d.Restart()
	export(t, 404, d, lost)
	for range 3 {
		deposit(t, d, "new commits must not cover the loss")
	}
	if !strings.Contains(d.Log(), "went backwards") {
		t.Errorf("the log does not say so:\n%s", d.Log())
	}
	expect(t, d.Command("check"), 1, "delete "+d.DBPath+".lost")
	must(t, os.Remove(d.DBPath+".lost"))
	expect(t, d.Command("check"), 0, "0 problems")
}

func TestABackupLeavesNoHiddenCopy(t *testing.T) {
	temporary := t.TempDir()
	d := testdaemon.Start(t, "TMPDIR="+temporary)
	deposit(t, d, strings.Repeat("x", 1<<20))
	killed := filepath.Join(temporary, ".lockerd-123")
	must(t, os.Mkdir(killed, 0o700))
	must(t, os.WriteFile(filepath.Join(killed, "store.db"), []byte("left by a run that was killed"), 0o600))

	backup := d.Command("backup", "-")
	out, err := backup.StdoutPipe()
	must(t, err)
	must(t, backup.Start())
	_, err = io.CopyN(io.Discard, out, 10)
	must(t, err)
	must(t, out.Close())
	if backup.Wait() == nil {
		t.Error("a backup that was cut off exits 0")
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestAnOlderFormatIsCheckedAndBackedUpAsItIs(t *testing.T) {
	old, backup := filepath.Join(t.TempDir(), "old.db"), filepath.Join(t.TempDir(), "backup.db")
	saved := readFile(t, "testdata/format-1.db")
	must(t, os.WriteFile(old, saved, 0o600))
	settings := []string{"LOCKER_DB_PATH=" + old}
	expect(t, lockerd(t, settings, "check"), 0, "checked 4 pads")
	expect(t, lockerd(t, settings, "backup", backup), 0, "checked 4 pads")
	const userVersion = 63 // This is the last byte of the format version in SQLite's header.
	if !bytes.Equal(saved, readFile(t, old)) || readFile(t, backup)[userVersion] != 1 {
		t.Error("the store or its backup was migrated, so the release that wrote it cannot open it")
	}
	expect(t, lockerd(t, settings, "purge", "--older-than", "0s", "--yes"), 0, "purged")
}

func TestALargePadIsImportedWhole(t *testing.T) {
	d := testdaemon.Start(t)
	p, source := deposit(t, d, strings.Repeat("large", 1<<20)), d.DBPath
	want := export(t, 200, d, p)
	d.Stop()
	for _, target := range []string{
		"LOCKER_DB_PATH=" + filepath.Join(t.TempDir(), "new.db"), "LOCKER_DATABASE_URL=" + testpg.Start(t).Schema(t),
	} {
		expect(t, lockerd(t, []string{target}, "import", source), 0, "imported 2 pads, 84 blocks")
		expect(t, lockerd(t, []string{target}, "import", source), 0, "2 pads were already present")
		d.Restart(target)
		if !bytes.Equal(want, export(t, 200, d, p)) {
			t.Errorf("%s: the pad changed on the way", target)
		}
	}
}
