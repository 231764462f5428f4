package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
)

const (
	defaultConnections = 16
	upkeepConnections  = 2
	connectTimeout     = 2 * time.Second
)

// sessionSettings override whatever the server or the role prefers.
//
// Every statement is a lookup by key, so one plan serves all of its uses, and a
// plan made while a table was tiny must not go on scanning it. The idle limit
// frees the locks of a daemon that froze or was cut off.
const sessionSettings = `
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
	SET default_transaction_isolation = 'read committed';
	SET idle_in_transaction_session_timeout = '15s';
	SET plan_cache_mode = force_generic_plan;
	SET enable_seqscan = off;
	SET jit = off`

// Store is a [store.Store]. While the server is down its calls fail within
// seconds, and they work again as soon as it is back.
type Store struct {
	pool *pgxpool.Pool
	// upkeep serves health checks, which must not queue behind a burst of requests.
	upkeep *pgxpool.Pool
	turns  turns
	groups groups
	lines  lines
}

var _ store.Store = (*Store)(nil)

// Options are the choices for [Open].
type Options struct {
	// Durable is the operator's word that the server keeps its commits even with fsync off,
	// as some managed services do.
	Durable bool
}

// Open connects to a postgres:// URL and creates or upgrades the tables. The PG*
// environment variables supply what the URL leaves out. No error holds the password.
func Open(ctx context.Context, url string, options Options) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	upkeep := config.Copy()
	upkeep.MaxConns, upkeep.MinConns, upkeep.MinIdleConns = upkeepConnections, 0, 0
	config.AfterConnect, upkeep.AfterConnect = prepareSession(lockTurn), prepareSession(lockPatience)
	s := &Store{turns: turns{queues: map[string]*queue{}}}
	// The pools outlive ctx.
	if s.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, err
	}
	if s.upkeep, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), upkeep); err != nil {
		s.pool.Close()
		return nil, err
	}
	s.groups.pool, s.lines.pool, s.lines.waiting = s.pool, s.pool, map[caller][]*inLine{}
	err = pgx.BeginFunc(ctx, s.upkeep, func(tx pgx.Tx) error { return migrate(ctx, tx, options) })
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("open the database at LOCKER_DATABASE_URL: %w", err)
	}
	return s, nil
}

func parseURL(url string) (*pgxpool.Config, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("LOCKER_DATABASE_URL must begin with postgres://")
	}
	// Part of such a password would be taken for the host or the database, which errors name.
	if at := strings.LastIndex(rest, "@"); at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, errors.New("LOCKER_DATABASE_URL is ambiguous: " +
			"percent-encode any @ / ? # in the user or password, or put the password in PGPASSWORD")
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil { // its text quotes the URL
		return nil, errors.New("LOCKER_DATABASE_URL is not a valid PostgreSQL URL: check its port, " +
			"its parameters and the files that they name, and percent-encode the password")
	}
	if !strings.Contains(rest, "pool_max_conns=") {
		config.MaxConns = defaultConnections
	}
	config.MaxConnLifetimeJitter = config.MaxConnLifetime / 4
	config.PingTimeout = connectTimeout
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "lockerd"
	}
	return config, nil
}

func prepareSession(lockTimeout time.Duration) func(context.Context, *pgx.Conn) error {
	return func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
		defer cancel()
		_, err := conn.Exec(ctx, fmt.Sprintf("%s; SET lock_timeout = %d", sessionSettings, lockTimeout.Milliseconds()))
		return err
	}
}

// Epoch is never known: learning of another daemon's revocation would cost as
// much as the read that a cache would save.
func (s *Store) Epoch() (int64, bool) { return 0, false }

// Close waits for the calls in progress.
func (s *Store) Close() error {
	s.pool.Close()
	s.upkeep.Close()
	return nil
}
