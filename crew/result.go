package crew

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/crew/internal/relay"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/code"
	"github.com/padlock-kit/padlock/internal/desk"
	"github.com/padlock-kit/padlock/internal/pause"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/scope"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// sendPatience is how long a result is offered to a daemon that does not answer.
const sendPatience = 10 * time.Minute

// sendResult ends the task. failure says why the agent did not finish, or is nil. aside names any work that
// the result leaves behind.
func (a *agent) sendResult(ctx context.Context, failure error, aside string) error {
	verdict := a.talk.verdict()
	note := cmp.Or(verdict.Note, a.screen.lastWords())
	if aside != "" {
		note = strings.TrimSpace(aside + "\n\n" + note)
	}
	switch {
	case failure != nil:
		note = strings.TrimSpace("Unfinished: " + failure.Error() + ".\n\n" + note)
	case verdict.Failed:
		failure = errors.New("the agent reported a failure")
	}
	if a.role == desk.Dev && a.assigned.Base != "" {
		return a.attest(ctx, note, failure)
	}
	var files []handoff.Item
	if a.role == desk.Dev {
		var err error
		if files, err = a.writtenFiles(ctx); err == nil && failure == nil && a.assigned.Check != "" {
			note, failure = a.checkFiles(ctx, note)
		} else if err != nil {
			failure, note = err, fmt.Sprintf("The agent's files cannot be sent: %v.\n\n%s", err, note)
		}
	}
	kind := pad.KindDone
	if failure != nil {
		kind = pad.KindFailed
	}
	a.sendText(ctx, kind, cmp.Or(note, "The agent ended without a word."), files)
	return nil
}

// checkFiles runs the check of a task that has no code, whose result is therefore no attestation.
func (a *agent) checkFiles(ctx context.Context, note string) (string, error) {
	words, _ := task.SplitCheck(a.assigned.Check) // It was tried before the agent started.
	commit, err := a.run.repo().Line(ctx, "rev-parse", "HEAD")
	var exitCode int
	if err == nil {
		exitCode, err = a.runCheck(ctx, a.run.repo().Dir, commit, words, io.Discard)
	}
	if err == nil && exitCode != 0 {
		err = fmt.Errorf("it gave exit %d", exitCode)
	}
	if err != nil {
		note = fmt.Sprintf("The check failed: %v.\n\n%s", err, note)
	}
	return note, err
}

// writtenFiles returns what the agent of a task with no code left in its folder.
func (a *agent) writtenFiles(ctx context.Context) ([]handoff.Item, error) {
	const mostFiles, mostBytes = 1000, 32 << 20
	contents, err := code.List(ctx, a.run.repo(), "HEAD")
	if err != nil {
		return nil, err
	} else if len(contents.Files) > mostFiles || contents.Bytes > mostBytes {
		return nil, fmt.Errorf("a task with no code returns at most %d files and %s", mostFiles, phrase.Size(mostBytes))
	}
	read, err := contents.Read(ctx, a.run.repo())
	files := make([]handoff.Item, len(read))
	for i, content := range read {
		files[i] = handoff.Item{Path: contents.Files[i], Data: content}
	}
	return files, err
}

// sendText ends the task with a plain reply.
func (a *agent) sendText(ctx context.Context, kind pad.MessageKind, text string, files []handoff.Item) {
	reply := task.Reply{
		Kind: kind, Items: append([]handoff.Item{{Data: []byte(text)}}, files...), Claim: a.taken.Claim.Number,
	}
	err := persist(ctx, func() error {
		_, err := a.mailbox.Reply(ctx, a.taken.Thread, reply)
		return err
	})
	if task.Classify(err).Kind == task.OtherFault && err != nil && len(files) > 0 {
		a.sendText(ctx, pad.KindFailed, fmt.Sprintf("The agent's files cannot be sent: %v.\n\n%s", err, text), nil)
		return
	}
	a.conclude(kind == pad.KindDone, text, err, kind == pad.KindDone || len(files) > 0)
}

// attest runs the task's check on the exported commit, and signs what happened.
func (a *agent) attest(ctx context.Context, note string, failure error) error {
	a.board.set(a, Working, "running the check")
	repo := a.run.repo()
	options := task.AttestOptions{Member: a.Member, Note: note, Unfinished: failure != nil}
	options.Dir, options.Runtime = repo.Dir, "a container of the image "+a.settings.Image
	// It was tried before the agent started.
	options.Command.Args, _ = task.SplitCheck(cmp.Or(a.assigned.Check, "sh -c true"))
	options.Command.Apart = a.runCheck
	if outside := a.outsideScope(ctx); len(outside) > 0 {
		failure = fmt.Errorf("the agent changed files outside the task's scope: %s", phrase.List(outside))
		options.Note, options.Unfinished = "Refused: "+failure.Error()+".\n\n"+note, true
	}
	var attested task.Attested
	sender := handoff.Sender{Client: a.mailbox.Client(), State: handoff.OpenState(a.Member.Writer.StateDir)}
	saved := false
	err := persist(ctx, func() (err error) {
		if saved {
			attested, err = task.Resend(ctx, sender, &a.assigned.Head, options)
		} else {
			attested, err = task.Attest(ctx, sender, a.assigned, options)
		}
		saved = saved || errors.As(err, new(*task.UnsentError))
		return err
	})
	switch fault := task.Classify(err); {
	case err == nil || fault.IsFinding():
	case ctx.Err() != nil || fault.MayPass() || errors.Is(err, relay.ErrGone):
		return err
	default:
		a.sendText(ctx, pad.KindFailed,
			fmt.Sprintf("The agent's commits cannot be sent: %v. The crew keeps them.", err), nil)
		return nil
	}
	summary := fmt.Sprintf("%s gave %s at %.12s", attested.Attestation.Verification.TestCommand,
		attested.Attestation.Verification, attested.Attestation.CanonicalRef.CommitSHA)
	if failure != nil {
		summary = failure.Error()
	}
	a.conclude(attested.Attestation.Status == task.Completed, summary, err, true)
	return nil
}

// outsideScope lists the changes that a review would refuse. Whatever stops it is left for the review to find.
func (a *agent) outsideScope(ctx context.Context) []string {
	allowed, err := scope.New(a.taken.Task.Envelope.AllowedPaths)
	if err != nil || !allowed.Restricted() {
		return nil
	}
	changed, _ := a.run.repo().List(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames",
		a.run.Base, "HEAD", "--")
	return slices.DeleteFunc(changed, func(name string) bool { return mayChange(allowed, name) })
}

// mayChange also admits the state of file locks, which a review judges apart from the scope.
func mayChange(allowed scope.Scope, name string) bool {
	return allowed.Allows(name) || task.IsLockState(name)
}

// conclude shows how the task ended. carried says that the result held all the work that there was.
func (a *agent) conclude(succeeded bool, summary string, sendErr error, carried bool) {
	switch {
	case sendErr != nil:
		a.board.set(a, Failed, fmt.Sprintf("%v; %s", sendErr, a.run.whereKept()))
		return
	case succeeded:
		a.board.set(a, Done, summary)
	default:
		a.board.set(a, Failed, summary)
	}
	if carried || a.role != desk.Dev {
		_ = os.RemoveAll(a.run.repo().Dir) // A leftover only takes room.
	}
}

// persist tries again while the daemon does not answer.
func persist(ctx context.Context, send func() error) error {
	for start := time.Now(); ; pause.For(ctx, 2*time.Second) {
		if err := send(); err == nil || !task.Classify(err).MayPass() || ctx.Err() != nil ||
			time.Since(start) > sendPatience {
			return err
		}
	}
}
