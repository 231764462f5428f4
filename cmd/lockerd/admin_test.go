package main_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	_ "modernc.org/sqlite"

	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testpg"
	"github.com/padlock-kit/padlock/pad"
)

func alter(t *testing.T, path, statements string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	must(t, err)
	defer db.Close()
	_, err = db.Exec(statements)
	must(t, err)
}

func paidSettings(node *paytest.Node) []string {
	return []string{"LOCKER_MODE=txid", "PAYMENT_WALLET_ADDRESS=" + paytest.Wallet, "BASE_RPC_URL=" + node.URL}
}

func pay(node *paytest.Node) string {
	return "X-Payment-Proof: " + node.Pay(common.Address{1}, 2000).Hex()
}

func TestForeignFilesAreRefusedUntouched(t *testing.T) {
	d := testdaemon.Start(t)
	d.Stop()
	alter(t, d.DBPath, "PRAGMA user_version = 99")
	other, text := filepath.Join(t.TempDir(), "other.db"), filepath.Join(t.TempDir(), "notes.txt")
	alter(t, other, "CREATE TABLE notes (text)")
	must(t, os.WriteFile(text, []byte(strings.Repeat("not a database ", 99)), 0o600))
	for path, advice := range map[string]string{
		d.DBPath: "run a newer lockerd", other: "another program's database", text: "cannot be read as a store",
		pythonStore(t): "lockerd import",
	} {
		before := readFile(t, path)
		for _, command := range [][]string{{}, {"check"}, {"purge", "x", "--yes"}} {
			expect(t, lockerd(t, []string{"LOCKER_DB_PATH=" + path}, command...), 2, advice)
		}
		if !bytes.Equal(before, readFile(t, path)) {
			t.Errorf("%s was changed", path)
		}
	}
}

func TestCheckFindsDamage(t *testing.T) {
	d := testdaemon.Start(t)
	p := deposit(t, d, "x")
	expect(t, d.Command("check", "--json"), 0, `"ok": true`)
	d.Stop()
	sound := readFile(t, d.DBPath)
	for damage, report := range map[string]string{
		"UPDATE blocks SET payload = x'79' WHERE pad = 2 AND seq = 1": p.PadID + ": block 1 does not match its hash",
		"DELETE FROM blocks WHERE pad = 2 AND seq = 1":                "1 blocks are stored, not 2",
		"UPDATE totals SET sealed = 9":                                "the totals disagree",
		"UPDATE blocks SET pad = 9 WHERE pad = 2":                     "belong to no pad",
	} {
		path := filepath.Join(t.TempDir(), "damaged.db")
		must(t, os.WriteFile(path, sound, 0o600))
		alter(t, path, damage)
		expect(t, d.Command("check", "--db-path", path), 1, report)
	}
	must(t, os.WriteFile(d.DBPath, sound[:len(sound)/2], 0o600))
	expect(t, d.Command("check"), 1, "malformed")
	expect(t, d.Command("check", "--db-path", d.DBPath+".missing"), 2, "no store at")
}

func TestBackupAndRestore(t *testing.T) {
	node := paytest.Start(t)
	d := testdaemon.Start(t, paidSettings(node)...)
	early, late := pay(node), pay(node)
	kept := deposit(t, d, "kept", early)
	backup := filepath.Join(t.TempDir(), "backup.db")
	expect(t, d.Command("backup", backup), 0, "backed up and checked 2 pads")
	expect(t, d.Command("backup", backup), 2, "already exists")
	expect(t, d.Command("backup", d.DBPath, "--force"), 2, "a daemon's store")
	forgotten := deposit(t, d, "forgotten", late)
	expect(t, d.Command("restore", backup, "--force"), 2, "in use by another lockerd")
	d.Kill()

	expect(t, d.Command("restore", backup), 2, "add --force")
	whole := readFile(t, backup)
	for content, code := range map[string]int{"": 2, "text": 2, string(whole[:len(whole)/2]): 1,
		strings.Replace(string(whole), "kept", "KEPT", 1): 1} {
		restore := d.Command("restore", "-", "--force")
		restore.Stdin = strings.NewReader(content)
		expect(t, restore, code, "backup")
	}
	expect(t, d.Command("restore", backup, "--force"), 0, "restored 2 pads")
	d.Restart()
	export(t, 200, d, kept)
	export(t, 404, d, forgotten)
	call(t, 409, "POST", d.URL+"/v1/pads", nil, early)
	call(t, 402, "POST", d.URL+"/v1/pads", nil, late)
	call(t, 201, "POST", d.URL+"/v1/pads", nil, pay(node))

	setAside, err := filepath.Glob(d.DBPath + ".replaced-*[0-9]")
	must(t, err)
	expect(t, d.Command("check", "--db-path", setAside[0]), 0, "checked 3 pads")
}

// Many rounds of small pads make SQLite move rows between pages, which is when it leaves copies.
func TestPurgeLeavesNoCopyAndGivesSpaceBack(t *testing.T) {
	d := testdaemon.Start(t)
	random := rand.New(rand.NewPCG(1, 1))
	marker := func(i int) string { return fmt.Sprintf("<secret %04d>", i) }
	pads := make([]pad.Created, 600)
	for i := range pads {
		pads[i] = deposit(t, d, strings.Repeat(marker(i), 1+random.IntN(1<<random.IntN(13))))
	}
	onDisk := func() []byte { return append(readFile(t, d.DBPath), readFile(t, d.DBPath+"-wal")...) }
	expect(t, d.Command("purge", pads[0].PadID), 2, "nothing was deleted")
	expect(t, d.Command("purge", pads[0].PadID, "unknown", "--yes"), 2, "not found")
	expect(t, d.Command("purge", pad.DemoID, "--yes"), 2, "cannot be purged")
	expect(t, d.Command("purge", "--older-than", "1d", "--yes"), 0, "purged 0 pads")
	full := len(onDisk())
	order := random.Perm(len(pads))
	for round := range 10 {
		chosen, args := order[round*55:][:55], []string{"purge", "--yes"}
		for _, i := range chosen {
			export(t, 200, d, pads[i])
			args = append(args, pads[i].PadID)
		}
		expect(t, d.Command(args...), 0, "purged 55 pads")
		remains := onDisk()
		for _, i := range chosen {
			export(t, 410, d, pads[i])
			if bytes.Contains(remains, []byte(marker(i))) {
				t.Fatalf("round %d left a copy of pad %d", round, i)
			}
		}
	}
	if left := len(onDisk()); left > full/2 {
		t.Errorf("the store shrank only from %d to %d bytes", full, left)
	}
	expect(t, d.Command("check"), 0, "0 problems")
	export(t, 200, d, pads[order[len(order)-1]])
}

func TestImportIntoPostgreSQL(t *testing.T) {
	node := paytest.Start(t)
	d := testdaemon.Start(t, paidSettings(node)...)
	database := "LOCKER_DATABASE_URL=" + testpg.Start(t).Schema(t)
	paid, key := pay(node), "Idempotency-Key: "+pad.NewSecret()
	p := deposit(t, d, "moved", paid, key)
	before := export(t, 200, d, p)
	expect(t, lockerd(t, []string{database}, "import", d.DBPath), 2, "in use by another lockerd")
	d.Kill()
	expect(t, lockerd(t, []string{database}, "import", d.DBPath), 0,
		"imported 2 pads, 5 blocks, 1 tickets and 1 payments")
	d.Restart(database)
	if !bytes.Equal(before, export(t, 200, d, p)) || deposit(t, d, "moved", paid, key) != p {
		t.Error("the pad or its idempotency key changed on the way")
	}
	call(t, 409, "POST", d.URL+"/v1/pads", nil, paid)
	expect(t, d.Command("backup", "-"), 2, "PostgreSQL's own tools")
	expect(t, d.Command("purge", p.PadID, "--yes"), 0, "purged 1 pads")
	export(t, 410, d, p)
	expect(t, d.Command("check"), 0, "checked 2 pads, 3 blocks")
}
