package main_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/pad"
)

const pythonSchema = `PRAGMA journal_mode = WAL;
CREATE TABLE pads (id TEXT PRIMARY KEY, created_at INTEGER, expires_at INTEGER, max_blocks INTEGER, max_bytes INTEGER,
	current_bytes INTEGER, state TEXT, write_key_hash TEXT, head_hash TEXT, sealed_at INTEGER);
CREATE TABLE blocks (id INTEGER PRIMARY KEY AUTOINCREMENT, pad_id TEXT, seq INTEGER, prev_hash TEXT, curr_hash TEXT,
	content_type TEXT, payload BLOB, created_at INTEGER, UNIQUE (pad_id, seq));
CREATE TABLE tickets (ticket_id TEXT PRIMARY KEY, pad_id TEXT, type TEXT, redeemed_count INTEGER, max_reads INTEGER,
	lease_started_at INTEGER, created_at INTEGER);
CREATE TABLE payment_receipts (tx_hash TEXT PRIMARY KEY, pad_id TEXT, amount_units INTEGER, payer_address TEXT,
	created_at INTEGER);`

const looseEnvelope = `{"schema": "locker.handoff.v1", "budget_usd": NaN}`

// pythonStore makes the Python package's store as a crash leaves it, with all of its data in the log.
func pythonStore(t *testing.T) string {
	now, head := time.Now().Unix(), pad.Hash{}.Next([]byte(looseEnvelope))
	script := pythonSchema
	for id, row := range map[string]string{"open": "9999, 'open', NULL", "overdue": "-1, 'open', NULL",
		"sealed": "-1, 'sealed', 7", "broken": "-1, 'sealed', 7"} {
		columns := strings.Split(row, ",")
		script += fmt.Sprintf(`INSERT INTO pads VALUES ('%[1]s', 5, %d + %s, 32, 262144, %d, %s, '%x', '%[7]s', %[8]s);
			INSERT INTO blocks VALUES (NULL, '%[1]s', 0, '%[9]s', '%[7]s', 'application/json', x'%[10]x', 6);
			INSERT INTO tickets VALUES ('fresh-%[1]s', '%[1]s', 'read_once', 0, 1, NULL, 5),
				('used-%[1]s', '%[1]s', 'read_once', 1, 1, 8, 5);`,
			id, now, columns[0], len(looseEnvelope), columns[1], pad.DigestOf("key-"+id), head, columns[2],
			pad.Hash{}, looseEnvelope)
	}
	script += fmt.Sprintf(`UPDATE blocks SET payload = x'00' WHERE pad_id = 'broken';
		INSERT INTO payment_receipts VALUES ('0x%s', 'open', 2000, NULL, 5), ('0x%s', 'sealed', 2000, NULL, 6);`,
		strings.Repeat("ab", 32), strings.Repeat("AB", 32))
	script += "UPDATE pads SET write_key_hash = 'not a hash' WHERE id = 'broken';"
	live, copied := filepath.Join(t.TempDir(), "live.db"), filepath.Join(t.TempDir(), "old.db")
	db, err := sql.Open("sqlite", live)
	must(t, err)
	defer db.Close()
	_, err = db.Exec(script)
	must(t, err)
	for _, suffix := range []string{"", "-wal"} {
		must(t, os.WriteFile(copied+suffix, readFile(t, live+suffix), 0o600))
	}
	return copied
}

func TestImportThePythonStore(t *testing.T) {
	old := pythonStore(t)
	source := func() string {
		files, err := filepath.Glob(old + "*")
		must(t, err)
		return fmt.Sprint(files) + string(readFile(t, old)) + string(readFile(t, old+"-wal"))
	}
	before := source()
	d := testdaemon.Start(t, paidSettings(paytest.Start(t))...)
	expect(t, d.Command("import", old), 2, "in use by another lockerd")
	d.Stop()
	report := expect(t, d.Command("import", old), 1, "imported 4 pads, 4 blocks, 8 tickets and 1 payments")
	if !strings.Contains(report, "pad broken: block 0 does not match its hash") ||
		strings.Contains(report, "pad sealed") {
		t.Errorf("wrong pads reported:\n%s", report)
	}
	expect(t, d.Command("import", old), 1,
		"imported 0 pads, 0 blocks, 0 tickets and 0 payments; 4 pads were already present")
	if source() != before || bytes.Contains(readFile(t, d.DBPath), []byte("fresh-open")) {
		t.Error("the source changed, or a ticket was stored in clear")
	}

	d.Restart()
	if !bytes.Contains(export(t, 200, d, pad.Created{PadID: "sealed", ReadTicket: "fresh-sealed"}),
		[]byte(looseEnvelope)) {
		t.Error("the envelope changed")
	}
	export(t, 403, d, pad.Created{PadID: "sealed", ReadTicket: "used-sealed"})
	call(t, 401, "GET", d.URL+"/v1/pads/broken/export", nil)
	call(t, 201, "POST", d.URL+"/v1/pads/open/append", []byte("more"), "Authorization: Bearer key-open")
	call(t, 200, "POST", d.URL+"/v1/pads/open/seal", nil, "Authorization: Bearer key-open")
	call(t, 410, "POST", d.URL+"/v1/pads/overdue/append", []byte("more"), "Authorization: Bearer key-overdue")
	call(t, 409, "POST", d.URL+"/v1/pads", nil, "X-Payment-Proof: 0x"+strings.Repeat("aB", 32))
	expect(t, d.Command("check"), 1, "pad broken")
}
