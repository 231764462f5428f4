package main_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testpg"
	"github.com/padlock-kit/padlock/pad"
)

// team is the members and tasks that storeTeam made.
type team struct {
	// finished is the id of a task that has a result.
	finished string
	// exchanges read all of it back, and last of all use an invitation that was left open.
	exchanges []exchange
}

// storeTeam uses every table of members and tasks. It adds four pads.
func storeTeam(t *testing.T, d *testdaemon.Daemon) team {
	invite := func(name string) (join exchange) {
		text, err := d.Command("members", "invite", name, "--expires", "36500d").Output()
		must(t, err)
		invitation, err := pad.ParseInvitation(string(text))
		must(t, err)
		body, err := json.Marshal(pad.JoinRequest{
			Card: pad.Card{Name: name, SignKey: "s", AgeKey: "a", Signature: "x"}, Invitation: invitation.Secret,
		})
		must(t, err)
		return exchange{
			Line: "POST /v1/members", Headers: []string{"Authorization: Bearer " + pad.NewMemberToken()}, Body: body,
			Status: 201,
		}
	}
	as := map[string][]string{}
	for _, name := range []string{"planner", "worker", "leaver"} {
		join := invite(name)
		join.send(t, d)
		as[name] = join.Headers
	}
	deliver := func(from string, delivery pad.Delivery) string {
		blocks := []pad.Block{{Payload: []byte(envelope)}}
		pad.Stamp(blocks)
		archive := pad.EncodeArchive(pad.DepositRequest{BlockCount: 1, Delivery: &delivery}, blocks)
		var made pad.Created
		must(t, json.Unmarshal(call(t, 201, "POST", d.URL+"/v1/deposits", archive, as[from]...), &made))
		return made.PadID
	}
	finished := deliver("planner", pad.Delivery{Kind: pad.KindTask, To: "worker"})
	call(t, 200, "POST", d.URL+"/v1/inbox/take", nil, as["worker"]...)
	result := deliver("worker", pad.Delivery{
		Kind: pad.KindDone, Task: finished, Role: pad.AsWorker, After: 1, Claim: 1,
	})
	deliver("planner", pad.Delivery{Kind: pad.KindTask, To: "worker"})
	deliver("leaver", pad.Delivery{Kind: pad.KindTask, To: "worker"})
	expect(t, d.Command("members", "remove", "leaver"), 0, "removed")
	exchanges := []exchange{
		{Line: "GET /v1/members", Headers: as["worker"], Status: 200},
		{Line: "GET /v1/members", Headers: as["leaver"], Status: 401},
		{Line: "GET /v1/tasks", Headers: as["worker"], Status: 200},
		{Line: "GET /v1/tasks/" + finished, Headers: as["planner"], Status: 200},
		{Line: "GET /v1/pads/" + result + "/export", Headers: as["planner"], Status: 200},
	}
	for i, e := range exchanges {
		if reply := e.send(t, d); e.Status == 200 {
			exchanges[i].Reply = reply
		}
	}
	return team{finished, append(exchanges, invite("latecomer"))}
}

func TestMembersAndTasksAreBackedUpImportedAndPurged(t *testing.T) {
	d := testdaemon.Start(t, "LOCKER_METRICS_ADDR=127.0.0.1:0")
	stored, backup := storeTeam(t, d), filepath.Join(t.TempDir(), "backup.db")
	metrics := call(t, 200, "GET", regexp.MustCompile(`"metrics":"([^"]+)"`).FindStringSubmatch(d.Log())[1], nil)
	for _, line := range []string{"members 2", "tasks_waiting 1", "tasks_taken 0", "held_requests 0"} {
		if !bytes.Contains(metrics, []byte("\npadlock_"+line+"\n")) {
			t.Errorf("the metrics lack %q", line)
		}
	}
	accounts := expect(t, d.Command("members", "list", "--json"), 0, "latecomer")
	expect(t, d.Command("backup", backup), 0, "2 members, 3 tasks")
	for _, move := range []struct{ target, command, report string }{
		{"LOCKER_DB_PATH=" + filepath.Join(t.TempDir(), "restored.db"), "restore", "2 members, 3 tasks"},
		{"LOCKER_DB_PATH=" + filepath.Join(t.TempDir(), "imported.db"), "import", "imported 2 members and 3 tasks"},
		{"LOCKER_DATABASE_URL=" + testpg.Start(t).Schema(t), "import", "imported 2 members and 3 tasks"},
	} {
		expect(t, lockerd(t, []string{move.target}, move.command, backup), 0, move.report)
		d.Restart(move.target)
		expect(t, d.Command("members", "list", "--json"), 0, accounts)
		replay(t, d, move.command, stored.exchanges)
		expect(t, d.Command("purge", stored.finished, "--yes"), 0, "purged 1 pads")
		d.Stop()
		expect(t, d.Command("import", backup), 0, "imported 0 pads") // It brings no purged task back.
		expect(t, d.Command("check"), 0, "3 members, 2 tasks: 0 problems")
	}
}

func TestCheckFindsDamageAmongMembersAndTasks(t *testing.T) {
	d := testdaemon.Start(t)
	stored := storeTeam(t, d)
	d.Stop()
	for damage, report := range map[string]string{
		"UPDATE members SET bytes = 1 WHERE name = 'worker'":    "member worker: it is charged for 1 pads and 1 bytes",
		"DELETE FROM messages WHERE seq = 1":                    stored.finished + ": its task has 1 messages, not 2",
		"UPDATE messages SET head = zeroblob(32) WHERE seq = 1": "message 1 of its task does not match",
		"DELETE FROM members WHERE name = 'leaver'":             "names a member that is not on record",
	} {
		path := filepath.Join(t.TempDir(), "damaged.db")
		must(t, os.WriteFile(path, readFile(t, d.DBPath), 0o600))
		alter(t, path, damage)
		expect(t, d.Command("check", "--db-path", path), 1, report)
	}
}

func TestImportRefusesToMergeTwoMembersOfOneName(t *testing.T) {
	first, second := testdaemon.Start(t), testdaemon.Start(t)
	for _, d := range []*testdaemon.Daemon{first, second} {
		storeTeam(t, d)
		d.Stop()
	}
	expect(t, first.Command("import", second.DBPath), 2, "another member named planner")
	expect(t, first.Command("check"), 0, "checked 5 pads")
}
