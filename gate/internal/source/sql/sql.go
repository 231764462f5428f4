// Package sql is the gate's source for SQLite and PostgreSQL.
//
// The database holds a read to reading. Package trace decides which columns of
// the result are hidden and whether a person must be asked, and the database's
// own account of the result is a second opinion.
package sql

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
	"github.com/padlock-kit/padlock/internal/setting"
)

// Kind returns the kind "sql".
func Kind() source.Kind {
	return source.Kind{
		Name:    "sql",
		Summary: "A SQLite or PostgreSQL database",
		Example: "padlock gate add sql app --dsn sqlite:app.db",
		Ops:     []agent.Op{agent.SQLQuery, agent.SQLExecute, agent.SQLSchema},
		New:     func() source.Source { return &settings{} },
	}
}

const (
	sqliteEngine   = "sqlite"
	postgresEngine = "postgres"

	// maxValue bounds what the console holds of one SQLite value or PostgreSQL row.
	maxValue = 32 << 20
)

type settings struct {
	Engine string `toml:"engine" comment:"sqlite or postgres. The address of a PostgreSQL server is kept with its password."`
	File   string `toml:"file,omitempty" comment:"The SQLite database."`

	dsn string
}

func (s *settings) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&s.dsn, "dsn", "", "sqlite:FILE, or postgres://USER:PASSWORD@HOST/DATABASE")
	setting.BindEnv(flags, "dsn", "PADLOCK_GATE_DSN")
}

func (s *settings) Probe(ctx context.Context) (findings source.Findings, err error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(s.dsn), ":")
	switch strings.ToLower(scheme) {
	case "sqlite", "sqlite3":
		s.Engine = sqliteEngine
		if s.File, err = filepath.Abs(strings.TrimPrefix(rest, "//")); err != nil {
			return findings, err
		}
	case "postgres", "postgresql":
		s.Engine, findings.Secret = postgresEngine, "postgres:"+rest
	default:
		return findings, errors.New("give --dsn sqlite:FILE or --dsn postgres://USER:PASSWORD@HOST/DATABASE, " +
			"or set PADLOCK_GATE_DSN")
	}
	db, err := s.open(ctx, findings.Secret, false)
	if err != nil {
		return findings, err
	}
	defer db.close()
	findings.Sensitive, findings.Notes, err = findSensitive(ctx, db)
	return findings, err
}

func (s *settings) Check(secret string) (source.Target, error) {
	switch {
	case s.Engine == postgresEngine:
		return postgresTarget(secret)
	case s.Engine != sqliteEngine:
		return source.Target{}, fmt.Errorf("engine is %q; write %q or %q", s.Engine, sqliteEngine, postgresEngine)
	case !filepath.IsAbs(s.File):
		return source.Target{}, errors.New("file must be the absolute path of a SQLite database")
	}
	return source.Target{Label: "SQLite " + s.File}, nil
}

func (s *settings) Plan(env source.Env, request agent.Request) (source.Plan, error) {
	if request.Op == agent.SQLSchema {
		return s.planSchema(env, request.Table), nil
	}
	statement, err := trace.Parse(s.dialect(), request.SQL)
	if err != nil {
		return source.Plan{}, err
	}
	job := &job{
		settings: s, env: env, statement: statement, writes: request.Op == agent.SQLExecute,
		known: byNames(env.Sensitive),
	}
	plan := source.Plan{Risk: source.Read, Action: statement.Text, Shown: job.shown, Inspect: job.inspect, Run: job.run}
	switch {
	case !job.writes && statement.Effect != trace.Reads:
		return source.Plan{}, errors.New("sql_query only reads; send this statement with sql_execute")
	case statement.Effect == trace.ChangesSchema:
		plan.Risk = source.DDL
	case job.writes:
		plan.Risk = source.Write
	}
	return plan, nil
}

func (s *settings) dialect() trace.Dialect {
	if s.Engine == postgresEngine {
		return trace.PostgreSQL
	}
	return trace.SQLite
}

func (s *settings) open(ctx context.Context, secret string, writable bool) (database, error) {
	if s.Engine == postgresEngine {
		return openPostgres(ctx, secret, writable)
	}
	return openSQLite(ctx, s.File, writable)
}
