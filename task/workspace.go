package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/code"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// ErrBaseMissing means that a task came without its code, and that the worker's own clone lacks the base.
var ErrBaseMissing = errors.New("the task's base is missing")

// Place says where a task's checkout goes.
type Place struct {
	// Folder is new, or empty, or the top of a checkout: an earlier task's, or the worker's own clone.
	Folder string
	// Clone is a folder of the worker's own clone, which supplies the base if the task brings
	// none and Folder is new. "" is the working directory.
	Clone string
	// NoFiles writes commits and no file, for a caller that passes the code on and must never run it.
	// Folder is then a repository of its own, with no scope.
	NoFiles bool
}

// Workspace is a checkout that has been made ready for a task.
type Workspace struct {
	Dir    string `json:"dir"`
	Branch string `json:"branch"`
	Base   string `json:"base"`
	// Head differs from Base if the checkout goes on from an earlier result.
	Head string `json:"head"`
	// TaskDir holds the task's own texts and files, where git status does not see them.
	TaskDir string `json:"task_dir"`
	// Check is the command that the sender wants to pass. It is the sender's text.
	Check string `json:"check,omitempty"`
	// HostFiles are the first few of the files that an agent host would obey: see [IsHostFile].
	HostFiles []string `json:"host_files,omitempty"`
	Notes     []string `json:"notes,omitempty"`
}

const maxHostFilesListed = 20

// job is what a checkout is made from.
type job struct {
	Assignment
	task *handoff.Received
	// pack holds the base, if the task brings it.
	pack *handoff.Item
	// earlier, unless it is nil, is a result whose commits the checkout starts from.
	earlier *handoff.Received
}

func jobOf(task *handoff.Received) job {
	j := job{Assignment: AssignmentOf(task), task: task}
	if pack, found := attest.Find(task, attest.BaseFile); found && j.Code {
		j.pack = &pack
	}
	return j
}

// Attachments returns a task's own texts and files, without those that only carry code.
func Attachments(task *handoff.Received) []handoff.Item {
	return slices.DeleteFunc(slices.Clone(task.Items), func(item handoff.Item) bool {
		return slices.Contains([]string{attest.BaseFile, forwardedTaskFile, forwardedResultFile}, item.Path)
	})
}

// CheckOut makes the checkout of a task that came by link with its code. For any other task it returns nil.
func CheckOut(ctx context.Context, task *handoff.Received, folder string) (*Workspace, error) {
	j := jobOf(task)
	if j.pack == nil {
		return nil, nil
	}
	return j.checkOut(ctx, Place{Folder: folder})
}

// CheckOut makes or updates the checkout of a task that was taken. If the thread has a result, the
// checkout starts from its commits. It returns nil for a task that is about no commit that is at hand.
func (m *Mailbox) CheckOut(ctx context.Context, taken *Taken, place Place) (*Workspace, error) {
	j := jobOf(taken.Task)
	j.Assignment = m.Assignment(taken)
	if j.Base == "" || !j.Pinned && !taken.baseAtHand(ctx, place) {
		return nil, nil
	}
	switch forwarded, err := m.openForwarded(ctx, taken.Task); {
	case err != nil:
		return nil, err
	case forwarded != nil:
		defer forwarded.Close()
		j.earlier = forwarded.result
		if j.pack == nil {
			j.pack = jobOf(forwarded.task).pack
		}
		return j.checkOut(ctx, place)
	}
	for _, message := range slices.Backward(taken.Messages) {
		if !message.Kind.IsResult() {
			continue
		}
		result, err := m.Open(ctx, message, nil)
		if err != nil {
			return nil, err
		}
		if _, found := attest.Find(result, attest.CommitsFile); found {
			j.earlier = result
			break
		}
		result.Close()
	}
	defer j.earlier.Close()
	return j.checkOut(ctx, place)
}

// baseAtHand reports whether the place has the task's base already.
func (t *Taken) baseAtHand(ctx context.Context, place Place) bool {
	dir := place.Clone
	if place.Folder != "" && isCheckout(place.Folder) {
		dir = place.Folder
	}
	present, _ := checkout.Checkout{Root: dir}.HasCommit(ctx, AssignmentOf(t.Task).Base) // An error means no.
	return present
}

// MissingBase describes the base of a task that brings no code, if the place lacks it. Otherwise it returns "".
func (t *Taken) MissingBase(ctx context.Context, place Place) string {
	task := AssignmentOf(t.Task)
	if task.Base == "" || task.Code || t.baseAtHand(ctx, place) {
		return ""
	}
	return fmt.Sprintf("the task was sent from the commit %s, which is not here; work in a clone that has it "+
		"('git fetch' may bring it), or ask %s to send the code", task.Base, task.From)
}

func isCheckout(folder string) bool {
	_, err := os.Lstat(filepath.Join(folder, ".git"))
	return err == nil
}

// site is a checkout while it is being made ready.
type site struct {
	job
	repo   checkout.Checkout
	gitDir string
	// fresh says that this call made the checkout, and undo then removes it.
	fresh   bool
	noFiles bool
	undo    func()
	notes   []string
}

func (j job) checkOut(ctx context.Context, place Place) (workspace *Workspace, err error) {
	s := &site{job: j, undo: func() {}, noFiles: place.NoFiles}
	if own := (checkout.Checkout{Root: place.Clone}); s.noFiles && s.pack == nil {
		if present, err := own.HasCommit(ctx, s.Base); err != nil || !present {
			return nil, errors.Join(err, s.baseMissing())
		}
		var made spools
		defer made.Close()
		pack, err := made.item(attest.BaseFile, func(out io.Writer) error {
			return code.WriteBase(ctx, own.Git(), s.Base, out)
		})
		if err != nil {
			return nil, err
		}
		s.pack = &pack
	}
	if s.repo.Root, err = filepath.Abs(place.Folder); err != nil {
		return nil, err
	}
	if !isCheckout(s.repo.Root) {
		err = s.create(ctx, place.Clone)
	}
	if err == nil {
		workspace, err = s.prepare(ctx)
	}
	if err != nil {
		s.undo()
	}
	return workspace, asFinding(err)
}

// CauseBadCode is that of a [handoff.RefusalError] for a pack or a bundle that was refused.
const CauseBadCode handoff.Cause = "bad_code"

func asFinding(err error) error {
	if errors.Is(err, code.ErrBadCode) {
		return refuse(CauseBadCode, "%v", err)
	}
	return err
}

// create makes an empty repository for a task that brings its base, or else a worktree of the worker's clone.
func (s *site) create(ctx context.Context, clone string) error {
	root := s.repo.Root
	entries, err := os.ReadDir(root)
	existed := err == nil
	if len(entries) > 0 || !existed && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is neither empty nor a git checkout; name a new folder for the task's checkout", root)
	}
	own := checkout.Checkout{Root: clone}
	if s.pack == nil {
		if present, err := own.HasCommit(ctx, s.Base); err != nil || !present {
			return errors.Join(err, s.baseMissing())
		}
	}
	s.fresh, s.undo = true, func() {
		// What cannot be removed is reported when the folder is next used.
		made, _ := os.ReadDir(root)
		for _, entry := range made {
			_ = os.RemoveAll(filepath.Join(root, entry.Name()))
		}
		if !existed {
			_ = os.Remove(root)
		}
		if s.pack == nil {
			_, _ = own.Git().Output(context.WithoutCancel(ctx), "worktree", "prune")
		}
	}
	if s.pack == nil {
		_, err = own.Git().Output(ctx, "worktree", "add", "--quiet", "--no-checkout", "--detach", root, s.Base)
		return err
	}
	if err := code.Init(ctx, root, s.Base); err != nil {
		return err
	}
	return markAsOurs(filepath.Join(root, ".git"))
}

func (s *site) baseMissing() error {
	if s.pack != nil {
		return fmt.Errorf("%w: your clone in %s lacks the commit %s; fetch it, or name a new folder, "+
			"which then gets the code that came with the task", ErrBaseMissing, s.repo.Root, s.Base)
	}
	return fmt.Errorf("%w: it came without its code, and no clone here has the commit %s; take it in a clone "+
		"that has it ('git fetch' may bring it), or ask %s to send the code", ErrBaseMissing, s.Base, s.From)
}

func (s *site) prepare(ctx context.Context) (_ *Workspace, err error) {
	if s.gitDir, err = s.repo.Git().Line(ctx, "rev-parse", "--absolute-git-dir"); err != nil {
		return nil, err
	}
	// The worker's own clone keeps its filters. Someone else's code gets to choose none.
	if isOurs(s.gitDir) {
		if s.repo, err = s.repo.WithoutFilters(ctx); err != nil {
			return nil, err
		}
	}
	contents, err := s.importBase(ctx)
	if err != nil {
		return nil, err
	}
	start, err := s.importEarlier(ctx)
	if err != nil {
		return nil, err
	}
	if start != s.Base {
		if contents, err = code.List(ctx, s.repo.Git(), start); err != nil {
			return nil, err
		}
	}
	record, err := s.switchTo(ctx, start)
	if err == nil {
		err = record.save(ctx, s.gitDir, s.task)
	}
	if err != nil {
		return nil, err
	}
	workspace := &Workspace{
		Dir: s.repo.Root, Branch: record.Branch, Base: s.Base, Head: start, Check: s.Check,
		TaskDir: filepath.Join(s.gitDir, recordFolder, attachmentsFolder), Notes: s.notes,
	}
	if !isOurs(s.gitDir) && s.pack == nil {
		return workspace, nil
	}
	gaps, err := contents.Gaps(ctx, s.repo.Git(), start)
	workspace.Notes = append(workspace.Notes, gaps...)
	obeyed := slices.DeleteFunc(contents.Files, func(name string) bool { return !IsHostFile(name) })
	if len(obeyed) > 0 {
		workspace.HostFiles = obeyed[:min(len(obeyed), maxHostFilesListed)]
		workspace.Notes = append(workspace.Notes, fmt.Sprintf("this checkout is code from %s, and holds files that an "+
			"agent host, an editor or a git hook would obey or run: %s", s.From, phrase.List(obeyed)))
	}
	return workspace, err
}

func (s *site) importBase(ctx context.Context) (code.Contents, error) {
	if !s.fresh || s.pack == nil {
		if present, err := s.repo.HasCommit(ctx, s.Base); err != nil {
			return code.Contents{}, err
		} else if present {
			return code.List(ctx, s.repo.Git(), s.Base)
		}
	}
	// A base with no history would make the worker's own clone shallow.
	if s.pack == nil || !isOurs(s.gitDir) {
		return code.Contents{}, s.baseMissing()
	}
	return code.Import(ctx, s.repo.Git(), s.pack.Open(), s.Base, "")
}

// importEarlier returns the commit at which the work goes on.
func (s *site) importEarlier(ctx context.Context) (string, error) {
	if s.earlier == nil || len(s.earlier.Items) == 0 {
		return s.Base, nil
	}
	bundle, found := attest.Find(s.earlier, attest.CommitsFile)
	attestation, err := attest.Read(s.earlier.Items[0])
	if !found || err != nil {
		return s.Base, nil //nolint:nilerr // A result that names no commit leaves the base to start from.
	}
	tip := attestation.CanonicalRef.CommitSHA
	if present, err := s.repo.HasCommit(ctx, tip); err != nil || present {
		return tip, err
	}
	err = code.ImportBundle(ctx, s.repo.Git(), bundle.Open(), tip, s.Base)
	if errors.Is(err, code.ErrBadCode) {
		s.notes = append(s.notes, fmt.Sprintf("the checkout lacks the earlier result's commits, because %v", err))
		return s.Base, nil
	}
	return tip, err
}

// switchTo puts the checkout on a branch for the task, at start or after it, and holds it to the task's scope.
func (s *site) switchTo(ctx context.Context, start string) (record, error) {
	earlier, err := readRecord(s.gitDir)
	if err != nil {
		return record{}, err
	}
	now := record{Assignment: s.Assignment}
	if earlier.Head == s.Head {
		if now.Branch, err = s.repo.Branch(ctx); err != nil {
			return now, err
		}
		goesOn, err := s.repo.Holds(ctx, "HEAD", start)
		if err != nil || goesOn && (now.Branch == earlier.Branch || isOurs(s.gitDir)) {
			return now, err
		}
	}
	if now.Branch, err = s.newBranch(ctx); err != nil {
		return now, err
	}
	if s.noFiles {
		_, headErr := s.repo.Git().Output(ctx, "symbolic-ref", "HEAD", "refs/heads/"+now.Branch)
		_, branchErr := s.repo.Git().Output(ctx, "update-ref", "refs/heads/"+now.Branch, start)
		return now, errors.Join(headErr, branchErr)
	}
	if err := errors.Join(s.nameWorker(ctx), s.clear(ctx, earlier)); err != nil {
		return now, err
	}
	moveTo := func(commit string) error {
		options := []string{"checkout", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules"}
		if s.fresh {
			options = append(options, "--force") // A new worktree has no files yet.
		}
		_, err := s.repo.Git().With("checkout.workers=0").Output(ctx,
			append(options, "-B", now.Branch, commit, "--")...)
		return err
	}
	if err := moveTo(s.Base); err != nil {
		return now, err
	}
	// A scope is measured from the commit that is checked out when it is set.
	if err := s.holdToScope(ctx, earlier); err != nil || start == s.Base {
		return now, err
	}
	return now, moveTo(start)
}

// nameWorker lets a worker commit on a machine where git knows no user.
func (s *site) nameWorker(ctx context.Context) error {
	if !isOurs(s.gitDir) {
		return nil
	}
	if _, err := s.repo.Git().Output(ctx, "var", "GIT_COMMITTER_IDENT"); err == nil {
		return nil
	}
	name := plainWord(s.To)
	_, nameErr := s.repo.Git().Output(ctx, "config", "user.name", name)
	_, emailErr := s.repo.Git().Output(ctx, "config", "user.email", name+"@padlock.invalid")
	return errors.Join(nameErr, emailErr)
}

// clear makes sure that leaving the current branch loses no work.
func (s *site) clear(ctx context.Context, earlier record) error {
	if s.fresh {
		return nil
	}
	edited, untracked, err := s.repo.Status(ctx)
	if isOurs(s.gitDir) {
		edited = append(edited, untracked...) // They would make the next task's result dirty.
	}
	switch {
	case err != nil || len(edited) == 0:
		return err
	case !earlier.Attested || !isOurs(s.gitDir):
		return fmt.Errorf("%s has uncommitted work in %s; commit or remove that, or name another folder",
			s.repo.Root, phrase.List(edited))
	}
	s.notes = append(s.notes, "what the last task left uncommitted is now in 'git stash': "+phrase.List(edited))
	_, err = s.repo.Git().Output(ctx, "stash", "push", "--quiet", "--include-untracked")
	return err
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// plainWord makes another party's text fit to be a part of a ref's name.
func plainWord(text string) string {
	word := strings.Trim(fmt.Sprintf("%.60s", notInNames.ReplaceAllString(text, "-")), "-")
	if word == "" {
		return "task"
	}
	return word
}

// newBranch returns a name that no branch has, so that the commits of an earlier task stay where they are.
func (s *site) newBranch(ctx context.Context) (string, error) {
	stem := "padlock-" + plainWord(s.TaskID)
	if s.fresh && s.pack != nil {
		return stem, nil
	}
	branches, err := s.repo.Refs(ctx, "refs/heads/"+stem, "refs/heads/"+stem+"-*")
	name := stem
	for n := 2; branches["refs/heads/"+name] != ""; n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	return name, err
}

func (s *site) holdToScope(ctx context.Context, earlier record) error {
	project, err := filelock.Open(s.repo.Root)
	if err != nil {
		return err
	}
	defer project.Close()
	set := project.ReplaceScope
	if !s.fresh && earlier.TaskID == "" {
		set = project.SetScope // No task set the scope that may be in force here, so none may lift it.
	}
	return set(ctx, filelock.UserActor(plainWord(s.To)), "pad "+s.task.Pad.Manifest().PadID,
		s.task.Envelope.AllowedPaths)
}
