package inboxtest_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/pad"
)

func racingMessages(w *world) {
	planner, worker := w.pair()
	id := planner.send(worker)
	for after := 1; after <= 5; after++ {
		counts := w.tally(8, func(i int) error {
			writer, role := []member{planner, worker}[i/4], []pad.Role{pad.AsSender, pad.AsWorker}[i/4]
			return failure(writer.deliver(pad.Delivery{Kind: pad.KindNote, Task: id, Role: role, After: after}))
		})
		equal(w, "messages added", counts[""], 1)
		equal(w, "messages refused", counts[pad.ThreadMoved], 7)
	}
	ahead := pad.Delivery{Kind: pad.KindNote, Task: id, Role: pad.AsSender, After: 7}
	w.refused(pad.ThreadMoved, failure(planner.deliver(ahead)))
	equal(w, "messages", len(worker.task(id).Messages), 6)
	equal(w, "pads stored", w.account("planner").Pads+w.account("worker").Pads, 6)
}

func news(w *world) {
	planner, worker := w.pair()
	inboxes := func(want [2]int) {
		w.Helper()
		got := [2]int{len(planner.list(pad.ViewInbox).Tasks), len(worker.list(pad.ViewInbox).Tasks)}
		equal(w, "the two inboxes", got, want)
	}
	id := planner.send(worker)
	seen := func(m member, role pad.Role, messages int) {
		must(m.via().Act(w.Context(), id, pad.ActSeen, pad.ActionRequest{Role: role, MessageCount: messages}))
	}
	inboxes([2]int{0, 1})
	claim := worker.take().Claim
	inboxes([2]int{0, 0})
	w.ok(worker.write(id, pad.AsWorker, pad.KindNote, claim))
	equal(w, "the worker is told what the sender has read", worker.task(id).SenderUnread, false)
	seen(planner, pad.AsSender, 1)
	inboxes([2]int{1, 0})
	seen(planner, pad.AsSender, 2)
	w.ok(planner.write(id, pad.AsSender, pad.KindNote, 0))
	inboxes([2]int{0, 1})
	seen(worker, pad.AsWorker, 3)
	w.ok(worker.finish(id, claim))
	inboxes([2]int{1, 0})

	planner.send(planner)
	equal(w, "tasks, with one to oneself", len(planner.list(pad.ViewAll).Tasks), 2)
}

func deleting(w *world) {
	ctx := w.Context()
	planner, worker := w.pair()
	task := must(planner.deliver(taskFor("worker")))
	id := task.Link.PadID
	note := pad.Delivery{Kind: pad.KindNote, Task: id, Role: pad.AsWorker, After: 1}
	// A message that went by itself would break its thread, whether by request or by age.
	w.refused(pad.InvalidField, failure(worker.deposit(1, client.DepositOptions{Delivery: &note, Life: time.Hour})))
	message := must(worker.deliver(note))
	w.refused(pad.PadInThread, failure(worker.via().Delete(ctx, message.Link.PadID, message.WriteKey)))

	watching := background(w, func() (pad.Task, error) { return worker.via().Task(ctx, id, pad.AsWorker, longWait) })
	w.awaitHeld(1)
	w.refused(pad.BadWriteKey, failure(worker.via().DeleteTask(ctx, id)))
	must(planner.via().DeleteTask(ctx, id))
	must(planner.via().DeleteTask(ctx, id))
	must(planner.via().Delete(ctx, id, task.WriteKey))
	w.refused(pad.UnknownTask, failure(watching()))
	equal(w, "a deleted task", worker.take(), nil)
	w.pass(time.Second)
	equal(w, "pads left", w.account("planner").Pads+w.account("worker").Pads, 0)

	sending := taskFor("worker")
	must(planner.deposit(1, client.DepositOptions{Delivery: &sending, Life: time.Hour}))
	w.pass(time.Hour + time.Second)
	equal(w, "a task whose life has ended", worker.take(), nil)
}

func threadBound(w *world) {
	planner, worker := w.pair()
	id := planner.send(worker)
	w.exec(fmt.Sprint("UPDATE tasks SET message_count = ", pad.MaxThreadNotes-1))
	w.ok(planner.write(id, pad.AsSender, pad.KindNote, 0))
	w.refused(pad.ThreadFull, planner.write(id, pad.AsSender, pad.KindNote, 0))
	// Every round that starts has room for its result.
	var err error
	for err == nil {
		w.ok(worker.finish(id, worker.take().Claim))
		err = planner.reopen(id)
	}
	w.refused(pad.ThreadFull, err)
	task := planner.expect(id, pad.TaskDone, "")
	w.ok(worker.finish(id, task.Claim))
	equal(w, "messages", planner.task(id).MessageCount, pad.MaxThreadMessages)
	w.refused(pad.ThreadFull, worker.finish(id, task.Claim))
}

func inboxBound(w *world) {
	planner, worker := w.pair()
	ended := planner.send(worker)
	w.ok(planner.act(ended, pad.ActCancel, 0))
	oldest := planner.send(worker)
	w.exec(fmt.Sprintf(`WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < %d)
		INSERT INTO tasks SELECT pad_id || n, sender, addressee, sender_name, addressee_name, created_micros + n,
			deferrals, state, ending, closed, claim, round_claim, claim_key, holder, lease_seconds, lease_end_millis,
			lapses, message_count, sender_unread, worker_unread, version, updated_at
		FROM tasks, copies WHERE state = 'waiting';
		INSERT INTO messages SELECT tasks.pad_id, 0, tasks.pad_id, head, kind, role, total_bytes, created_at
		FROM tasks, messages WHERE task = '%s' AND length(tasks.pad_id) > 32;
		UPDATE members SET pads = pads + %[1]d WHERE name = 'planner'`, pad.MaxWaitingTasks-2, oldest))
	planner.send(worker)
	w.refused(pad.InboxFull, failure(planner.deliver(taskFor("worker"))))
	w.refused(pad.InboxFull, planner.reopen(ended))
	w.join("second").send(worker)
	planner.send(planner)

	inbox, all := worker.list(pad.ViewInbox), worker.list(pad.ViewAll)
	equal(w, "listed", [2]int{len(inbox.Tasks), len(all.Tasks)},
		[2]int{pad.MaxListedTasks, pad.MaxListedTasks + pad.MaxListedOlder})
	equal(w, "the oldest that is open", all.Tasks[0].PadID, oldest)
	equal(w, "more", inbox.More && all.More, true)
	equal(w, "the first in the inbox", inbox.Tasks[0].PadID, oldest)
	equal(w, "the first taken", worker.take().PadID, oldest)
	planner.send(worker)
}

func badRequests(w *world) {
	planner, worker := w.pair()
	id := planner.send(worker)
	for _, take := range []pad.TakeRequest{
		{LeaseSeconds: -1}, {LeaseSeconds: pad.MaxLeaseSeconds + 1}, {WaitMillis: -1},
		{WaitMillis: pad.MaxWaitMillis + 1}, {Holder: "two words"}, {From: []string{"planner", "no name"}},
		{From: slices.Repeat([]string{"planner"}, pad.MaxTakeFromNames+1)},
	} {
		w.refused(pad.InvalidField, failure(worker.via().Take(w.Context(), take, pad.NewSecret())))
	}
	for _, d := range []pad.Delivery{
		{}, {Kind: pad.KindTask}, {Kind: "other", Task: id, Role: pad.AsWorker}, {Kind: pad.KindNote, Task: id},
		{Kind: pad.KindDone, Task: id, Role: pad.AsSender}, {Kind: pad.KindReopen, Task: id, Role: pad.AsWorker},
	} {
		w.refused(pad.InvalidField, failure(worker.deliver(d)))
	}
	for _, request := range [][3]string{
		{"POST /v1/inbox/take", `{"lease_seconds":"1"}`, "422"}, {"POST /v1/inbox/take", `{`, "422"},
		{"POST /v1/inbox/take", string(make([]byte, pad.MaxRequestBytes+1)), "413"},
		{"GET /v1/tasks?view=other", "", "422"}, {"GET /v1/tasks?wait_ms=soon", "", "422"},
		{"GET /v1/tasks/" + id + "?role=other", "", "422"}, {"POST /v1/tasks/" + id + "/seen", "", "422"},
		{"POST /v1/tasks/" + id + "/other", "", "404"}, {"GET /v1/tasks/%00", "", "404"},
		{"GET /v1/members/%00", "", "422"}, {"POST /v1/members", `{"name":"keyless"}`, "422"},
		{"POST /v1/members", `{"name":"n","sign_key":"\u0000","age_key":"a","signature":"s"}`, "422"},
	} {
		equal(w, request[0], worker.call(request[0], request[1])[:3], request[2])
	}
	planner.expect(id, pad.TaskWaiting, "")
}
