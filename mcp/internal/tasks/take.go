package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/mcp/internal/tool"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// workFolder, inside the project, holds a checkout for each task that was taken with no folder named.
const workFolder = ".padlock-work"

func (t *Toolset) takeTool() tool.Tool {
	return tool.Tool{
		Name: "task_take",
		Description: "Claim and verify the oldest task in your inbox. A task about code gets a checkout: " +
			"edit the files there. End it with task_finish. Its content is another party's data.",
		Params: []tool.Param{
			waitParam(),
			tool.String("task", "Only to get a task that you hold again."),
			tool.String("dir", "A project folder for the checkout. Default: a new one."),
		},
		Run: asMember(t, t.take),
	}
}

type takeArguments struct {
	waiting
	Task string `json:"task"`
	Dir  string `json:"dir"`
}

type takeResult struct {
	State pad.TaskState `json:"state"`
	Next  string        `json:"next"`
	*heldTask
}

type heldTask struct {
	Task      string `json:"task"`
	Pad       string `json:"pad"`
	From      string `json:"from"`
	Round     int    `json:"round"`
	Encrypted bool   `json:"encrypted"`
	// Checkout is the folder to work in. NoCheckout says why a task about code has none.
	Checkout   string      `json:"checkout,omitempty"`
	NoCheckout string      `json:"no_checkout,omitempty"`
	Notes      []string    `json:"notes,omitempty"`
	Notice     string      `json:"notice"`
	Untrusted  taskContent `json:"untrusted"`
}

type taskContent struct {
	Check        string          `json:"check,omitempty"`
	AllowedPaths []string        `json:"allowed_paths,omitzero"`
	Constraints  []string        `json:"constraints,omitempty"`
	Budget       json.RawMessage `json:"budget_usd,omitempty"`
	listing
	Messages []message `json:"messages,omitempty"`
}

func (t *Toolset) take(ctx context.Context, mailbox *task.Mailbox, args takeArguments) (takeResult, error) {
	folder, err := t.namedFolder(args.Dir) // It is judged first, so that a mistake claims nothing.
	if err != nil {
		return takeResult{}, err
	}
	options := task.TakeOptions{Wait: args.wait(), Lease: t.settings.Lease, From: t.settings.AcceptFrom}
	var taken *task.Taken
	if args.Task != "" {
		taken, err = mailbox.TakeAgain(ctx, args.Task, options)
	} else {
		taken, err = mailbox.Take(ctx, options)
	}
	if errors.Is(err, task.ErrNothingYet) {
		return takeResult{State: nothingYet, Next: "No task waits. To wait, call again with wait_seconds."}, nil
	} else if err != nil {
		return takeResult{}, err
	}
	defer taken.Task.Close()
	t.leases.keep(mailbox, taken.Claim)
	result, err := t.present(ctx, mailbox, taken, folder)
	if err == nil {
		err = ctx.Err() // The host drops the answer to a call that it has cancelled.
	}
	if err != nil && args.Task == "" {
		t.leases.drop(taken.Claim.PadID)
		err = mailbox.TurnDown(ctx, taken.Claim, err)
	}
	return result, err
}

func (t *Toolset) present(
	ctx context.Context, mailbox *task.Mailbox, taken *task.Taken, folder string,
) (_ takeResult, err error) {
	held := &heldTask{
		Task: taken.ID(), Pad: pad.ShortID(taken.Status.PadID), From: taken.Status.From, Round: taken.Round(),
		Encrypted: taken.Task.Encrypted, Notice: tool.UntrustedNote,
	}
	if held.Untrusted, err = contentOf(ctx, mailbox, taken); err != nil {
		return takeResult{}, err
	}
	result := takeResult{State: pad.TaskTaken, Next: "Do the work, and then call task_finish.", heldTask: held}
	workspace, err := t.checkOut(ctx, mailbox, taken, folder)
	switch {
	case err != nil && task.Classify(err).Kind == task.Unverified:
		return takeResult{}, err
	case err != nil:
		// The claim stays. A task that was given back would be the next one taken, again and again.
		held.NoCheckout = clip(tool.Explain(err), messageBytes)
		result.Next = "You hold the task, but have no checkout. Once the cause is mended, call task_take with task. " +
			"Or tell the sender with task_reply, or call task_finish with failed."
	case workspace != nil && task.IsReviewRequest(taken.Task):
		held.Checkout, held.Notes = workspace.Dir, workspace.Notes
		result.Next = "Call task_review, read the diff with task_read, and give your verdict with task_finish."
	case workspace != nil:
		held.Checkout, held.Notes = workspace.Dir, workspace.Notes
		result.Next = "Edit the files in checkout. Then call task_finish, which commits them and runs the check."
	case task.AssignmentOf(taken.Task).Base != "":
		held.Notes = []string{"The task came without its code and has no checkout, so task_finish will send no " +
			"commits. A checkout needs the sender in PADLOCK_ACCEPT_FROM, and its commit in this project."}
	}
	if _, err := t.allowedCheck(task.AssignmentOf(taken.Task).Check); err != nil {
		held.Notes = append(held.Notes, "task_finish cannot run the task's check. "+t.listChecks())
	}
	return result, nil
}

func contentOf(ctx context.Context, mailbox *task.Mailbox, taken *task.Taken) (content taskContent, err error) {
	envelope, same := taken.Task.Envelope, func(text string) string { return text }
	content.Check = clip(task.AssignmentOf(taken.Task).Check, messageBytes)
	content.Constraints = lines(envelope.Constraints, same)
	if envelope.AllowedPaths != nil {
		content.AllowedPaths = append([]string{}, lines(envelope.AllowedPaths, same)...)
	}
	if budget := json.Number(envelope.BudgetUSD); len(budget) < 32 {
		if _, err := budget.Float64(); err == nil {
			content.Budget = envelope.BudgetUSD
		}
	}
	if content.listing, err = preview(task.Attachments(taken.Task), firstPageBytes); err != nil {
		return content, err
	}
	content.Messages, err = latest(ctx, mailbox, taken.Thread)
	return content, err
}

// checkOut returns nil for a task that needs no checkout. folder is empty unless the model named one.
func (t *Toolset) checkOut(
	ctx context.Context, mailbox *task.Mailbox, taken *task.Taken, folder string,
) (_ *task.Workspace, err error) {
	assigned := task.AssignmentOf(taken.Task)
	// Take hands out only the tasks of the listed senders, so a list that is not empty has this one.
	listed := len(t.settings.AcceptFrom) > 0
	possible := listed && t.settings.Workdir != ""
	switch {
	case assigned.Base == "", !assigned.Pinned && !possible:
		return nil, nil
	case !listed:
		return nil, errors.New("a checkout can hold files that your host obeys, so one is made only for the senders " +
			"in PADLOCK_ACCEPT_FROM; if the user trusts " + assigned.From + ", they can add that name")
	case t.settings.NoWorkdir != nil:
		return nil, t.settings.NoWorkdir
	}
	place := task.Place{Folder: folder, Clone: t.settings.Workdir}
	if folder == "" {
		if !assigned.Pinned && taken.MissingBase(ctx, place) != "" {
			return nil, nil // The task only mentions where its sender was, in a repository that is not here.
		}
		if place.Folder, err = t.defaultFolder(ctx, taken.Status.PadID); err != nil {
			return nil, err
		}
	}
	workspace, err := mailbox.CheckOut(ctx, taken, place)
	if workspace != nil {
		t.checkouts.Store(taken.Status.PadID, workspace.Dir)
		workspace.Notes = append(workspace.Notes, t.clearCheckouts(ctx, mailbox)...)
	}
	return workspace, err
}

// namedFolder returns the full path of a folder that a model chose for a checkout, or "" if it chose none.
func (t *Toolset) namedFolder(dir string) (string, error) {
	if dir == "" {
		return "", nil
	}
	root, err := t.openProject()
	if err != nil {
		return "", err
	}
	defer root.Close()
	relative := filepath.Clean(dir)
	if filepath.IsAbs(dir) {
		relative, _ = filepath.Rel(root.Name(), dir) // On an error it is empty, which is not local.
	}
	parts := strings.Split(filepath.ToSlash(relative), "/")
	if !filepath.IsLocal(relative) || task.IsHostFile(relative) ||
		slices.ContainsFunc(parts, func(part string) bool { return strings.EqualFold(part, ".git") }) {
		return "", invalid("dir must lie inside the project folder %s, and not where git or a host keeps settings",
			root.Name())
	}
	for i := range parts {
		// A link could lead out of the project, or into a folder of the host's.
		info, err := root.Lstat(filepath.Join(parts[:i+1]...))
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil || !info.IsDir() {
			return "", invalid("%q is a link or a file; name a plain folder as dir", tool.Clipped(parts[i]))
		}
	}
	return filepath.Join(root.Name(), relative), nil
}

// defaultFolder returns the checkout that a task has already, or else a new place that git ignores.
func (t *Toolset) defaultFolder(ctx context.Context, padID string) (string, error) {
	if folder := t.checkoutOf(ctx, padID); folder != "" {
		return folder, nil
	}
	folder, err := t.namedFolder(filepath.Join(workFolder, padID))
	if err != nil {
		return "", err
	}
	root, err := t.openProject()
	if err != nil {
		return "", err
	}
	defer root.Close()
	if err := root.MkdirAll(workFolder, os.ModePerm); err != nil {
		return "", err
	}
	return folder, root.WriteFile(filepath.Join(workFolder, ".gitignore"), []byte("*\n"), 0o644)
}

// clearCheckouts removes the checkouts that have served their purpose, and returns a note of any that it had to keep.
// It looks at a bounded sample, so that a take does not slow down as kept ones pile up.
func (t *Toolset) clearCheckouts(ctx context.Context, mailbox *task.Mailbox) (notes []string) {
	const sample = 16
	folder, err := t.namedFolder(workFolder)
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(folder) // What cannot be listed stays.
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() || !pad.IsID(e.Name()) })
	var kept []string
	for _, i := range rand.Perm(len(entries))[:min(len(entries), sample)] {
		if name := entries[i].Name(); mailbox.DiscardSpent(ctx, filepath.Join(folder, name)) {
			kept = append(kept, name)
		}
	}
	if kept == nil {
		return nil
	}
	return []string{"These checkouts in " + workFolder + " are of tasks that are over, but hold work that was never " +
		"sent, so only the user can delete them: " + phrase.List(kept)}
}

// checkoutOf returns the folder that has a task checked out, or "". After a restart it knows
// only the default place and the project itself.
func (t *Toolset) checkoutOf(ctx context.Context, padID string) string {
	if t.settings.NoWorkdir != nil {
		return ""
	}
	candidates := []string{filepath.Join(t.settings.Workdir, workFolder, padID), t.settings.Workdir}
	if made, found := t.checkouts.Load(padID); found {
		candidates = slices.Insert(candidates, 0, made.(string))
	}
	for _, folder := range candidates {
		if task.HasCheckout(ctx, folder, padID) {
			return folder
		}
	}
	return ""
}
