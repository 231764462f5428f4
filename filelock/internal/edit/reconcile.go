package edit

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
	"github.com/padlock-kit/padlock/internal/git"
)

// acceptMerges records the content of each file whose history was joined, if that content is
// one side's, or git's own merge of both sides. Anything else still needs a grant.
func (r *repairer) acceptMerges() error {
	for _, name := range slices.Sorted(maps.Keys(r.merges)) {
		l, err := r.State.Get(name, "")
		if err != nil {
			return err
		}
		content, err := r.Read(name)
		if l.State == record.Unlocked || err != nil {
			continue
		}
		if !l.Holds(content) {
			explained, err := r.explains(l, content)
			if err != nil {
				return err
			}
			if !explained {
				continue
			}
			e := r.Event(record.Merge, l.State, "")
			e.ContentHash = record.Digest(content)
			r.Record(&l, e)
			r.report(name, "recorded its content, which comes from granted edits")
		}
		if record.Digest(content) != l.ContentHash {
			if err := r.change(&l, Change{}, false); err != nil { // This puts the header right.
				return err
			}
		}
	}
	return nil
}

func (r *repairer) explains(l record.Lock, content []byte) (bool, error) {
	if l.State != record.LockedContext {
		return false, nil
	}
	if slices.ContainsFunc(r.versions[state.FileOf(l)], func(v record.Lock) bool { return v.Holds(content) }) {
		return true, nil
	}
	hashes := r.merges[l.Name]
	bodies, err := r.findBodies(l, hashes)
	if err != nil || slices.ContainsFunc(hashes[:], func(hash string) bool { return bodies[hash] == nil }) {
		return false, err
	}
	merged, err := r.mergeFile(bodies[hashes[1]], bodies[hashes[0]], bodies[hashes[2]])
	return merged != nil && bytes.Equal(merged, record.Plain(l.Body(content))), err
}

// findBodies searches the file's past, on every branch, for the contents with these hashes.
func (r *repairer) findBodies(l record.Lock, hashes [3]string) (map[string][]byte, error) {
	names := []string{l.Name}
	for _, step := range l.Steps {
		if step.Action == record.Move {
			names = append(names, step.Path)
		}
	}
	changes, err := r.Git().Output(r.ctx, append([]string{"log", "--all", "--reflog", "--full-history", "-m", "--root",
		"--no-renames", "--no-show-signature", "--format=", "--raw", "--no-abbrev", "--"}, names...)...)
	bodies, seen := map[string][]byte{}, map[string]bool{}
	for line := range strings.Lines(changes) {
		columns := strings.Fields(line) // the old and new modes, then the old and new blobs
		if len(columns) < 5 || !strings.HasPrefix(columns[1], "100") || seen[columns[3]] {
			continue
		}
		seen[columns[3]] = true
		content, err := r.objects.Blob(columns[3])
		if err != nil {
			continue // A partial clone lacks old blobs.
		}
		if hash := record.Digest(content); slices.Contains(hashes[:], hash) {
			bodies[hash] = append([]byte{}, record.Plain(l.Body(content))...)
		}
		if !slices.ContainsFunc(hashes[:], func(hash string) bool { return bodies[hash] == nil }) {
			break
		}
	}
	return bodies, err
}

// mergeFile takes ours, the base and theirs. It returns nil if they conflict.
func (r *repairer) mergeFile(sides ...[]byte) ([]byte, error) {
	dir, err := os.MkdirTemp("", "padlock-merge-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	args := []string{"merge-file", "--stdout", "--quiet"}
	for i, side := range sides {
		args = append(args, filepath.Join(dir, strconv.Itoa(i)))
		if err := os.WriteFile(args[len(args)-1], side, 0o600); err != nil {
			return nil, err
		}
	}
	merged, err := r.Git().Output(r.ctx, args...)
	if _, conflicts := errors.AsType[*git.Error](err); conflicts {
		return nil, nil
	}
	return []byte(merged), err
}

// findMoves records the move of each missing locked file whose content is in exactly one file that has no lock.
func (r *repairer) findMoves() error {
	locks, _, err := r.State.All()
	missing := map[string][]record.Lock{}
	for _, l := range locks {
		if l.ContentHash != "" && !checkout.Exists(r.Dir, l.Name) && !r.files.LeavesOut(l.Name) {
			missing[l.ContentHash] = append(missing[l.ContentHash], l)
		}
	}
	if err != nil || len(missing) == 0 {
		return err
	}
	names, err := r.Visible(r.ctx, ".")
	found := map[string][]string{}
	for _, name := range names {
		content, readErr := r.Read(name)
		if own, err := r.State.Get(name, ""); readErr == nil && err == nil && own.State == record.Unlocked {
			hash := record.Digest(content)
			found[hash] = append(found[hash], name)
		}
	}
	for _, hash := range slices.Sorted(maps.Keys(missing)) {
		if len(missing[hash]) != 1 || len(found[hash]) != 1 {
			continue
		}
		from, to := missing[hash][0], found[hash][0]
		// The move of a final file is left to a person, and the check goes on reporting it.
		if _, err := r.move(from, destination{name: to, place: to}, ""); err == nil {
			r.report(to, "moved its lock here from %q", from.Name)
		} else if !errors.Is(err, record.ErrRefused) {
			return err
		}
	}
	return err
}
