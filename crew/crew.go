// Package crew runs agents on verified tasks, each in a container that holds no secret.
//
// A runner takes tasks as one member. For each it starts a container with no network, gives it
// the code, and serves it one channel, which carries the model's traffic, the allowed egress, the
// task's tools and the gate. When the agent ends, its commits are exported, the task's check runs
// on them in a fresh container, and the runner signs the result. The host runs none of that code,
// and writes none of its files.
//
// Call [Init] once, and then [Run]. [Dial] reaches a runner from any process of the same user.
package crew

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/padlock-kit/padlock/crew/internal/action"
	"github.com/padlock-kit/padlock/crew/internal/egress"
	"github.com/padlock-kit/padlock/crew/internal/engine"
	"github.com/padlock-kit/padlock/crew/internal/model"
	"github.com/padlock-kit/padlock/crew/internal/relay"
	"github.com/padlock-kit/padlock/internal/desk"
	"github.com/padlock-kit/padlock/internal/pause"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

const (
	// lease is short, so that the tasks of a runner that has died soon go to another.
	lease = 2 * time.Minute
	// maxTowers bounds the lead agents. They take no worker's place, since they wait for workers.
	maxTowers = 8
	// maxFaults is how many containers in a row may fail to start before the runner gives up.
	maxFaults = 3
)

// Options describe one run of a crew.
type Options struct {
	Member task.Settings
	// Workers is how many agents may work at once. It is at least 1.
	Workers int
	// Log takes a line for each event. A line may hold another party's text.
	Log func(line string)
	// Ready, if set, is called once [Dial] reaches the runner.
	Ready func()
}

type runner struct {
	Options
	settings Settings
	dir      string
	mailbox  *task.Mailbox
	engine   engine.Engine
	models   *model.Proxy
	egress   *egress.List
	host     *action.Host
	board    *board
	// repo is held while the host's checkout is read for a task, or changed.
	repo sync.Mutex
	// turns holds a lock for each task's folder, by its path.
	turns  sync.Map
	faults faultCount
}

// Run takes and runs tasks until ctx ends. It then saves each agent's commits, gives their
// tasks back, and returns once every container has gone.
func Run(ctx context.Context, options Options) error {
	r, err := openRunner(options)
	if err != nil {
		return err
	}
	lock := flock.New(filepath.Join(r.dir, "runner.lock"))
	if locked, err := lock.TryLock(); err != nil || !locked {
		return cmp.Or(err, errors.New("this crew is running already; for more agents at once, raise its workers"))
	}
	defer lock.Close()
	if err := r.prepareEngine(ctx); err != nil {
		return err
	}
	stopControl, err := r.serveControl()
	if err != nil {
		return err
	}
	defer stopControl()
	if r.Ready != nil {
		r.Ready()
	}
	if err := r.recoverRuns(ctx); err != nil {
		return err
	}
	r.logf("working as %s, with room for %d at once", r.mailbox.Name(), r.Workers)
	return r.takeTasks(ctx)
}

func openRunner(options Options) (r *runner, err error) {
	r = &runner{Options: options}
	if options.Workers < 1 || options.Workers+maxTowers > pad.MaxWaiters/2 {
		return nil, fmt.Errorf("a crew has from 1 to %d workers", pad.MaxWaiters/2-maxTowers)
	}
	if r.dir, err = Folder(options.Member.Writer.StateDir); err != nil {
		return nil, err
	}
	if r.settings, err = LoadSettings(r.dir); err != nil {
		return nil, err
	}
	r.Member.Reader.As, r.Member.LongLived = r.settings.Name, true
	if r.mailbox, err = task.OpenMailbox(r.Member); err != nil {
		return nil, err
	}
	r.egress, r.host, r.board = egress.Open(r.dir), action.Open(r.dir), newBoard(r.mailbox.Name(), r.logf)
	r.models, err = model.New(r.settings.Model, presetOf(r.settings.Agent).provider, os.Getenv)
	return r, err
}

func (r *runner) logf(format string, args ...any) {
	if r.Log != nil {
		r.Log(fmt.Sprintf(format, args...))
	}
}

func (r *runner) prepareEngine(ctx context.Context) (err error) {
	if err := engine.Check(ctx); err != nil {
		return err
	}
	program := r.settings.Relay
	if program == "" {
		if program, err = os.Executable(); err != nil {
			return err
		}
	}
	machine, _ := os.Hostname() // It tells apart two machines that share an engine.
	r.engine = engine.Engine{
		Crew:   fmt.Sprintf("%.6x", pad.DigestOf(machine+"\n"+r.dir)),
		Limits: engine.Limits{MemoryBytes: r.settings.MemoryBytes, Processes: r.settings.Processes},
	}
	if r.engine.Image, err = engine.PrepareImage(ctx, r.settings.Image, program); err != nil {
		return err
	}
	sweep, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return r.engine.Sweep(sweep)
}

func (r *runner) takeTasks(parent context.Context) error {
	ctx, stop := context.WithCancelCause(parent)
	var agents sync.WaitGroup
	defer agents.Wait()
	defer stop(nil)
	context.AfterFunc(ctx, r.board.markStopping)
	workers, towers := make(chan struct{}, r.Workers), make(chan struct{}, maxTowers)
	for ctx.Err() == nil {
		select {
		case workers <- struct{}{}:
		case <-ctx.Done():
			continue
		}
		taken, err := r.mailbox.Take(ctx, task.TakeOptions{
			Wait: task.Forever, Lease: lease, From: append([]string{r.mailbox.Name()}, r.settings.From...),
		})
		if err != nil {
			<-workers
			r.afterFailedTake(ctx, err, stop)
			continue
		}
		place := workers
		if r.roleOf(taken) == desk.Tower {
			select {
			case towers <- struct{}{}:
				<-workers
				place = towers
			default:
			}
		}
		agents.Go(func() {
			defer func() { <-place }()
			defer taken.Task.Close()
			if err := r.faults.note(r.work(ctx, taken)); err != nil {
				stop(err)
			}
		})
	}
	if parent.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}

// afterFailedTake stops the runner if the daemon will never serve it, and otherwise lets it go on.
func (r *runner) afterFailedTake(ctx context.Context, err error, stop context.CancelCauseFunc) {
	fault := task.Classify(err)
	switch {
	case ctx.Err() != nil:
	case fault.Cause == string(pad.BadMemberToken):
		stop(err)
	case fault.IsFinding():
		r.logf("%v", err)
	default:
		r.logf("%v; trying again", err)
		pause.For(ctx, 2*time.Second)
	}
}

// faultCount counts the runner's own failures in a row.
type faultCount struct {
	mu    sync.Mutex
	count int
}

// note returns an error once there have been too many.
func (f *faultCount) note(err error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		f.count = 0
		return nil
	}
	f.count++
	if f.count < maxFaults {
		return nil
	}
	return fmt.Errorf("the crew has stopped after %d failures in a row, and its tasks wait: %w", f.count, err)
}

// Relay is the first process of each container. It refuses to run anywhere else.
func Relay() error { return relay.Serve() }
