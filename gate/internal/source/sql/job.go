package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// job is one statement on its way through inspection and approval.
type job struct {
	settings  *settings
	env       source.Env
	statement *trace.Statement
	writes    bool
	asked     bool // inspect gave a reason to ask
	known     trace.Sensitivity
}

// verdict is what may be shown of a statement's result, and on what terms.
type verdict struct {
	names     []string
	hidden    []bool
	ask       string
	statement *trace.Statement // to run in place of the job's, unless nil
}

func (j *job) inspect(ctx context.Context) (string, error) {
	db, err := j.settings.open(ctx, j.env.Secret, false)
	if err != nil {
		return "", err
	}
	defer db.close()
	catalog, err := newCatalog(ctx, db, j.settings.dialect(), j.env.Sensitive)
	if err != nil {
		return "", err
	}
	known, err := catalog.sensitivity(j.statement)
	if err != nil {
		return "", err
	}
	v, err := j.examine(catalog)
	j.asked = v.ask != ""
	j.known = known
	j.known.Used = j.asked && j.statement.Effect == trace.Reads
	return v.ask, err
}

func (j *job) run(ctx context.Context, out *source.Output) error {
	db, err := j.settings.open(ctx, j.env.Secret, j.writes)
	if err != nil {
		return err
	}
	defer db.close()
	// The schema may have changed while the request waited for its decision.
	catalog, err := newCatalog(ctx, db, j.settings.dialect(), j.env.Sensitive)
	if err != nil {
		return err
	}
	v, err := j.examine(catalog)
	if err != nil {
		return err
	}
	if v.ask != "" && !j.asked && !j.writes {
		return fmt.Errorf("the schema changed, and now %s; send the query again", v.ask)
	}
	if len(v.names) > 0 {
		out.Columns(v.names...)
	}
	changed, err := db.run(ctx, cmp.Or(v.statement, j.statement), func(cells []source.Cell) bool {
		for i := range cells {
			if i >= len(v.hidden) || v.hidden[i] {
				cells[i] = cells[i].Hidden()
			}
		}
		return out.Row(cells...)
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("the statement was stopped and changed nothing; narrow it, "+
			"or raise the profile's timeout: %w", ctx.Err())
	case err != nil && (j.writes || v.ask != ""):
		return db.withhold(err)
	case err != nil || !j.writes:
		return err
	}
	if j.statement.Effect == trace.ChangesRows {
		out.Fact("rows_affected", source.Int(changed))
	}
	return db.commit(ctx)
}

func (j *job) examine(catalog *catalog) (verdict, error) {
	described, err := catalog.db.describe(catalog.ctx, j.statement)
	if err != nil {
		return verdict{}, err
	}
	if j.statement.Effect != trace.Reads {
		return byOrigins(catalog, described, j.namesSensitive(catalog))
	}
	report, err := j.statement.Trace(catalog)
	if err == nil && len(report.Columns) != len(described.names) {
		err = trace.Unknown("the database gives its result other columns")
	}
	if unknown, ok := errors.AsType[trace.Unknown](err); ok {
		return byOrigins(catalog, described, unknown.Error())
	}
	if err != nil {
		return verdict{}, err
	}
	v := verdict{names: described.names, ask: report.Ask}
	for i, column := range report.Columns {
		_, secret, err := catalog.judge(described.origins[i])
		if err != nil {
			return verdict{}, err
		}
		if secret && column.Secret == "" {
			v.ask = cmp.Or(v.ask, trace.Unknown("the database traces "+v.names[i]+" to a sensitive column").Error())
		}
		v.hidden = append(v.hidden, secret || column.Secret != "")
	}
	if db, ok := catalog.db.(*sqliteDB); ok && v.ask == "" {
		v.statement, v.ask, err = db.avoidSensitiveIndexes(catalog.ctx, catalog, j.statement, report)
	}
	return v, err
}

// byOrigins hides every column that the database does not vouch for.
func byOrigins(catalog *catalog, described description, ask string) (verdict, error) {
	readsSecrets := described.reads == nil
	for _, read := range described.reads {
		harmless, _, err := catalog.judge(read)
		if err != nil {
			return verdict{}, err
		}
		readsSecrets = readsSecrets || !harmless
	}
	v := verdict{names: described.names, ask: ask}
	for _, origin := range described.origins {
		harmless, _, err := catalog.judge(origin)
		if err != nil {
			return verdict{}, err
		}
		v.hidden = append(v.hidden, readsSecrets && (!harmless || !described.exact))
	}
	return v, nil
}

// namesSensitive warns the approver of a write, which could copy a sensitive
// value to where it is not masked.
func (j *job) namesSensitive(catalog *catalog) string {
	names := j.statement.Names()
	if i := slices.IndexFunc(names, func(name string) bool { return catalog.isSensitive(nil, name) }); i >= 0 {
		return "it names the sensitive column " + names[i]
	}
	return ""
}
