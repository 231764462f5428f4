// Package demo runs the tour behind "padlock demo": the real work loop between two
// members, with a host between them that turns dishonest.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

const (
	plannerName, workerName = "planner", "worker"

	page    = "doc/hello.md"
	request = "Mend the greeting."
	check   = "git grep -q Hello"
	honest  = "Keep the old session table."
	forged  = "Drop the old session table."
)

// Command returns "padlock demo".
func Command() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Watch a task go to a worker and back to a merge, with nothing running",
		Example: "  padlock demo",
		Args:    cli.Arguments(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), cmd.OutOrStdout()) },
	}
}

// run prints the tour. It needs git and a temporary folder, and fails if a tampered task is accepted.
func run(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp("", "padlock-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// The user's own git settings could ask for a passphrase to sign the tour's commits.
	if err := os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull); err != nil {
		return err
	}
	t := &tour{
		out: out, dir: dir, project: filepath.Join(dir, "project"), work: filepath.Join(dir, "work"),
		host: &host{members: map[string]pad.Member{}, pads: map[string][]pad.Block{}},
	}
	for _, step := range []func(context.Context) error{t.join, t.send, t.take, t.attest, t.review, t.tamper} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	_, err = fmt.Fprint(out, `The worker never saw the changed text. To try it yourself, in a git checkout:

   lockerd &
   padlock join planner && padlock join worker
   padlock send --as planner --to worker --code -m "Mend the README."
   padlock take --as worker --out ../work
`)
	return err
}

type tour struct {
	out                io.Writer
	steps              int
	dir, project, work string
	host               *host
	planner, worker    *task.Mailbox
	padID              string
}

func (t *tour) say(title string, details ...string) {
	t.steps++
	fmt.Fprintf(t.out, "%d. %s\n   %s\n\n", t.steps, title, strings.Join(details, "\n   "))
}

func (t *tour) settings(name string) task.Settings {
	return task.Settings{
		Client: client.Config{URL: "https://demo.invalid", Transport: t.host},
		Writer: handoff.WriterSettings{StateDir: filepath.Join(t.dir, name)},
	}
}

func (t *tour) join(ctx context.Context) (err error) {
	if t.planner, err = task.Join(ctx, t.settings(plannerName), plannerName, ""); err != nil {
		return err
	}
	if t.worker, err = task.Join(ctx, t.settings(workerName), workerName, ""); err != nil {
		return err
	}
	t.say("Two agents join a host, here a stand-in kept in memory. Each gets a key and an inbox.",
		"planner$ padlock join planner", "worker$  padlock join worker")
	return nil
}

func (t *tour) makeProject(ctx context.Context) error {
	file := filepath.Join(t.project, page)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o777),
		os.WriteFile(file, []byte("Helo\n"), 0o644)); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"init", "--initial-branch=main"}, {"config", "user.name", plannerName},
		{"config", "user.email", "planner@demo.invalid"}, {"add", "."}, {"commit", "--message=Start"},
	} {
		if _, err := (git.Repo{Dir: t.project}).Output(ctx, args...); err != nil {
			return fmt.Errorf("the tour needs git: %w", err)
		}
	}
	return nil
}

func (t *tour) deliver(ctx context.Context, spec task.Spec, text string) error {
	spec.From, spec.To, spec.TaskID = plannerName, workerName, "fix"
	delivered, _, err := t.planner.Deliver(ctx, spec, []handoff.Item{{Data: []byte(text)}})
	t.padID = delivered.Message.PadID
	return err
}

func (t *tour) send(ctx context.Context) error {
	if err := t.makeProject(ctx); err != nil {
		return err
	}
	spec := task.Spec{Brief: handoff.Brief{AllowedPaths: []string{"doc"}}, Dir: t.project, Code: true, Check: check}
	if err := t.deliver(ctx, spec, request); err != nil {
		return err
	}
	t.say("The planner sends a signed task, with its code, a scope and a check.",
		fmt.Sprintf("planner$ padlock send --to worker --task fix --code --allow-path doc --check '%s' -m '%s'",
			check, request))
	return nil
}

func (t *tour) take(ctx context.Context) error {
	taken, err := t.worker.Take(ctx, task.TakeOptions{})
	if err != nil {
		return err
	}
	defer taken.Task.Close()
	workspace, err := t.worker.CheckOut(ctx, taken, task.Place{Folder: t.work})
	if err != nil {
		return err
	}
	text, err := taken.Task.Items[0].Bytes(int64(len(request)))
	t.say("The worker claims it, checks every hash and the signature, and gets a checkout.",
		"worker$  padlock take --wait --out work",
		fmt.Sprintf("VERIFIED: %s says %q; the branch is %s", taken.Status.From, text, workspace.Branch))
	return err
}

func (t *tour) attest(ctx context.Context) error {
	if err := os.WriteFile(filepath.Join(t.work, page), []byte("Hello\n"), 0o644); err != nil {
		return err
	}
	if err := task.Commit(ctx, t.work, "Mend the greeting", nil); err != nil {
		return err
	}
	assigned, err := task.AssignmentIn(ctx, t.settings(workerName), t.work, "")
	if err != nil {
		return err
	}
	attested, err := task.Attest(ctx, handoff.Sender{}, assigned, task.AttestOptions{
		Run:    task.Run{Dir: t.work, Command: task.Command{Args: strings.Fields(check)}},
		Member: t.settings(workerName),
	})
	if err != nil {
		return err
	}
	a := attested.Attestation
	t.say("The worker commits. Padlock runs the check, and sends the commit back with what happened.",
		"worker$  padlock attest -- "+check,
		fmt.Sprintf("attested %s at commit %.12s (%s)", a.Status, a.CanonicalRef.CommitSHA, a.Verification))
	return nil
}

func (t *tour) review(ctx context.Context) error {
	thread, err := t.planner.Thread(ctx, t.padID)
	if err != nil {
		return err
	}
	report, err := t.planner.Review(ctx, thread, task.ReviewOptions{
		Dir: t.project, Rerun: &task.Command{}, Merge: true,
	})
	if err != nil || report.Merge == nil {
		return errors.Join(fmt.Errorf("the tour's result was not merged: %v", report.Checks), err)
	}
	t.say("The planner checks the scope, runs the check again, and merges. They share no git remote.",
		"planner$ padlock review fix --wait --rerun --merge",
		fmt.Sprintf("PASSED: %s; %s is now at %.12s", report.Changes[0], report.Merge.Branch, report.Merge.To))
	return nil
}

func (t *tour) tamper(ctx context.Context) error {
	for round, title := range []string{
		fmt.Sprintf("The host turns dishonest, and changes a task from %q to %q", honest, forged),
		"It tries again, and covers its tracks by recomputing every hash.",
	} {
		if err := t.deliver(ctx, task.Spec{}, honest); err != nil {
			return err
		}
		t.host.tamper(t.padID, honest, forged, round > 0)
		_, err := t.worker.Take(ctx, task.TakeOptions{})
		if err == nil || task.Classify(err).Kind != task.Unverified {
			return errors.Join(errors.New("the tampered task did not fail verification; please report this"), err)
		}
		fault := task.Classify(err)
		t.say(title, "worker$  padlock take", fmt.Sprintf("REFUSED (%s): %s", fault.Cause, fault.Detail))
	}
	return nil
}
