package main_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/pad"
)

var addFormat = flag.Bool("add-format", false, "save a store of the current format version in testdata")

// exchange is a request to a saved store, and the answer that it must always give.
type exchange struct {
	Line    string
	Headers []string
	Body    []byte `json:",omitempty"`
	Status  int
	Reply   []byte
}

func (e exchange) send(t *testing.T, d *testdaemon.Daemon) []byte {
	method, path, _ := strings.Cut(e.Line, " ")
	return call(t, e.Status, method, d.URL+path, e.Body, e.Headers...)
}

func replay(t *testing.T, d *testdaemon.Daemon, label string, exchanges []exchange) {
	for _, e := range exchanges {
		if got := e.send(t, d); e.Reply != nil && !bytes.Equal(got, e.Reply) {
			t.Errorf("%s, %s:\ngot  %q\nwant %q", label, e.Line, got, e.Reply)
		}
	}
}

// saveFormat uses every table, and records what the daemon then answers.
func saveFormat(t *testing.T, d *testdaemon.Daemon, node *paytest.Node, name string) {
	create := exchange{
		Line: "POST /v1/pads", Headers: []string{pay(node), "Idempotency-Key: " + pad.NewSecret()}, Status: 201,
	}
	var open pad.Created
	must(t, json.Unmarshal(create.send(t, d), &open))
	call(t, 201, "POST", d.URL+"/v1/pads/"+open.PadID+"/append", []byte(envelope),
		"Authorization: Bearer "+open.WriteKey)
	sealed, purged := deposit(t, d, "\x00\xff binary and é", pay(node)), deposit(t, d, "purged", pay(node))
	key := []string{"Authorization: Bearer " + sealed.WriteKey}
	var minted pad.Minted
	must(t, json.Unmarshal(call(t, 201, "POST", d.URL+"/v1/pads/"+sealed.PadID+"/tickets", nil, key...), &minted))
	export(t, 200, d, sealed)
	call(t, 200, "DELETE",
		d.URL+"/v1/pads/"+sealed.PadID+"/tickets/"+pad.TicketID(pad.DigestOf(sealed.ReadTicket)), nil, key...)
	expect(t, d.Command("purge", purged.PadID, "--yes"), 0, "purged")
	exchanges := []exchange{
		create,
		{Line: "POST /v1/pads", Headers: create.Headers[:1], Status: 409},
		{Line: "GET /v1/pads/" + open.PadID + "/blocks?ticket=" + open.ReadTicket, Status: 200},
		{Line: "GET /v1/pads/" + sealed.PadID + "/export?ticket=" + minted.Ticket, Status: 200},
		{Line: "GET /v1/pads/" + sealed.PadID + "/export?ticket=" + sealed.ReadTicket, Status: 401},
		{Line: "GET /v1/pads/" + sealed.PadID + "/tickets", Headers: key, Status: 200},
		{Line: "GET /v1/pads/" + purged.PadID + "/manifest", Status: 200},
	}
	team := storeTeam(t, d)
	expect(t, d.Command("backup", name+".db"), 0, "backed up") // first, since reading opens a lease
	for i, e := range exchanges {
		if reply := e.send(t, d); e.Status < 300 {
			exchanges[i].Reply = reply
		}
	}
	text, err := json.MarshalIndent(append(exchanges, team.exchanges...), "", "  ")
	must(t, err)
	must(t, os.WriteFile(name+".json", append(text, '\n'), 0o644))
}

func TestEveryFormatVersionOpensWhole(t *testing.T) {
	node := paytest.Start(t)
	d := testdaemon.Start(t, paidSettings(node)...)
	db, err := sql.Open("sqlite", d.DBPath)
	must(t, err)
	var current int
	must(t, errors.Join(db.QueryRow("PRAGMA user_version").Scan(&current), db.Close()))
	nameOf := func(version int) string { return fmt.Sprintf("testdata/format-%d", version) }
	if *addFormat {
		saveFormat(t, d, node, nameOf(current))
	}
	for version := 1; version <= current; version++ {
		path := filepath.Join(t.TempDir(), "saved.db")
		must(t, os.WriteFile(path, readFile(t, nameOf(version)+".db"), 0o600))
		d.Restart("LOCKER_DB_PATH=" + path)
		var exchanges []exchange
		must(t, json.Unmarshal(readFile(t, nameOf(version)+".json"), &exchanges))
		replay(t, d, nameOf(version), exchanges)
		deposit(t, d, "new", pay(node))
		pads := 5
		if version >= 3 {
			pads += 4 // These are the pads of storeTeam.
		}
		expect(t, d.Command("check"), 0, fmt.Sprintf("checked %d pads", pads))
	}
}
