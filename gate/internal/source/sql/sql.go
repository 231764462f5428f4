// Package sql is the gate's source for SQLite, PostgreSQL, MySQL and MariaDB.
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
	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/mysql"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/postgres"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/sqlite"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
	"github.com/padlock-kit/padlock/internal/setting"
)

// Kind returns the kind "sql".
func Kind() source.Kind {
	return source.Kind{
		Name:    "sql",
		Summary: "A SQLite, PostgreSQL, MySQL or MariaDB database",
		Example: "padlock gate add sql app --dsn sqlite:app.db",
		Ops:     []agent.Op{agent.SQLQuery, agent.SQLExecute, agent.SQLSchema},
		New:     func() source.Source { return &settings{} },
	}
}

const (
	sqliteEngine   = "sqlite"
	postgresEngine = "postgres"
	mysqlEngine    = "mysql"
)

const dsnForms = "sqlite:FILE, postgres://USER:PASSWORD@HOST/DATABASE or mysql://USER:PASSWORD@HOST/DATABASE"

type settings struct {
	Engine string `toml:"engine" comment:"sqlite, postgres or mysql. A server's address is kept with its password."`
	File   string `toml:"file,omitempty" comment:"The SQLite database."`

	dsn string
}

func (s *settings) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&s.dsn, "dsn", "", dsnForms)
	setting.BindEnv(flags, "dsn", "PADLOCK_GATE_DSN")
}

func (s *settings) Probe(ctx context.Context) (findings source.Findings, err error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(s.dsn), ":")
	secret := ""
	switch strings.ToLower(scheme) {
	case "sqlite", "sqlite3":
		s.Engine = sqliteEngine
		s.File, err = setting.ExpandPath(strings.TrimPrefix(rest, "//"))
		if err == nil {
			s.File, err = filepath.Abs(s.File)
		}
	case "postgres", "postgresql":
		s.Engine, secret = postgresEngine, "postgres:"+rest
	case "mysql", "mariadb":
		s.Engine, secret = mysqlEngine, "mysql:"+rest
	default:
		err = errors.New("give --dsn, or set PADLOCK_GATE_DSN, as " + dsnForms)
	}
	if err != nil {
		return findings, err
	}
	findings, err = s.inventory(ctx, secret)
	findings.Secret = secret
	return findings, err
}

// Columns makes the settings a [source.Lister].
func (s *settings) Columns(ctx context.Context, secret string) ([]string, error) {
	findings, err := s.inventory(ctx, secret) // The keys inside JSON are known only from samples.
	return findings.Columns, err
}

func (s *settings) Check(secret string) (source.Target, error) {
	switch {
	case s.Engine == postgresEngine:
		return postgres.Target(secret)
	case s.Engine == mysqlEngine:
		return mysql.Target(secret)
	case s.Engine != sqliteEngine:
		return source.Target{}, fmt.Errorf("engine is %q; write %q, %q or %q",
			s.Engine, sqliteEngine, postgresEngine, mysqlEngine)
	case !filepath.IsAbs(s.File):
		return source.Target{}, errors.New("file must be the absolute path of a SQLite database")
	}
	return source.Target{Label: "SQLite " + s.File}, nil
}

func (s *settings) Plan(env source.Env, request agent.Request) (source.Plan, error) {
	policy := newPolicy(env)
	if request.Op == agent.SQLSchema {
		return s.planSchema(env, policy, request.Table), nil
	}
	return s.planStatement(env, policy, request)
}

func (s *settings) dialect() trace.Dialect {
	switch s.Engine {
	case postgresEngine:
		return trace.PostgreSQL
	case mysqlEngine:
		return trace.MySQL
	}
	return trace.SQLite
}

func (s *settings) open(ctx context.Context, secret string, writable bool) (engine.Conn, error) {
	switch s.Engine {
	case postgresEngine:
		return postgres.Open(ctx, secret, writable)
	case mysqlEngine:
		return mysql.Open(ctx, secret, writable)
	}
	return sqlite.Open(ctx, s.File, writable)
}
