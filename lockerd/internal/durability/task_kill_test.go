package durability_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testpg"
	"github.com/padlock-kit/padlock/pad"
)

// caller makes one request as a member. A key makes the request safe to repeat.
type caller func(line, key string, body []byte) ([]byte, error)

func (a api) as(ctx context.Context, token string) caller {
	return func(line, key string, body []byte) ([]byte, error) {
		return a.call(ctx, line, token, body, pad.HeaderIdempotencyKey, key)
	}
}

func (c caller) post(path string, request any) ([]byte, error) {
	body, _ := json.Marshal(request) // Every request type can be encoded.
	return c("POST "+path, pad.NewSecret(), body)
}

func (c caller) join(name string) error {
	_, err := c.post("/v1/members", pad.Card{Name: name, SignKey: "sign", AgeKey: "age", Signature: "signature"})
	return err
}

func (c caller) deliver(delivery pad.Delivery) (padID string, err error) {
	blocks := []pad.Block{{Payload: []byte(envelope)}}
	pad.Stamp(blocks)
	archive := pad.EncodeArchive(pad.DepositRequest{BlockCount: 1, Delivery: &delivery}, blocks)
	made, err := decoded[pad.Created](c("POST /v1/deposits", pad.NewSecret(), archive))
	return made.PadID, err
}

func (c caller) take(request pad.TakeRequest) (*pad.Task, error) {
	taken, err := decoded[pad.Taken](c.post("/v1/inbox/take", request))
	return taken.Task, err
}

func (c caller) task(id string) (pad.Task, error) {
	return decoded[pad.Task](c("GET /v1/tasks/"+id, "", nil))
}

func (c caller) act(id string, action pad.Action, claim int64) error {
	_, err := c.post("/v1/tasks/"+id+"/"+string(action), pad.ActionRequest{Claim: claim})
	return err
}

// reasonOf is empty unless err is a refusal.
func reasonOf(err error) pad.Reason {
	var problem pad.Problem
	if refused, ok := errors.AsType[*statusError](err); ok {
		_ = json.Unmarshal(refused.body, &problem) // Any other body gives no reason.
	}
	return problem.Reason
}

// taskRecord is what senders and workers were told about one task.
type taskRecord struct {
	sent bool
	// claims is the number of claims that were handed out, and givenUp is the last that its holder left.
	claims, givenUp int64
	results         []string
}

// team sends and works on tasks while its daemon is killed. Like the real client, it repeats a
// request until it has an answer, so it knows the outcome of every request.
type team struct {
	daemon          atomic.Pointer[api]
	planner, worker caller
	// answers gets a value for each answered request, if anyone is listening.
	answers chan struct{}
	repeats atomic.Int64

	mu    sync.Mutex
	tasks map[string]*taskRecord
}

func (t *team) member(ctx context.Context) caller {
	token := pad.NewMemberToken()
	return func(line, key string, body []byte) ([]byte, error) {
		for attempt := 0; ; attempt++ {
			reply, err := t.daemon.Load().as(ctx, token)(line, key, body)
			if err == nil || ctx.Err() != nil || reasonOf(err) != "" && reasonOf(err) != pad.Overloaded {
				select {
				case t.answers <- struct{}{}:
				default:
				}
				t.repeats.Add(int64(min(attempt, 1)))
				return reply, err
			}
			time.Sleep(5 * time.Millisecond)
		}
	}
}

func (t *team) note(id string, change func(*taskRecord)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tasks[id] == nil {
		t.tasks[id] = new(taskRecord)
	}
	change(t.tasks[id])
}

func (t *team) send() error {
	id, err := t.planner.deliver(pad.Delivery{Kind: pad.KindTask, To: "worker"})
	if err == nil {
		t.note(id, func(r *taskRecord) { r.sent = true })
	}
	return err
}

// work takes a task and finishes it. A fickle worker gives the task back first, so that its late
// result races the next holder.
func (t *team) work(fickle bool) (worked bool, err error) {
	task, err := t.worker.take(pad.TakeRequest{WaitMillis: 20})
	if err != nil || task == nil {
		return false, err
	}
	t.note(task.PadID, func(r *taskRecord) {
		if task.Claim != r.claims+1 || r.givenUp != r.claims {
			err = fmt.Errorf("task %s has two holders: claim %d came after %+v", task.PadID, task.Claim, *r)
		}
		r.claims = task.Claim
		if fickle {
			r.givenUp = task.Claim
		}
	})
	if err == nil && fickle {
		// The thread is read again so that only the fencing number can stop the late result.
		if err = t.worker.act(task.PadID, pad.ActRelease, task.Claim); err == nil {
			var latest pad.Task
			latest, err = t.worker.task(task.PadID)
			task.MessageCount = latest.MessageCount
		}
	}
	if err != nil {
		return false, err
	}
	result, err := t.worker.deliver(pad.Delivery{
		Kind: pad.KindDone, Task: task.PadID, Role: pad.AsWorker, After: task.MessageCount, Claim: task.Claim,
	})
	if fickle && reasonOf(err) == pad.ClaimLost {
		return true, nil
	}
	t.note(task.PadID, func(r *taskRecord) { r.results = append(r.results, result) })
	return true, err
}

// verify finishes the tasks that still wait, and then compares every task with its record.
func (t *team) verify() (err error) {
	for worked := true; worked; {
		if worked, err = t.work(false); err != nil {
			return err
		}
	}
	for id, record := range t.tasks {
		task, err := t.planner.task(id)
		if err != nil {
			return fmt.Errorf("task %s: %w", id, err)
		}
		var results []string
		for _, message := range task.Messages[1:] {
			results = append(results, message.PadID)
		}
		if !record.sent || task.State != pad.TaskDone || len(results) != 1 || !slices.Equal(results, record.results) {
			return fmt.Errorf("found %+v, acknowledged %+v", task, *record)
		}
	}
	health, err := decoded[pad.Health](t.planner("GET /health", "", nil))
	if err == nil && health.Pads.Total != int64(2*len(t.tasks))+1 {
		err = fmt.Errorf("%d pads for %d tasks", health.Pads.Total-1, len(t.tasks))
	}
	return err
}

func tasksSurviveKills(ctx context.Context, p process, rounds int) (*team, error) {
	const senders, workers = 2, 8
	t := &team{answers: make(chan struct{}), tasks: map[string]*taskRecord{}}
	restart := func() { t.daemon.Store(&api{&http.Transport{MaxIdleConnsPerHost: 16}, p.start()}) }
	restart()
	t.planner, t.worker = t.member(ctx), t.member(ctx)
	if err := errors.Join(t.planner.join("planner"), t.worker.join("worker")); err != nil {
		return t, err
	}
	var finished atomic.Bool
	group, sound := errgroup.WithContext(ctx)
	for client := range uint64(senders + workers) {
		group.Go(func() (err error) {
			for random := rand.New(rand.NewPCG(7, client)); err == nil && !finished.Load(); {
				if client < senders {
					err = t.send()
				} else {
					_, err = t.work(random.IntN(3) == 0)
				}
			}
			return err
		})
	}
	random := rand.New(rand.NewPCG(7, 99))
	for round := 0; round < rounds && sound.Err() == nil; round++ {
		for range 20 + random.IntN(200) {
			select {
			case <-t.answers:
			case <-sound.Done():
			}
		}
		p.kill()
		restart()
	}
	finished.Store(true)
	err := group.Wait()
	if err == nil {
		err = t.verify()
	}
	if err != nil {
		return t, fmt.Errorf("%w: %w", errLost, err)
	}
	return t, nil
}

func TestTaskKills(t *testing.T) {
	run := func(t *testing.T, settings ...string) {
		d := testdaemon.Start(t, settings...)
		team, err := tasksSurviveKills(t.Context(), processOf(d), *rounds)
		if err != nil {
			t.Fatal(err)
		}
		if report, err := d.Command("check").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, report)
		}
		var claims int64
		for _, record := range team.tasks {
			claims += record.claims
		}
		t.Logf("%d kills, %d tasks, %d claims, %d repeated requests; each task has one result",
			*rounds, len(team.tasks), claims, team.repeats.Load())
	}
	t.Run("SQLite", func(t *testing.T) { run(t) })
	t.Run("PostgreSQL", func(t *testing.T) { run(t, "LOCKER_DATABASE_URL="+testpg.Start(t).URL) })
}

func TestTaskKillsCatchAStoreThatAnswersBeforeItCommits(t *testing.T) {
	if _, err := tasksSurviveKills(t.Context(), hastyProcess(t), 100); !errors.Is(err, errLost) {
		t.Fatalf("got %v, want a lost write", err)
	}
}
