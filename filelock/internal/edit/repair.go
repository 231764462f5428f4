package edit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
)

// Repair is one thing that a repair did.
type Repair struct {
	FilePath string `json:"filePath"`
	Message  string `json:"message"`
}

// repairer puts the state right after git has merged, rebased, reverted or moved things. It
// only ever adds steps to a history, and accepts only content that recorded edits add up to.
type repairer struct {
	*Tx
	conflicts map[string][3][]byte // the base, ours and theirs of each state file with a conflict
	earlier   []*state.State       // the state in the commits that this one must extend
	strays    []record.Lock        // entries from the side of locker.json that was not kept
	versions  map[string][]record.Lock
	merges    map[string][3]string // for a file, the content hashes of the base, ours and theirs
	done      []Repair
}

// Repair runs a [repairer], and stages the state files that it changed. base is a ref, or "".
func (p Project) Repair(ctx context.Context, actor record.Actor, base string) ([]Repair, error) {
	if _, inRepository := p.Top(); !inRepository {
		return nil, fmt.Errorf("%s is not in a git repository, so there is nothing to repair from", p.Dir)
	}
	r := &repairer{versions: map[string][]record.Lock{}, merges: map[string][3]string{}, done: []Repair{}}
	err := p.run(ctx, actor, func(tx *Tx) (err error) {
		r.Tx = tx
		if r.conflicts, err = tx.objects.Conflicts(ctx); err != nil {
			return err
		}
		if err := r.readEarlier(base); err != nil {
			return err
		}
		for _, step := range []func() error{r.openState, r.joinHistories, r.acceptMerges, r.findMoves} {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || len(r.done) == 0 {
		return r.done, err
	}
	// New lock files are staged too, or the merge that is being finished would leave them out.
	files := slices.AppendSeq([]string{checkout.StateFile}, maps.Keys(r.changed))
	_, err = p.Git().Stream(ctx, strings.NewReader(strings.Join(files, "\x00")), nil,
		"update-index", "--add", "-z", "--stdin")
	return r.done, err
}

func (r *repairer) report(name, format string, values ...any) {
	r.done = append(r.done, Repair{name, fmt.Sprintf(format, values...)})
}

// readEarlier reads HEAD's parents too, in case the commit that lost a history was already made.
func (r *repairer) readEarlier(base string) error {
	commits := r.Merging(r.ctx)
	if base != "" {
		commit, err := r.ForkPoint(r.ctx, base, "HEAD")
		if err != nil {
			return err
		}
		commits = append(commits, commit)
	}
	for _, ref := range []string{"HEAD", "HEAD^1", "HEAD^2"} {
		if commit, err := r.Commit(r.ctx, ref); err == nil {
			commits = append(commits, commit)
		}
	}
	for _, commit := range commits {
		tree, err := r.objects.Commit(r.ctx, commit)
		if err != nil {
			return err
		}
		if locks, err := state.Read(r.Folder, tree); err == nil { // A damaged version has nothing to give.
			r.earlier = append(r.earlier, locks)
		}
	}
	return nil
}

// openState reads locker.json. After a conflict it keeps one side, and the other's entries become strays.
func (r *repairer) openState() error {
	current, err := state.Read(r.Folder, r.files)
	sides, conflicted := r.conflicts[checkout.StateFile]
	if err != nil && !errors.Is(err, record.ErrDamaged) {
		return err
	}
	var roots []*state.Root
	for _, side := range sides[1:] {
		if root, err := state.ParseRoot(r.Folder, r.files, side); err == nil {
			roots = append(roots, root)
		}
	}
	lost := err != nil || current.Data == nil
	for _, earlier := range r.earlier {
		if lost && len(roots) == 0 && earlier.Data != nil {
			roots = append(roots, earlier.Root)
		}
	}
	if len(roots) == 0 && err != nil {
		return err
	}
	if len(roots) == 0 {
		r.State = current
		files, err := current.LockFiles()
		if len(files) > 0 && current.Version < state.Version {
			r.migrate("marked with today's format version")
		}
		return err
	}
	if err != nil && !conflicted {
		r.keepDamaged(checkout.StateFile)
	}
	kept := slices.MaxFunc(roots, func(a, b *state.Root) int {
		return cmp.Or(len(a.Scopes)-len(b.Scopes), len(a.Names())-len(b.Names()))
	})
	for _, root := range roots {
		for _, name := range root.Names() {
			if entry, err := root.Entry(name); err == nil && root != kept {
				r.strays = append(r.strays, entry)
			}
		}
	}
	r.State = state.With(kept, r.files)
	r.migrate("rebuilt from git, with the locks of every side")
	return nil
}

func (r *repairer) migrate(message string) {
	root := *r.State.Root
	root.Data, root.Version = root.Migrated(), state.Version
	r.State = state.With(&root, r.files)
	r.report(checkout.StateFile, "%s", message)
}

// keepDamaged saves what a repair replaces, since it may hold steps that were never committed.
func (r *repairer) keepDamaged(file string) {
	if data, err := r.Read(file); err == nil {
		r.replaceState(checkout.LocalDir+"/damaged-"+record.Digest(data)[:12], data)
	}
}

// joinHistories gives each lock every step that any version of it has.
func (r *repairer) joinHistories() error {
	others := slices.Clone(r.strays)
	for _, earlier := range r.earlier {
		locks, _, err := earlier.All()
		if err != nil {
			return err
		}
		others = append(others, locks...)
	}
	current, _, err := r.State.All()
	for _, l := range append(others, current...) {
		r.versions[state.FileOf(l)] = append(r.versions[state.FileOf(l)], l)
	}
	for file, sides := range r.conflicts {
		var standings [3]record.Standing
		for i, side := range sides {
			if l, err := state.Decode(file, side); err == nil {
				r.versions[file], standings[i] = append(r.versions[file], l), contentOf(l)
				r.noteMerge(l, standings)
			}
		}
	}
	for _, file := range slices.Sorted(maps.Keys(r.versions)) {
		err = errors.Join(err, r.joinHistory(file, r.versions[file]))
	}
	return err
}

// contentOf returns a lock's standing or, if it has moved, the standing that it left with.
func contentOf(l record.Lock) record.Standing {
	if l.MovedTo() != "" {
		return l.Steps[len(l.Steps)-1].Before()
	}
	return l.Standing
}

func (r *repairer) noteMerge(l record.Lock, sides [3]record.Standing) {
	r.merges[l.Name] = [3]string{sides[0].ContentHash, sides[1].ContentHash, sides[2].ContentHash}
}

func (r *repairer) joinHistory(file string, versions []record.Lock) error {
	l, err := r.State.Get(versions[0].Name, versions[0].Kind)
	_, conflicted := r.conflicts[file]
	if err != nil && !errors.Is(err, record.ErrDamaged) {
		return err
	}
	_, forked := l.Branches()
	lost := slices.ContainsFunc(versions, func(v record.Lock) bool {
		return !record.OnlyEdits(l.Lacks(v)) || v.Legacy && !l.Legacy && len(l.Steps) == 0
	})
	// A merge that took one side's file leaves content that matches no version.
	content, readErr := r.Read(l.Name)
	unmatched := readErr == nil && l.State == record.LockedContext && !l.Holds(content) &&
		slices.ContainsFunc(versions, func(v record.Lock) bool { return len(l.Lacks(v)) > 0 })
	if err == nil && !conflicted && !forked && !lost && !unmatched {
		return nil
	}
	if err != nil && !conflicted {
		r.keepDamaged(file)
	}
	for _, version := range versions {
		l = record.Union(l, version)
	}
	if _, noted := r.merges[l.Name]; !noted {
		sides, _ := l.Branches()
		r.noteMerge(l, sides)
	}
	if err := r.adopt(&l); err != nil {
		return err
	}
	l.Join(record.Timestamp(r.now), r.actor.Name)
	r.save(l)
	if target := l.MovedTo(); target != "" {
		r.merges[target] = r.merges[l.Name]
	}
	if conflicted || forked || unmatched {
		r.report(l.Name, "joined the histories of both sides; it is %s", l.State)
	} else {
		r.report(l.Name, "restored its history; it is %s", l.State)
	}
	return nil
}
