package crew

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/padlock-kit/padlock/crew/internal/engine"
	"github.com/padlock-kit/padlock/crew/internal/model"
	"github.com/padlock-kit/padlock/crew/internal/relay"
	"github.com/padlock-kit/padlock/internal/desk"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// Why an agent is stopped before it has ended by itself. With errTaskGone, no result is sent.
var (
	errStopped  = errors.New("a person stopped the agent")
	errTaskGone = errors.New("the task is no longer this crew's")
	errEnded    = errors.New("the agent has ended")
)

const (
	// towerTimeouts is how many agents' time a tower gets, since it waits for them and for a person.
	towerTimeouts = 8
	// stopPatience is how long a container has to stop its agent, before the container itself is ended.
	stopPatience = 10 * time.Second
)

// agent is one round of one task.
type agent struct {
	*runner
	taken    *task.Taken
	assigned task.Assignment
	role     desk.Role
	run      run
	budget   *model.Budget
	screen   *screen
	// ctx ends when the agent must stop, and stop's argument says why.
	ctx  context.Context
	stop context.CancelCauseFunc
	// running is set while the agent's command runs.
	running    atomic.Pointer[box]
	askedHosts sync.Map
	// view belongs to the board, whose lock guards it.
	view  Agent
	talk  conversation
	tower *tower
}

// roleKey marks the task of a tower. It counts only in a task from the crew's own name.
const roleKey = "crew_role"

func (r *runner) roleOf(taken *task.Taken) desk.Role {
	var asked desk.Role
	_ = json.Unmarshal(taken.Task.Envelope.Extra[roleKey], &asked) // Anything else asks for no role.
	switch {
	case task.IsReviewRequest(taken.Task):
		return desk.Reviewer
	case asked == desk.Tower && taken.Status.From == r.mailbox.Name():
		return desk.Tower
	}
	return desk.Dev
}

// unfit is a task that this crew cannot run. Its sender is told why.
type unfit struct{ error }

// work runs one task to its result. Its error is a fault of the runner's, after which the task waits again.
func (r *runner) work(ctx context.Context, taken *task.Taken) error {
	a := &agent{
		runner: r, taken: taken, assigned: r.mailbox.Assignment(taken), role: r.roleOf(taken), screen: newScreen(),
		talk: conversation{arrived: make(chan struct{}, 1)},
		run: run{
			Task: taken.ID(), Claim: taken.Claim,
			dir: filepath.Join(r.dir, runsFolder, taken.Messages[0].SignedHead.String()[:32]),
		},
	}
	a.view = Agent{
		ID:   fmt.Sprintf("%s-%d", pad.ShortID(taken.Claim.PadID), taken.Claim.Number),
		Task: taken.ID(), PadID: taken.Claim.PadID,
		From: taken.Status.From, Role: a.role, State: Working, StartedAt: time.Now(),
	}
	// A task can come back while the agent of its last round is still being cleared away.
	turn, _ := r.turns.LoadOrStore(a.run.dir, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	a.ctx, a.stop = context.WithCancelCause(ctx)
	defer a.stop(errEnded)
	defer a.screen.end()
	defer a.run.dropIfBare(ctx)
	defer r.mailbox.Keep(context.WithoutCancel(ctx), taken.Claim)()
	err := a.openBudget()
	r.board.add(a)
	if err == nil {
		r.board.set(a, Working, "starting")
		err = a.perform(ctx)
	}
	var refusal unfit
	switch {
	case err == nil:
		return nil
	case errors.As(err, &refusal):
		a.sendText(ctx, pad.KindFailed, "The crew did not run this task: "+refusal.Error(), nil)
		return nil
	case errors.Is(err, errTaskGone):
		r.board.set(a, Dropped, fmt.Sprintf("%v; %s", err, a.run.whereKept()))
		return nil
	}
	_ = r.mailbox.Release(ctx, taken.Claim) // Failing that, its lease lapses.
	if ctx.Err() != nil {
		r.board.set(a, GivenBack, "the crew is stopping; the task waits, and will go on from its commits")
		return nil
	}
	r.board.set(a, GivenBack, err.Error())
	return err
}

func (a *agent) openBudget() (err error) {
	if err := os.MkdirAll(a.run.dir, 0o700); err != nil {
		return err
	}
	stated := a.taken.Task.Envelope.BudgetUSD
	if len(stated) > 0 &&
		(json.Unmarshal(stated, &a.view.BudgetUSD) != nil || a.view.BudgetUSD != nil && *a.view.BudgetUSD < 0) {
		return unfit{errors.New("its budget_usd is not a number of dollars")}
	}
	if a.view.BudgetUSD != nil {
		if err := a.models.CanPrice(); err != nil {
			return unfit{fmt.Errorf("it has a budget, which the crew cannot enforce: %w", err)}
		}
	}
	a.budget, err = model.OpenBudget(filepath.Join(a.run.dir, spendFile), a.view.BudgetUSD)
	return err
}

// perform goes from a claim to a result. ctx is the runner's.
func (a *agent) perform(ctx context.Context) (err error) {
	if a.assigned.Check != "" {
		if _, err := task.SplitCheck(a.assigned.Check); err != nil {
			return unfit{err}
		}
	}
	if _, err := a.recoverRun(ctx, a.run.dir); err != nil {
		return err
	}
	if a.role == desk.Dev {
		a.run.Volume = newVolumeName()
	}
	if a.role == desk.Tower {
		if a.tower, err = a.openTower(); err != nil {
			return err
		}
	}
	if err := a.run.save(); err != nil {
		return err
	}
	container, err := a.openBox(a.run.Volume, a.channel())
	if err != nil {
		return err
	}
	process, err := a.setUp(ctx, container)
	if err != nil {
		container.Close()
		a.tidy(ctx, a.run)
		return err
	}
	failure := a.runAgent(container, process)
	found, exportErr := a.export(ctx, a.run, container)
	if errors.Is(exportErr, engine.ErrNoEngine) {
		container.Close()
		return exportErr // The work is saved once the engine is back.
	}
	aside := a.setAside(a.run, found, exportErr)
	var tidied sync.WaitGroup
	defer tidied.Wait()
	tidied.Go(func() {
		container.Close()
		if aside == "" {
			a.tidy(ctx, a.run)
		}
	})
	if aside != "" {
		a.logf("%s: %s", a.taken.ID(), aside)
		aside = "The agent ended, but " + aside + "."
		if found.Empty {
			failure = cmp.Or(failure, errors.New("none of the agent's work is in its commits"))
		}
	}
	if exportErr != nil && ctx.Err() == nil && !errors.Is(failure, errTaskGone) {
		a.sendText(ctx, pad.KindFailed, aside, nil)
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if a.tower != nil {
		a.tower.close(ctx)
	}
	if errors.Is(failure, errTaskGone) {
		return failure
	}
	return a.sendResult(ctx, failure, aside)
}

// setUp gives the container the code and the task, while that container starts.
func (a *agent) setUp(ctx context.Context, container *box) (relay.Process, error) {
	source, err := a.takeCode(ctx)
	if err != nil {
		return relay.Process{}, err
	}
	process, files, err := a.brief(ctx, source)
	if err == nil {
		err = container.CheckOut(ctx, source)
	}
	if err == nil {
		err = container.PutFiles(ctx, files)
	}
	if err != nil && !errors.Is(err, relay.ErrGone) && ctx.Err() == nil {
		return process, unfit{err}
	} else if err != nil {
		return process, container.explain(err)
	}
	a.run.Base = source.Base
	return process, a.run.save()
}

// takeCode puts the task's commits in the run's repository, after any that an earlier attempt left there.
func (a *agent) takeCode(ctx context.Context) (source relay.Source, err error) {
	source = relay.Source{Repo: a.run.repo(), Branch: "work", Author: a.mailbox.Name()}
	// With no checkout of the host's, a folder that is none keeps the working directory from being searched.
	place := task.Place{Folder: source.Repo.Dir, Clone: cmp.Or(a.settings.Repo, a.run.dir), NoFiles: true}
	workspace, err := a.mailbox.CheckOut(ctx, a.taken, place)
	switch {
	case errors.Is(err, task.ErrBaseMissing), err != nil && task.Classify(err).IsFinding():
		return source, unfit{err}
	case err != nil:
		return source, err
	case workspace != nil:
		source.Base, source.Branch = workspace.Base, workspace.Branch
	case a.assigned.Base != "":
		return source, unfit{errors.New(a.taken.MissingBase(ctx, place))}
	default:
		if source.Base, err = a.run.emptyBase(ctx); err != nil {
			return source, err
		}
	}
	source.Tip, err = source.Repo.Line(ctx, "rev-parse", "HEAD")
	return source, err
}

// runAgent returns nil if the agent ended by itself and with success, and otherwise why it failed.
func (a *agent) runAgent(container *box, process relay.Process) error {
	allowed := a.settings.timeout()
	if a.role == desk.Tower {
		allowed *= towerTimeouts
	}
	defer time.AfterFunc(allowed, func() { a.stop(fmt.Errorf("the agent ran for more than %s", allowed)) }).Stop()
	// The request outlasts the agent's context, so that the container can say when the agent has stopped.
	request, abandon := context.WithCancel(context.WithoutCancel(a.ctx))
	defer abandon()
	var watchers sync.WaitGroup
	exitCode, err := container.Run(request, process, a.screen, func() {
		a.running.Store(container)
		a.board.set(a, Working, "the agent is running")
		watchers.Go(a.watchThread)
		watchers.Go(func() { a.stopWhenTold(request, container, abandon) })
	})
	a.running.Store(nil)
	abandon()
	select {
	case overspent := <-a.budget.Stopped():
		a.stop(overspent)
	default:
		a.stop(errEnded)
	}
	watchers.Wait()
	if err != nil {
		err = container.explain(cmp.Or(asGone(err), err))
	}
	switch cause := context.Cause(a.ctx); {
	case !errors.Is(cause, errEnded):
		return cause
	case err != nil:
		return err
	case exitCode != 0:
		return fmt.Errorf("the agent exited with code %d", exitCode)
	}
	return nil
}

// asGone takes a container that had to be abandoned for one that has gone, so that it is not asked again.
func asGone(err error) error {
	if errors.Is(err, context.Canceled) {
		return relay.ErrGone
	}
	return nil
}

func (a *agent) stopWhenTold(request context.Context, container *box, abandon func()) {
	select {
	case <-request.Done():
		return
	case overspent := <-a.budget.Stopped():
		a.stop(overspent)
	case <-a.ctx.Done():
	}
	defer time.AfterFunc(stopPatience, abandon).Stop()
	_ = container.Stop(request) // A container that does not obey is abandoned.
	<-request.Done()
}
