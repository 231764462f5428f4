package inboxtest_test

import (
	"sync"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/pad"
)

func order(w *world) {
	planner, worker := w.pair()
	second, third := w.join("second"), w.join("third")
	ids := []string{planner.send(worker), third.send(worker), second.send(worker), planner.send(worker)}
	equal(w, "from a name that nobody has", worker.take("nobody"), nil)
	equal(w, "the oldest of two senders", worker.take("Second", "third", "nobody").PadID, ids[1])
	for _, want := range []string{ids[0], ids[2], ids[3]} {
		equal(w, "the oldest", worker.take().PadID, want)
	}
	equal(w, "from an empty inbox", worker.take(), nil)
}

func oneWinner(w *world) {
	planner, worker := w.pair()
	for _, tasks := range []int{1, 1, 1, 5, 16} {
		for range tasks {
			planner.send(worker)
		}
		var mu sync.Mutex
		holders := map[string]int{}
		equal(w, "answers", w.tally(16, func(i int) error {
			task, err := worker.await(0, [][]string{nil, {"planner"}}[i%2]...)
			mu.Lock()
			defer mu.Unlock()
			if task != nil {
				holders[task.PadID]++
			}
			return err
		})[""], 16)
		equal(w, "tasks taken", len(holders), tasks)
		for _, count := range holders {
			equal(w, "holders of a task", count, 1)
		}
	}
}

func repeats(w *world) {
	planner, worker := w.pair()
	twice := func(m member, d pad.Delivery) string {
		w.Helper()
		options := client.DepositOptions{Delivery: &d, IdempotencyKey: pad.NewSecret()}
		id := must(m.deposit(1, options)).Link.PadID
		equal(w, "the repeat's pad", must(m.deposit(1, options)).Link.PadID, id)
		d.After++
		w.refused(pad.KeyReused, failure(m.deposit(1, options)))
		return id
	}
	id, behind := twice(planner, taskFor("worker")), planner.send(worker)
	key := pad.NewSecret()
	for range 2 {
		task := must(worker.via().Take(w.Context(), pad.TakeRequest{}, key))
		equal(w, "task", task.PadID, id)
		equal(w, "claim", task.Claim, 1)
	}
	equal(w, "another member with the same key", must(planner.via().Take(w.Context(), pad.TakeRequest{}, key)), nil)
	twice(worker, pad.Delivery{Kind: pad.KindNote, Task: id, Role: pad.AsWorker, After: 1, Claim: 1})
	twice(worker, pad.Delivery{Kind: pad.KindDone, Task: id, Role: pad.AsWorker, After: 2, Claim: 1})
	twice(planner, pad.Delivery{Kind: pad.KindReopen, Task: id, Role: pad.AsSender, After: 3})
	equal(w, "messages", len(planner.expect(id, pad.TaskWaiting, "").Messages), 4)
	planner.expect(behind, pad.TaskWaiting, "")
	equal(w, "tasks", len(planner.list(pad.ViewAll).Tasks), 2)
}

// A client that gave up on a slow request repeats it while the first is still running.
func racingRepeats(w *world) {
	planner, worker := w.pair()
	for round := range 12 {
		sending, key := taskFor("worker"), pad.NewSecret()
		options := client.DepositOptions{Delivery: &sending, IdempotencyKey: key}
		equal(w, "sends", w.tally(6, func(int) error { return failure(planner.deposit(1, options)) })[""], 6)
		id := must(planner.deposit(1, options)).Link.PadID
		if round%2 == 1 {
			planner.send(worker)
		}
		taken := make([]*pad.Task, 6)
		equal(w, "takes", w.tally(6, func(i int) (err error) {
			taken[i], err = worker.via().Take(w.Context(), pad.TakeRequest{}, key)
			return err
		})[""], 6)
		for _, task := range taken {
			if task == nil || task.PadID != taken[0].PadID || task.Claim != 1 {
				w.Fatalf("a repeat of a take got %+v", task)
			}
		}
		equal(w, "a task is left", worker.take() != nil, round%2 == 1)
		result := pad.Delivery{Kind: pad.KindDone, Task: id, Role: pad.AsWorker, After: 1, Claim: 1}
		options = client.DepositOptions{Delivery: &result, IdempotencyKey: pad.NewSecret()}
		equal(w, "results", w.tally(6, func(int) error { return failure(worker.deposit(1, options)) })[""], 6)
		equal(w, "messages", planner.expect(id, pad.TaskDone, "").MessageCount, 2)
	}
}

func leases(w *world) {
	const most = lease * 3 / 4
	planner, worker := w.pair()
	id := planner.send(worker)
	first := worker.take().Claim
	w.pass(most)
	w.ok(worker.act(id, pad.ActRenew, first))
	w.pass(most)
	w.ok(worker.write(id, pad.AsWorker, pad.KindNote, first))
	w.pass(most)
	equal(w, "a renewed task", worker.take(), nil)
	w.ok(planner.write(id, pad.AsSender, pad.KindNote, 0)) // The sender's words renew nothing.
	w.pass(most)
	equal(w, "lapses", planner.expect(id, pad.TaskWaiting, "").Lapses, 1)

	w.ok(worker.act(id, pad.ActRenew, first)) // Nobody has taken the task, so the claim revives.
	equal(w, "a revived task", worker.take(), nil)
	w.pass(lease)
	second := worker.take().Claim
	equal(w, "the next fencing number", second, first+1)
	w.refused(pad.ClaimLost, worker.act(id, pad.ActRenew, first))
	w.refused(pad.ClaimLost, worker.write(id, pad.AsWorker, pad.KindNote, first))
	for _, stale := range []int64{0, first, second + 1} {
		w.refused(pad.ClaimLost, worker.finish(id, stale))
		w.ok(worker.act(id, pad.ActRefuse, stale))
		planner.expect(id, pad.TaskTaken, "")
	}
	w.ok(worker.finish(id, second))
	w.refused(pad.ClaimLost, worker.finish(id, first))
	w.pass(2 * lease)
	planner.expect(id, pad.TaskDone, "")
}

func thirdLapse(w *world) {
	planner, worker := w.pair()
	id := planner.send(worker)
	for range pad.MaxLapses {
		equal(w, "task", worker.take().PadID, id)
		w.pass(lease)
	}
	equal(w, "news for the sender", planner.expect(id, pad.TaskFailed, pad.EndedByLapses).SenderUnread, true)
	equal(w, "a failed task", worker.take(), nil)
	w.refused(pad.TaskEnded, worker.act(id, pad.ActRenew, pad.MaxLapses))
	w.ok(worker.finish(id, pad.MaxLapses))
	planner.expect(id, pad.TaskDone, "")
}

func lateResults(w *world) {
	planner, worker := w.pair()
	id := planner.send(worker)
	for range 2 {
		worker.take()
		w.pass(lease)
	}
	w.refused(pad.ClaimLost, worker.finish(id, 3)) // That claim was never made.
	w.ok(worker.finish(id, 1))
	equal(w, "a finished task", worker.take(), nil)
	for _, other := range []int64{0, 2} {
		w.refused(pad.ClaimLost, worker.finish(id, other))
	}
	equal(w, "messages", planner.expect(id, pad.TaskDone, "").MessageCount, 2)

	// A worker that was handed the link may answer without taking.
	untaken := planner.send(worker)
	w.ok(worker.finish(untaken, 0))
	equal(w, "an answered task", worker.take(), nil)
}

func givingUp(w *world) {
	planner, worker := w.pair()
	first, second := planner.send(worker), planner.send(worker)
	claim := worker.take().Claim
	for range 2 {
		w.ok(worker.act(first, pad.ActRelease, claim))
	}
	w.refused(pad.ClaimLost, worker.act(first, pad.ActRenew, claim))
	again := worker.take()
	equal(w, "a released task comes first", again.PadID, first)
	for range 2 {
		w.ok(worker.act(first, pad.ActDefer, again.Claim))
	}
	equal(w, "lapses", planner.task(first).Lapses, 1)
	equal(w, "a deferred task comes last", worker.take().PadID, second)
	w.ok(worker.act(second, pad.ActRefuse, 1))
	planner.expect(second, pad.TaskFailed, pad.EndedByRefusal)
	w.refused(pad.TaskEnded, worker.finish(second, 1))
	for range pad.MaxLapses - 1 {
		w.ok(worker.act(first, pad.ActDefer, worker.take().Claim))
	}
	planner.expect(first, pad.TaskFailed, pad.EndedByRefusal)
}

func replaceAndClose(w *world) {
	planner, worker := w.pair()
	closeAt := func(id string, messages int) error {
		return failure(planner.via().Act(w.Context(), id, pad.ActClose, pad.ActionRequest{MessageCount: messages}))
	}
	id := planner.send(worker)
	claim := worker.take().Claim
	w.refused(pad.ThreadMoved, closeAt(id, 1))
	w.ok(worker.write(id, pad.AsWorker, pad.KindFailed, claim))
	planner.expect(id, pad.TaskFailed, "")
	w.ok(worker.finish(id, claim))
	w.refused(pad.ThreadMoved, closeAt(id, 2)) // The sender read the result that was replaced.
	for range 2 {
		w.ok(closeAt(id, 3))
	}
	w.refused(pad.TaskEnded, worker.finish(id, claim))
	equal(w, "closed", planner.expect(id, pad.TaskDone, pad.EndedByMerge).Closed, true)

	answered := planner.send(worker)
	w.ok(worker.finish(answered, worker.take().Claim))
	w.ok(planner.write(answered, pad.AsSender, pad.KindNote, 0))
	w.refused(pad.TaskEnded, worker.finish(answered, 1))
}

func reopening(w *world) {
	planner, worker := w.pair()
	id := planner.send(worker)
	w.refused(pad.TaskOpen, planner.reopen(id))
	worker.take()
	w.pass(lease)
	old := worker.take().Claim
	w.refused(pad.TaskOpen, planner.reopen(id))
	w.ok(worker.finish(id, old))
	w.ok(planner.reopen(id))
	equal(w, "lapses of the new round", planner.expect(id, pad.TaskWaiting, "").Lapses, 0)
	w.refused(pad.ClaimLost, worker.finish(id, old))
	w.refused(pad.ClaimLost, worker.act(id, pad.ActRenew, old))
	task := worker.take()
	equal(w, "the last message", task.Messages[2].Kind, pad.KindReopen)
	w.ok(worker.finish(id, task.Claim))
	planner.expect(id, pad.TaskDone, "")
}

func cancelling(w *world) {
	planner, worker := w.pair()
	waiting := planner.send(worker)
	for range 2 {
		w.ok(planner.act(waiting, pad.ActCancel, 0))
	}
	equal(w, "a cancelled task", worker.take(), nil)
	equal(w, "the worker's inbox", len(worker.list(pad.ViewInbox).Tasks), 0)

	taken := planner.send(worker)
	claim := worker.take().Claim
	w.ok(planner.act(taken, pad.ActCancel, 0))
	equal(w, "news for the holder", worker.task(taken).WorkerUnread, true)
	w.refused(pad.TaskEnded, worker.act(taken, pad.ActRenew, claim))
	w.refused(pad.TaskEnded, worker.finish(taken, claim))
	w.pass(lease + time.Second)
	planner.expect(taken, pad.TaskCancelled, "")

	for range 10 {
		id := planner.send(worker)
		result := pad.Delivery{Kind: pad.KindDone, Task: id, Role: pad.AsWorker, After: 1, Claim: worker.take().Claim}
		counts := w.tally(2, func(i int) error {
			if i == 0 {
				return planner.act(id, pad.ActCancel, 0)
			}
			return failure(worker.deliver(result))
		})
		equal(w, "losers of a cancel and a result", counts[pad.TaskEnded], 1)
	}
}
