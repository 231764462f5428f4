package profile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/internal/phrase"
)

// Change is what a person asks of a profile's policy. A nil field leaves its rule as it is.
type Change struct {
	Description                       *string
	Mode                              *Mode
	ReadOnly, NeverReveal, Production *bool
	MaxRows, MaxBytes, TimeoutSeconds *int
	// Sensitive and Clear name columns or fields to mark and to unmark.
	Sensitive, Clear []string
}

// Report says what a saved profile masks, and why.
type Report struct {
	Marked  []source.Mark
	Cleared []string
	// Missing lists the marked names that the target no longer has. They stay
	// marked, because the column may have been renamed.
	Missing []string
	Notes   []string
}

// apply changes the policy. The findings are what is known of the target.
func (p *policy) apply(change Change, findings source.Findings, managed Managed) (Report, error) {
	set(&p.Description, change.Description)
	set(&p.Mode, change.Mode)
	set(&p.ReadOnly, change.ReadOnly)
	set(&p.NeverReveal, change.NeverReveal)
	set(&p.Production, change.Production)
	set(p.MaxRows, change.MaxRows)
	set(p.MaxBytes, change.MaxBytes)
	set(p.TimeoutSeconds, change.TimeoutSeconds)
	if err := cmp.Or(p.check(), checkNames("sensitive", change.Sensitive),
		checkNames("cleared", change.Clear)); err != nil {
		return Report{}, err
	}
	for _, name := range slices.Concat(change.Sensitive, change.Clear) {
		// A name that the profile has can be cleared even when its column is gone.
		if !exists(name, findings.Columns) && !coversAny(name, p.Sensitive) {
			return Report{}, noSuchColumn(name, findings.Columns)
		}
	}
	marks := p.mark(change.Sensitive, findings)
	for _, name := range change.Clear {
		if err := p.clear(name, change, findings.Columns, managed); err != nil {
			return Report{}, err
		}
	}
	p.Sensitive, p.Cleared = sortedNames(p.Sensitive), sortedNames(p.Cleared)
	report := Report{Cleared: p.Cleared, Notes: findings.Notes}
	for _, name := range p.Sensitive {
		reason := cmp.Or(marks[strings.ToLower(name)], "marked before")
		report.Marked = append(report.Marked, source.Mark{Name: name, Reason: reason})
		if !exists(name, findings.Columns) {
			report.Missing = append(report.Missing, name)
		}
	}
	return report, nil
}

func set[T any](rule, value *T) {
	if value != nil {
		*rule = *value
	}
}

// mark adds the person's names and the probe's, and returns the reasons by lower-case name.
func (p *policy) mark(names []string, findings source.Findings) map[string]string {
	reasons := map[string]string{}
	add := func(name, reason string) {
		p.Sensitive, reasons[strings.ToLower(name)] = append(p.Sensitive, name), reason
	}
	for _, found := range findings.Marked {
		if coveredBy(found.Name, p.Cleared) == "" {
			add(found.Name, found.Reason)
		}
	}
	for _, name := range names {
		p.Cleared = slices.DeleteFunc(p.Cleared, func(cleared string) bool { return covers(name, cleared) })
		add(name, "you named it")
		// With its table's name beside it, a column is missed if it is later renamed.
		for _, column := range findings.Columns {
			if covers(name, column) && strings.Count(column, ".") == 1 {
				add(column, "you named it")
			}
		}
	}
	return reasons
}

func (p *policy) clear(name string, change Change, columns []string, managed Managed) error {
	if slices.ContainsFunc(change.Sensitive, sameName(name)) {
		return fmt.Errorf("%s cannot be both marked and cleared", name)
	}
	if managed.NeverClear && exists(name, columns) || coveredBy(name, managed.Sensitive) != "" {
		return fmt.Errorf("%w clearing %s", ErrForbidden, name)
	}
	p.Sensitive = slices.DeleteFunc(p.Sensitive, func(marked string) bool {
		return covers(name, marked) && !slices.ContainsFunc(change.Sensitive, sameName(marked))
	})
	if wider := coveredBy(name, p.Sensitive); wider != "" {
		return fmt.Errorf("%s would stay masked, because %q is marked in every table; "+
			"clear %q, and mark the columns that need it as table.column", name, wider, wider)
	}
	if exists(name, columns) {
		p.Cleared = append(p.Cleared, name)
	}
	return nil
}

func noSuchColumn(name string, columns []string) error {
	table, _, _ := strings.Cut(name, ".")
	others := slices.DeleteFunc(slices.Clone(columns), func(column string) bool {
		return !strings.HasPrefix(strings.ToLower(column), strings.ToLower(table)+".")
	})
	if len(others) == 0 {
		return fmt.Errorf("the target has no column %q; check the spelling, and write column or table.column", name)
	}
	return fmt.Errorf("the target has no column %q; choose from %s", name, phrase.List(others))
}

// covers reports whether name stands for column: "email" and "users.email" both cover "users.email".
func covers(name, column string) bool {
	return strings.HasSuffix("."+strings.ToLower(column), "."+strings.ToLower(name))
}

func coversAny(name string, columns []string) bool {
	return slices.ContainsFunc(columns, func(column string) bool { return covers(name, column) })
}

// coveredBy returns the first of names that covers column, or "".
func coveredBy(column string, names []string) string {
	if at := slices.IndexFunc(names, func(name string) bool { return covers(name, column) }); at >= 0 {
		return names[at]
	}
	return ""
}

// exists takes any name if the target's columns are not known.
func exists(name string, columns []string) bool { return columns == nil || coversAny(name, columns) }

func sameName(name string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(name, other) }
}

// sortedNames sorts names and drops the repeats, without regard to case.
func sortedNames(names []string) []string {
	byLetters := func(a, b string) int { return cmp.Compare(strings.ToLower(a), strings.ToLower(b)) }
	return slices.CompactFunc(slices.SortedStableFunc(slices.Values(names), byLetters), strings.EqualFold)
}
