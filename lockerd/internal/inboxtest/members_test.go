package inboxtest_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/lockerd"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

func joining(w *world) {
	planner := w.join("Planner")
	w.ok(planner.join("")) // A repeat gets the first answer.
	for _, name := range []string{"planner", "PLANNER", "pLaNnEr"} {
		w.refused(pad.NameTaken, w.stranger(name).join(""))
		equal(w, "name", must(planner.via().Member(w.Context(), name)).Name, "planner")
	}
	renamed := planner
	renamed.name = "second"
	w.refused(pad.NameTaken, renamed.join(""))
	for _, name := range []string{"", "-a", "a b", "a/b", "a\n", "\u212aelvin", "é", strings.Repeat("n", 65)} {
		w.refused(pad.InvalidField, w.stranger(name).join(""))
	}
	w.join(strings.Repeat("n", 64))
	equal(w, "members", len(must(planner.via().Members(w.Context()))), 2)
	w.refused(pad.UnknownMember, failure(planner.deliver(taskFor("nobody"))))
	w.refused(pad.BadMemberToken, failure(w.stranger("nobody").via().Members(w.Context())))
	w.refused(pad.BadMemberToken, failure(w.stranger("nobody").deliver(taskFor("planner"))))
	equal(w, "addressee", planner.task(must(planner.deliver(taskFor("PLANNER"))).Link.PadID).To, "planner")
}

func racingJoins(w *world) {
	counts := w.tally(12, func(i int) error { return w.stranger([]string{"pool", "Pool"}[i%2]).join("") })
	equal(w, "winners of a name", counts[""], 1)
	equal(w, "losers", counts[pad.NameTaken], 11)

	secret := w.invite("guest", 0, time.Hour)
	equal(w, "users of an invitation", w.tally(12, func(int) error { return w.stranger("guest").join(secret) })[""], 1)

	repeater, secret := w.stranger("repeater"), w.invite("repeater", 0, time.Hour)
	equal(w, "repeats of one join", w.tally(12, func(int) error { return repeater.join(secret) })[""], 12)
}

func (w *world) invite(name string, quotaBytes int64, life time.Duration) string {
	return must(w.operator.Invite(w.Context(), name, quotaBytes, time.Now().Add(life))).Secret
}

func (w *world) account(name string) (found lockerd.Account) {
	for _, account := range must(w.operator.Accounts(w.Context())) {
		if account.Name == name {
			found = account
		}
	}
	return found
}

func (w *world) remove(name string) (endedTasks int) {
	w.Helper()
	endedTasks, err := w.operator.RemoveMember(w.Context(), name)
	w.ok(err)
	return endedTasks
}

func invitations(w *world) {
	replaced, secret := w.invite("Guest", 0, time.Hour), w.invite("guest", 5000, time.Hour)
	equal(w, "state", w.account("guest").State, "invited")
	for _, wrong := range []string{"", replaced, pad.NewSecret()} {
		w.refused(pad.InvitationNeeded, w.stranger("guest").join(wrong))
	}
	w.refused(pad.InvitationNeeded, w.stranger("other").join(secret))
	guest := w.stranger("GUEST")
	w.ok(guest.join(secret))
	w.ok(guest.join(secret))
	equal(w, "quota", w.account("guest").QuotaBytes, 5000)
	if _, err := w.operator.Invite(w.Context(), "guest", 0, time.Now().Add(time.Hour)); err == nil {
		w.Fatal("a taken name was given an invitation")
	}
	w.remove("guest")
	w.refused(pad.InvitationNeeded, w.stranger("guest").join(secret))

	// Removing a name withdraws its invitation, whether or not someone had the name before.
	for _, name := range []string{"guest", "mistake"} {
		secret = w.invite(name, 0, time.Hour)
		w.remove(name)
		w.refused(pad.InvitationNeeded, w.stranger(name).join(secret))
	}
	if _, err := w.operator.RemoveMember(w.Context(), "mistake"); err == nil {
		w.Fatal("a name that nobody has was removed")
	}

	secret = w.invite("late", 0, time.Hour)
	w.pass(time.Hour + time.Second)
	w.refused(pad.InvitationNeeded, w.stranger("late").join(secret))
}

func memberBound(w *world) {
	race(8, func(part int) {
		for id := 1 + part; id < pad.MaxMembers; id += 8 {
			m := store.Member{ID: int64(id), Token: pad.DigestOf(fmt.Sprint(id)), Card: pad.Card{Name: fmt.Sprint(id)}}
			if err := w.backend.Update(w.Context(), func(store.Reader) (store.Change, error) {
				return store.Change{Inbox: store.InboxChange{Member: &m}}, nil
			}); err != nil {
				w.Error(err)
			}
		}
	})
	last := w.join("last")
	w.refused(pad.TooManyMembers, w.stranger("extra").join(""))
	equal(w, "members", len(must(last.via().Members(w.Context()))), pad.MaxMembers)
	w.remove("last")
	w.join("extra")
}

func quota(w *world) {
	planner, worker := w.pair()
	w.ok(w.operator.SetQuota(w.Context(), "PLANNER", 100_000))
	task := taskFor("worker")
	first := client.DepositOptions{Delivery: &task, IdempotencyKey: pad.NewSecret()}
	receipt := must(planner.deposit(60_000, first))
	stored := int64(60_000 + len(blocksOf(0)[0].Payload))
	equal(w, "usage", [2]int64{w.account("planner").Pads, w.account("planner").Bytes}, [2]int64{1, stored})

	w.refused(pad.MemberQuotaFull, failure(planner.deposit(60_000, client.DepositOptions{Delivery: &task})))
	w.refused(pad.MemberQuotaFull, failure(planner.deposit(60_000, client.DepositOptions{})))
	open := must(planner.via().Create(w.Context(), client.CreateOptions{}))
	appendBlock := func(block pad.Block) error {
		return failure(planner.via().Append(w.Context(), open.PadID, open.WriteKey, block, nil))
	}
	w.ok(appendBlock(blocksOf(0)[0]))
	w.refused(pad.MemberQuotaFull, appendBlock(blocksOf(60_000)[1]))
	equal(w, "a repeat with a full quota", must(planner.deposit(60_000, first)).Link.PadID, receipt.Link.PadID)
	equal(w, "tasks", len(worker.list(pad.ViewAll).Tasks), 1)
	must(worker.deposit(60_000, client.DepositOptions{}))

	must(planner.via().Delete(w.Context(), receipt.Link.PadID, receipt.WriteKey))
	w.ok(appendBlock(blocksOf(60_000)[1]))
	equal(w, "usage", [2]int64{w.account("planner").Pads, w.account("planner").Bytes}, [2]int64{1, stored})
	w.ok(w.operator.SetQuota(w.Context(), "planner", 0))
	must(planner.deposit(60_000, client.DepositOptions{}))

	w.remove("worker")
	if w.operator.SetQuota(w.Context(), "worker", 1) == nil {
		w.Fatal("a removed member was given a quota")
	}
}

func racingForQuota(w *world) {
	planner := w.join("planner")
	w.ok(w.operator.SetQuota(w.Context(), "planner", 100_000))
	counts := w.tally(12, func(int) error { return failure(planner.deposit(30_000, client.DepositOptions{})) })
	equal(w, "deposits that fit", counts[""], 3)
	equal(w, "refusals", counts[pad.MemberQuotaFull], 9)
}

func removal(w *world) {
	ctx := w.Context()
	planner, worker := w.pair()
	finished := planner.send(worker)
	w.ok(worker.finish(finished, worker.take().Claim))
	taken, waiting, sent := planner.send(worker), planner.send(worker), worker.send(planner)
	claim := worker.take().Claim
	keyed := client.DepositOptions{IdempotencyKey: pad.NewSecret()}
	sealed := must(worker.deposit(10, keyed))
	open := must(worker.via().Create(ctx, client.CreateOptions{}))
	must(worker.via().Append(ctx, open.PadID, open.WriteKey, blocksOf(0)[0], nil))
	ownKey := client.ReadOptions{WriteKey: sealed.WriteKey}
	must(worker.via().Read(ctx, sealed.Link.PadID, ownKey)).Close() // The daemon's cache now holds the pad.

	equal(w, "ended tasks", w.remove("Worker"), 3)
	equal(w, "ended tasks, the second time", w.remove("worker"), 0)
	for _, err := range []error{
		failure(worker.await(0)), worker.read(taken), worker.act(taken, pad.ActRenew, claim),
		failure(worker.deliver(taskFor("planner"))), failure(worker.deposit(10, keyed)),
		failure(worker.via().Members(ctx)),
		failure(worker.via().Tasks(ctx, pad.ViewAll, "", 0)), failure(worker.via().Task(ctx, taken, "", 0)),
	} {
		w.refused(pad.BadMemberToken, err)
	}
	for _, err := range []error{
		failure(worker.via().Append(ctx, open.PadID, open.WriteKey, blocksOf(1)[1], nil)),
		failure(worker.via().Mint(ctx, sealed.Link.PadID, sealed.WriteKey, pad.ReadOnce)),
		failure(worker.via().Delete(ctx, sealed.Link.PadID, sealed.WriteKey)),
	} {
		w.refused(pad.BadWriteKey, err)
	}
	if _, err := worker.via().Read(ctx, sealed.Link.PadID, ownKey); err == nil {
		w.Fatal("a removed member's write key still reads its pad")
	}
	w.refused(pad.NameTaken, worker.join(""))
	planner.expect(taken, pad.TaskFailed, pad.EndedByRemoval)
	planner.expect(waiting, pad.TaskFailed, pad.EndedByRemoval)
	planner.expect(sent, pad.TaskCancelled, pad.EndedByRemoval)
	w.ok(planner.read(planner.expect(finished, pad.TaskDone, "").Messages[1].PadID))
	w.refused(pad.UnknownMember, failure(planner.deliver(taskFor("worker"))))
	w.refused(pad.UnknownMember, planner.reopen(finished))

	heir := w.join("worker")
	equal(w, "inherited tasks", len(heir.list(pad.ViewAll).Tasks), 0)
	equal(w, "inherited work", heir.take(), nil)
	w.refused(pad.UnknownPad, heir.read(taken))
	w.refused(pad.UnknownMember, planner.reopen(finished))
	w.refused(pad.BadMemberToken, failure(worker.await(0)))
	if !slices.ContainsFunc(must(w.operator.Accounts(ctx)), func(a lockerd.Account) bool {
		return a.Name == "worker" && a.State == "member" && a.Pads == 0
	}) {
		w.Fatal("the new holder of a name is charged for the pads of the last")
	}
}

// On SQLite the daemon does not hear of the operator's change, so these requests run to their end.
func removalOfWaiters(w *world) {
	const wait = 2 * time.Second
	ctx := w.Context()
	planner, worker := w.pair()
	id := planner.send(worker)
	worker.take()
	stamp := worker.list(pad.ViewAll).Stamp
	taking := background(w, func() (*pad.Task, error) { return worker.await(wait) })
	watching := background(w, func() (pad.Task, error) { return worker.via().Task(ctx, id, pad.AsWorker, wait) })
	listing := background(w, func() (pad.TaskList, error) { return worker.via().Tasks(ctx, pad.ViewAll, stamp, wait) })
	sender := background(w, func() (pad.Task, error) { return planner.via().Task(ctx, id, pad.AsSender, wait) })
	w.awaitHeld(4)
	w.remove("worker")
	heir := w.join("worker")
	fresh := planner.send(heir)
	for _, err := range []error{failure(taking()), failure(watching()), failure(listing())} {
		w.refused(pad.BadMemberToken, err)
	}
	equal(w, "what the sender hears", must(sender()).Ending, pad.EndedByRemoval)
	heir.expect(fresh, pad.TaskWaiting, "")
}

// A task that is sent while its addressee is removed must not wait for ever.
func removalDuringASend(w *world) {
	planner, worker := w.pair()
	removed := make(chan struct{})
	w.beforeNewTask.Store(new(func() {
		go func() {
			defer close(removed)
			if _, err := w.operator.RemoveMember(w.Context(), "worker"); err != nil {
				w.Error(err)
			}
		}()
		select {
		case <-removed:
		case <-time.After(500 * time.Millisecond): // The removal waits for this send, as it should.
		}
	}))
	id := planner.send(worker)
	<-removed
	planner.expect(id, pad.TaskFailed, pad.EndedByRemoval)
}

// call makes a request by hand, and returns the status and the body of its reply.
func (m member) call(line, body string, headers ...string) string {
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(m.w.Context(), method, m.via().URL()+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+m.token)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	m.w.ok(err)
	defer response.Body.Close()
	if allowed := response.Header.Get("Access-Control-Allow-Origin"); allowed != "" {
		m.w.Errorf("%s lets pages of %s read it", line, allowed)
	}
	return fmt.Sprintf("%d %s", response.StatusCode, must(io.ReadAll(response.Body)))
}

func privacy(w *world) {
	planner, worker := w.pair()
	outsider, id, absent := w.join("outsider"), planner.send(worker), strings.Repeat("0", 32)
	stamp := outsider.list(pad.ViewAll).Stamp
	equal(w, "taken by an outsider", outsider.take("planner"), nil)
	w.ok(worker.write(id, pad.AsWorker, pad.KindNote, worker.take().Claim))
	note := planner.task(id).Messages[1].PadID
	for _, reader := range []member{planner, worker} {
		w.ok(reader.read(id))
		w.ok(reader.read(note))
	}
	lines := []string{"GET /v1/tasks/%s", "GET /v1/tasks/%s?wait_ms=50000", "GET /v1/pads/%s/export"}
	for _, action := range []string{"renew", "release", "defer", "refuse", "cancel", "close", "seen"} {
		lines = append(lines, "POST /v1/tasks/%s/"+action)
	}
	const body = `{"claim":1,"role":"worker","message_count":2}`
	for _, line := range append(lines, "GET /v1/pads/%s/blocks") {
		want := outsider.call(fmt.Sprintf(line, absent), body)
		equal(w, line, want[:3], "404")
		for _, real := range []string{id, note} {
			equal(w, line, outsider.call(fmt.Sprintf(line, real), body), want)
		}
	}
	for _, role := range []pad.Role{pad.AsSender, pad.AsWorker} {
		w.refused(pad.UnknownTask, failure(outsider.deliver(pad.Delivery{Kind: pad.KindNote, Task: id, Role: role})))
	}
	equal(w, "the outsider's list", outsider.list(pad.ViewAll).Stamp, stamp)
	equal(w, "the outsider's inbox", len(outsider.list(pad.ViewInbox).Tasks), 0)
	w.refused(pad.UnknownPad, outsider.read(must(planner.deposit(1, client.DepositOptions{})).Link.PadID))

	w.refused(pad.WrongRole, worker.act(id, pad.ActCancel, 0))
	w.refused(pad.WrongRole, planner.act(id, pad.ActRefuse, 1))
	w.refused(pad.WrongRole, planner.finish(id, 1))
	w.refused(pad.WrongRole, worker.reopen(id))
	equal(w, "messages", planner.expect(id, pad.TaskTaken, "").MessageCount, 2)
}

func webPages(w *world) {
	planner, worker := w.pair()
	id := planner.send(worker)
	const card = `{"name":"page","sign_key":"s","age_key":"a","signature":"s"}`
	for _, page := range [][]string{
		{"Origin", "https://page.test"}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-origin"},
		{"Origin", "http://rebound.test:8000", "Host", "rebound.test:8000"},
	} {
		for _, reply := range []string{
			w.stranger("page").call("POST /v1/members", card, page...), worker.call("POST /v1/inbox/take", "", page...),
			planner.call("POST /v1/tasks/"+id+"/cancel", "", page...), planner.call("POST /v1/deposits", "", page...),
		} {
			equal(w, reply, strings.Contains(reply, string(pad.WebPageWrite)), true)
		}
		// A page has no token to read with, and no preflight lets it send one.
		for _, path := range []string{"/v1/members", "/v1/members/worker", "/v1/tasks", "/v1/tasks/" + id} {
			equal(w, path, worker.call("GET "+path, "", append(page, "Authorization", "")...)[:3], "401")
			equal(w, path, worker.call("OPTIONS "+path, "", page...)[:3], "405")
		}
	}
	planner.expect(id, pad.TaskWaiting, "")
	equal(w, "members", len(must(planner.via().Members(w.Context()))), 2)
}
