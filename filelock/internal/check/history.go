package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
)

const howToRestore = "run 'padlock files repair', which puts it back"

// checkHistories compares each lock with the base's. Anyone can recompute a
// chain, so this is what shows a history that was cut short or written anew.
func (c *checker) checkHistories() error {
	compared := map[string]bool{}
	for _, listed := range slices.Concat(c.base.locks, c.current.locks) {
		file := state.FileOf(listed)
		if compared[file] {
			continue
		}
		compared[file] = true
		old, _ := c.base.Get(listed.Name, listed.Kind) // checkDamage reports what either call finds.
		l, err := c.current.Get(listed.Name, listed.Kind)
		if err != nil {
			continue
		}
		if err := cmp.Or(c.checkHistory(old, l), c.ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkHistory(old, l record.Lock) error {
	lost, added := l.Lacks(old), old.Lacks(l)
	if old.Legacy && old.ID == "" && len(l.Steps) >= len(old.Steps) {
		lost, added = nil, l.Steps[len(old.Steps):] // The import gave the entry an id, and so other hashes.
	}
	if !record.OnlyEdits(lost) || len(l.Steps) == 0 && !l.Legacy {
		c.finding(Unrecorded, l.Name,
			"it was %s, and its lock was removed or its history rewritten; %s", old.State, howToRestore)
		return nil
	}
	if len(lost) > 0 {
		c.notice(Reverted, l.Name, "requests or granted edits were taken out of its history, as by 'git revert'")
	}
	allowed := c.review(l, added)
	if slices.ContainsFunc(slices.Concat(lost, added), isAlteration) {
		c.report.Altered = append(c.report.Altered, l.Name)
	}
	if old.Kind == "" && !c.folderWasLifted(old.Name) {
		old, l = c.base.inForce(old.Name), c.current.inForce(l.Name)
	}
	weaker := record.Weaker(l.State, old.State)
	switch {
	case old.State == record.Unlocked:
		return nil
	case old.State == record.Locked && !allowed.byPerson && (weaker || l.Context != old.Context):
		c.reportUnconfirmed(l.Name)
		return nil
	case weaker && !allowed.lift:
		c.finding(Unrecorded, l.Name, "it went from %s to %s with no record; %s", old.State, l.State, howToRestore)
		return nil
	case old.Kind != "":
		return nil
	case old.State == record.Locked && allowed.edit && allowed.byPerson:
		return nil
	case old.State == record.LockedContext && (allowed.edit || len(lost) > 0 && once(old, l.ContentHash)):
		return nil
	}
	return c.checkUnedited(old, l)
}

// isAlteration reports whether a step did more than note a request, an import or a folder's lock.
func isAlteration(step *record.Step) bool {
	inherits := step.Action == record.Create && step.Folder != "" && step.ContentHash == ""
	return step.Action != record.Deny && step.Action != record.Import && !inherits
}

// once reports whether a lock ever recorded this content.
func once(l record.Lock, hash string) bool {
	return slices.ContainsFunc(l.Steps, func(step *record.Step) bool { return step.After.ContentHash == hash })
}

// folderWasLifted reports whether the folder's lock that covered a file in the base has been weakened since.
// That is reviewed with the folder, and files may have been added meanwhile.
func (c *checker) folderWasLifted(name string) bool {
	old, _ := c.base.Covering(name)
	if old.State == record.Unlocked {
		return false
	}
	folder, _ := c.current.Get(old.Name, old.Kind)
	return slices.ContainsFunc(old.Lacks(folder), func(step *record.Step) bool {
		return record.Weaker(step.State, old.State) || step.Context != ""
	})
}

// allowance is what the steps since the base permitted.
type allowance struct {
	lift     bool // a weaker state
	edit     bool // other content
	byPerson bool // a person confirmed one of the steps
}

// review lists the steps that were added to a lock since the base.
func (c *checker) review(l record.Lock, added []*record.Step) (allowed allowance) {
	for _, step := range added {
		before, who := step.Before(), by(step.Actor, step.Timestamp, step.Confirmed, step.Reason)
		// A merge only combines steps that are reviewed on their own branches.
		lifted := !step.Joins() && record.Weaker(step.State, before.State)
		repurposed := before.State != record.Unlocked && step.Context != "" && before.Context != "" &&
			step.Context != before.Context
		if before.State == record.Locked && (lifted || repurposed) && step.Confirmed == "" {
			c.reportUnconfirmed(l.Name)
		}
		switch {
		case lifted && c.arrived(l, step):
			c.notice(Moved, l.Name, "to %q, %s", step.Path, who)
		case lifted:
			c.notice(Lifted, l.Name, "%s to %s, %s", before.State, step.State, who)
		}
		if repurposed {
			c.notice(Repurposed, l.Name, "%q to %q, %s", before.Context, step.Context, who)
		}
		accepted := step.Action == record.Accept && before.Grant != nil
		merged := step.Action == record.Merge && step.ContentHash != "" && before.State == record.LockedContext
		if accepted {
			c.notice(Edited, l.Name, "under a grant at confidence %s, %s", before.Grant.Confidence, who)
		} else if merged {
			c.notice(Edited, l.Name, "granted edits were merged, %s", who)
		}
		movedIn := step.Action == record.Move && before.State == record.Unlocked
		allowed.lift = allowed.lift || lifted
		allowed.edit = allowed.edit || accepted || merged || movedIn || lifted && step.State == record.Unlocked
		allowed.byPerson = allowed.byPerson || step.Confirmed != ""
	}
	return allowed
}

// arrived reports whether a step moved a lock that goes on, with the same state and content, under its new name.
func (c *checker) arrived(l record.Lock, departure *record.Step) bool {
	if departure.Action != record.Move {
		return false
	}
	target, _ := c.current.Get(departure.Path, l.Kind)
	left := departure.Before()
	return slices.ContainsFunc(target.Steps, func(step *record.Step) bool {
		return step.Action == record.Move && step.Path == l.Name && step.State == left.State &&
			step.ContentHash == left.ContentHash
	})
}

func (c *checker) reportUnconfirmed(name string) {
	c.finding(Unrecorded, name, "its final lock was lifted or altered with no person's confirmation; restore %s",
		checkout.StateDir)
}

func by(actor, when, confirmed, reason string) string {
	text := fmt.Sprintf("by %s at %s", cmp.Or(actor, "an unknown actor"), when)
	if confirmed != "" {
		text += ", confirmed at a terminal"
	}
	if reason != "" {
		text += fmt.Sprintf(": %q", reason)
	}
	return text
}

// checkUnedited holds a file to the base's copy when nothing since allowed an
// edit, whatever hash the state now claims.
func (c *checker) checkUnedited(old, l record.Lock) error {
	was, now := c.base.tree.Entries[l.Name], c.staged.Entries[l.Name]
	if was.Mode != now.Mode && checkout.IsRegular(was) && checkout.IsRegular(now) {
		c.finding(Changed, l.Name, "%s but its mode went from %s to %s; change it back",
			describe(l), was.Mode, now.Mode)
	}
	if old.ContentHash == l.ContentHash && old.ContentHash != "" {
		return nil // checkContents has compared the file with this hash.
	}
	before, beforeErr := c.base.read(l.Name)
	after, afterErr := c.current.read(l.Name)
	for _, err := range []error{beforeErr, afterErr} {
		if err != nil && !checkout.IsGone(err) {
			return err
		}
	}
	switch {
	case checkout.IsGone(afterErr): // checkContents has reported that.
	case checkout.IsGone(beforeErr) && old.Awaited():
		c.reportChanged(old)
	case beforeErr == nil && (old.ContentHash == "" || old.Holds(before) || c.filtered[l.Name]) &&
		record.Digest(old.Body(before)) != record.Digest(l.Body(after)):
		c.reportChanged(l)
	}
	return nil
}
