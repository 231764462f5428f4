package sql

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// result hands a statement's rows to the output, marking what must be hidden.
type result struct {
	catalog *catalog
	verdict verdict
	env     source.Env
	out     *source.Output
	columns []resultColumn

	held      []heldRow // wait to be reordered
	heldBytes int
}

type resultColumn struct {
	hidden   bool
	secret   bool   // a password or key, which is never revealed
	computed bool   // its values may be the agent's own
	origin   string // for the ticket of a reveal
	rows     secretRows
	// contexts are the places of a union. Fields inside a value are judged by their place, so by each of these.
	contexts []string
}

type heldRow struct {
	key   string
	cells []source.Cell
}

// newResult must be called before the statement runs, since it may query the database.
func newResult(c *catalog, v verdict, env source.Env, out *source.Output) *result {
	r := &result{catalog: c, verdict: v, env: env, out: out}
	for _, traced := range v.columns {
		column := resultColumn{hidden: traced.Sensitive(), computed: len(traced.Places) == 0}
		var origins []string
		for _, place := range traced.Places {
			origins = append(origins, c.label(place))
			if column.hidden {
				continue
			}
			if rows := c.secretRows(place); rows.any() {
				// A union may convert the values, after which they would not be recognised.
				column.rows, column.hidden = rows, rows.all || len(traced.Places) > 1
			}
		}
		column.origin = strings.Join(origins, " and ")
		if column.computed && column.hidden {
			column.origin = "a computation on " + strings.Join(traced.Secrets, " and ")
		} else if len(origins) > 1 {
			column.contexts = origins
		}
		column.secret = slices.ContainsFunc(traced.Secrets, func(name string) bool { return c.neverRevealed[name] })
		r.columns = append(r.columns, column)
	}
	return r
}

func (r *result) Columns(names []string) error {
	if len(r.columns) == 0 {
		r.columns = slices.Repeat([]resultColumn{{hidden: true}}, len(names))
	}
	if len(names) != len(r.columns) || r.misplacesSecret(names) {
		return errors.New("the database gave the result other columns than the gate expected; list them by name")
	}
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = r.catalog.unlinked.Text(name) // The agent chooses the aliases.
	}
	if len(shown) > 0 {
		r.out.Columns(shown...)
	}
	return nil
}

// misplacesSecret reports whether a sensitive column's name stands where the trace
// expected another column. It is the only second opinion that MySQL gives.
func (r *result) misplacesSecret(names []string) bool {
	for i, traced := range r.verdict.columns {
		name := r.catalog.dialect.Fold(names[i])
		if !traced.Sensitive() && len(traced.Places) > 0 && traced.Name != name &&
			slices.ContainsFunc(r.verdict.columns, func(c trace.Column) bool {
				return c.Name == name && c.Sensitive()
			}) {
			return true
		}
	}
	return false
}

func (r *result) Row(values []engine.Value) bool {
	cells := make([]source.Cell, len(values))
	var key strings.Builder
	for i, value := range values {
		cell, hidden := r.cell(r.columns[i], value)
		cells[i] = cell
		if !r.verdict.reorder {
			continue
		}
		r.heldBytes += len(value.Text)
		if hidden {
			value.Text = r.env.Mask.Secret(value.Text)
		}
		key.WriteString(value.Text + "\x00")
	}
	if !r.verdict.reorder {
		return r.out.Row(cells...)
	}
	r.held = append(r.held, heldRow{key.String(), cells})
	return r.heldBytes <= engine.MaxValue && len(r.held) <= r.env.Limits.Rows
}

// flush passes on the held rows in an order that says nothing of the hidden values.
func (r *result) flush() {
	slices.SortFunc(r.held, func(a, b heldRow) int { return strings.Compare(a.key, b.key) })
	for _, row := range r.held {
		if !r.out.Row(row.cells...) {
			return
		}
	}
	if r.heldBytes > engine.MaxValue {
		r.out.Truncate()
	}
}

func (r *result) cell(column resultColumn, value engine.Value) (_ source.Cell, hidden bool) {
	if value.Type == engine.Null {
		return source.Cell{}, false
	}
	if len(column.rows.keys) > 0 {
		if key, found := column.rows.keys[matchForm(value.Text)]; found {
			column.hidden, column.origin = true, column.origin+"."+key
			column.secret = mask.Classify(key, mask.Context{}).Secret
		}
	}
	text := source.Text(value.Text).From(column.origin)
	switch {
	case column.hidden && column.secret:
		return text.Secret(), true
	case column.hidden:
		return text.Hidden(), true
	case column.computed && !utf8.ValidString(value.Text):
		return source.Text(r.catalog.unlinked.Value(value.Text)), false
	case column.computed:
		if masked := r.catalog.unlinked.Document(value.Text); masked != value.Text {
			return source.Text(masked), false
		}
	}
	switch {
	case len(column.contexts) > 0 && value.Type == engine.Text && utf8.ValidString(value.Text):
		for _, origin := range column.contexts {
			value.Text = r.env.Mask.Within(strings.Split(origin, ".")...).Document(value.Text)
		}
		return source.Text(value.Text), false
	case value.Type == engine.Number:
		return source.Number(value.Text), false
	case value.Type == engine.Bool:
		return source.Bool(value.Text == "true"), false
	}
	return text, false
}
