package sql

import (
	"errors"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// verdict is what may be shown of a statement's result, and on what terms.
type verdict struct {
	// columns describe the result. If there are none, all of it is hidden.
	columns []trace.Column
	asks    []string
	// handlesMasked is set if the statement does more with masked values than select them.
	handlesMasked bool
	// reorder is set if the rows may come sorted by masked values, though no order was asked for.
	reorder bool
}

var hiddenColumn = trace.Column{Secrets: trace.Secrets{"whatever the statement reads"}}

func (j *job) examine(c *catalog) (verdict, error) {
	// No value takes a pseudonym's place here, so a mistake can be explained in full.
	described, err := c.db.Describe(c.ctx, j.statement.Bind(nil))
	if err != nil {
		return verdict{}, err
	}
	if j.statement.Effect != trace.Reads {
		return j.untraced(c, described)
	}
	report, err := j.statement.Trace(c)
	if err == nil && !described.Late && len(report.Columns) != len(described.Names) {
		err = trace.Unknown("the database gives its result other columns")
	}
	if unknown, ok := errors.AsType[trace.Unknown](err); ok {
		return j.untraced(c, described, unknown.Error())
	}
	if err != nil {
		return verdict{}, err
	}
	v := verdict{
		columns: report.Columns, asks: append(report.Asks, c.renamed()...),
		handlesMasked: report.Compares || slices.ContainsFunc(report.Columns, trace.Column.Sensitive),
		reorder:       report.Compares && !report.Sorts && len(j.values) == 0,
	}
	if slices.ContainsFunc(j.statement.Values(), func(value string) bool { return c.unlinked.Hidden(value) > 0 }) {
		v.asks = append(v.asks, "it holds a value of its own that looks like personal data or a secret")
	}
	if err := secondOpinion(c, described, &v); err != nil {
		return verdict{}, err
	}
	if len(v.asks) == 0 && report.ShowsReadOrder && !report.Compares {
		v.asks, err = c.orderAsks(j.statement.Text, described)
	}
	return v, err
}

// secondOpinion hides a column that the database, unlike the trace, finds to be sensitive.
func secondOpinion(c *catalog, described engine.Description, v *verdict) error {
	for i, origin := range described.Origins {
		_, secret, err := c.judge(origin)
		if err != nil {
			return err
		}
		if secret && !v.columns[i].Sensitive() {
			v.columns[i] = hiddenColumn
			v.asks = append(v.asks,
				trace.Unknown("the database traces "+described.Names[i]+" to a sensitive column").Error())
		}
	}
	return nil
}

// orderAsks returns a reason to ask if a query reads rows in the order of a
// sensitive column, which would rank the values that the result hides.
func (c *catalog) orderAsks(query string, described engine.Description) ([]string, error) {
	tables := c.read()
	if !slices.ContainsFunc(tables, func(t *engine.Table) bool {
		return slices.ContainsFunc(c.mark(t).Columns, trace.Column.Sensitive)
	}) {
		return nil, nil
	}
	// An index that SQLite builds for one query is sorted by every column that it reads.
	if slices.ContainsFunc(described.Reads, func(read engine.Origin) bool {
		_, secret, _ := c.judge(read) // The trace has already looked these tables up.
		return secret
	}) {
		if _, err := c.db.Texts(c.ctx, "PRAGMA automatic_index = 0"); err != nil {
			return nil, err
		}
	}
	indexes, err := c.db.Walks(c.ctx, query, tables)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		for _, column := range t.Columns {
			if t.Clustered && column.PrimaryKey {
				indexes = append(indexes, engine.Index{Table: t.Path, Columns: []string{c.dialect.Fold(column.Name)}})
			}
		}
	}
	var secrets []string
	for _, index := range indexes {
		t, err := c.Table(index.Table)
		if t == nil {
			return nil, err
		}
		for _, column := range t.Columns {
			// Bytes that serve as a key are an id, whose order tells nothing.
			if _, stored := c.column(column.Places[0]); slices.Contains(index.Columns, column.Name) && !stored.Binary {
				secrets = append(secrets, column.Secrets...)
			}
		}
	}
	if len(secrets) == 0 {
		return nil, nil
	}
	slices.Sort(secrets)
	return []string{"its rows would come in the order of an index on " +
		strings.Join(slices.Compact(secrets), " and ") + " (ORDER BY another column avoids this)"}, nil
}

// byOrigins hides every column that the database does not vouch for.
func byOrigins(c *catalog, described engine.Description, asks []string) (verdict, error) {
	readsSecrets := described.Reads == nil
	for _, read := range described.Reads {
		harmless, _, err := c.judge(read)
		if err != nil {
			return verdict{}, err
		}
		readsSecrets = readsSecrets || !harmless || len(c.Partly(c.placeOf(read), true)) > 0
	}
	v := verdict{asks: asks}
	for _, origin := range described.Origins {
		harmless, _, err := c.judge(origin)
		switch {
		case err != nil:
			return verdict{}, err
		case harmless && described.Exact:
			v.columns = append(v.columns, trace.Column{Places: []trace.Place{c.placeOf(origin)}})
		case readsSecrets:
			v.columns = append(v.columns, hiddenColumn)
		default:
			v.columns = append(v.columns, trace.Column{})
		}
	}
	return v, nil
}

// untraced judges a write, or a query that cannot be analysed. It tells the approver
// which sensitive columns the statement names, since a write could copy their values
// to where they are not masked.
func (j *job) untraced(c *catalog, described engine.Description, asks ...string) (verdict, error) {
	known, err := c.sensitivity(j.statement)
	if err != nil {
		return verdict{}, err
	}
	sensitive := slices.DeleteFunc(j.statement.Names(), func(name string) bool { return !known.Column(name) })
	slices.Sort(sensitive)
	if len(sensitive) > 0 {
		asks = append(asks, "it names the sensitive column "+strings.Join(slices.Compact(sensitive), " and "))
	}
	return byOrigins(c, described, append(asks, c.renamed()...))
}
