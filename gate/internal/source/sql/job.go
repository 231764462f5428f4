package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// job is one statement on its way through inspection and approval.
type job struct {
	settings  *settings
	env       source.Env
	policy    *policy
	statement *trace.Statement
	values    map[string][]string // behind the statement's pseudonyms
	writes    bool

	// Inspection fills these in.
	asks     []string
	known    trace.Sensitivity
	estimate *source.Estimate
}

func (s *settings) planStatement(env source.Env, p *policy, request agent.Request) (source.Plan, error) {
	statement, err := trace.Parse(s.dialect(), request.SQL)
	if err != nil {
		return source.Plan{}, err
	}
	j := &job{
		settings: s, env: env, policy: p, statement: statement, values: map[string][]string{},
		writes: request.Op == agent.SQLExecute, known: trace.Sensitivity{Column: p.mayBeSensitive},
	}
	plan := source.Plan{
		Risk: source.Read, Action: statement.Text, Shown: j.shown,
		Inspect: func(ctx context.Context) (string, error) {
			err := j.inspect(ctx)
			return p.unlinked.Text(strings.Join(j.asks, "; ")), err
		},
		Run: j.run,
	}
	switch {
	case !j.writes && statement.Effect != trace.Reads:
		return source.Plan{}, errors.New("sql_query only reads; send this statement with sql_execute")
	case statement.Effect == trace.ChangesSchema:
		plan.Risk = source.DDL
	case j.writes:
		plan.Risk = source.Write
	}
	if statement.Effect == trace.ChangesRows {
		plan.Estimate = func() *source.Estimate { return j.estimate }
	}
	for _, pseudonym := range statement.Pseudonyms() {
		given, err := env.Resolve(pseudonym)
		if err != nil {
			return source.Plan{}, err
		}
		j.values[pseudonym] = append([]string{given.Value}, given.Spellings...)
	}
	return plan, nil
}

func (j *job) inspect(ctx context.Context) error {
	c, err := j.settings.connect(ctx, j.env.Secret, j.policy, false)
	if err != nil {
		return err
	}
	defer c.db.Close()
	v, err := j.examine(c)
	if err != nil {
		return err
	}
	known, err := c.sensitivity(j.statement)
	if err != nil {
		return err
	}
	j.asks, j.known = v.asks, known
	j.known.Used = len(v.asks) > 0 && j.statement.Effect == trace.Reads
	if j.statement.Effect == trace.ChangesRows {
		j.estimate = j.estimateRows(c)
	}
	return nil
}

// estimateTime bounds how long a ticket waits for its estimate.
const estimateTime = 3 * time.Second

// estimateRows asks the database how many rows the write will change. It returns
// nil if the database cannot say.
func (j *job) estimateRows(c *catalog) *source.Estimate {
	bound := j.statement.Bind(j.values)
	query, atMost := bound.Text, false
	if c.dialect != trace.PostgreSQL {
		// The others plan a write only where they could run it, so they get the query for its rows.
		matching, all, rows := j.statement.Touched()
		if rows > 0 {
			return &source.Estimate{Rows: int64(rows)}
		}
		query, atMost = all, true
		if parsed, err := trace.Parse(c.dialect, matching); err == nil && c.mayEvaluate(parsed) {
			query, atMost = parsed.Bind(j.values).Text, false
		}
	}
	if query == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.ctx, min(estimateTime, j.env.Limits.Time/2))
	defer cancel()
	estimate, err := c.db.Estimate(ctx, query)
	if err != nil {
		return nil
	}
	estimate.AtMost = estimate.AtMost || atMost
	return &estimate
}

// mayEvaluate reports whether the database may work on a query that nobody has
// approved. The agent gets none of its result, but can tell how long it takes.
func (c *catalog) mayEvaluate(query *trace.Statement) bool {
	report, err := query.Trace(c)
	return err == nil && query.Effect == trace.Reads && (len(report.Asks) == 0 || query.OnlyCompares())
}

func (j *job) run(ctx context.Context, out *source.Output) error {
	c, err := j.settings.connect(ctx, j.env.Secret, j.policy, j.writes)
	if err != nil {
		return err
	}
	defer c.db.Close()
	// The schema may have changed while the request waited for its decision.
	v, err := j.examine(c)
	if err != nil {
		return err
	}
	for _, ask := range v.asks {
		if !j.writes && !slices.Contains(j.asks, ask) {
			return fmt.Errorf("the database changed, and now %s; send the query again", ask)
		}
	}
	result := newResult(c, v, j.env, out)
	changed, err := c.db.Run(ctx, j.statement.Bind(j.values), result)
	switch {
	case err != nil && ctx.Err() != nil:
		return j.stopped(ctx)
	case err != nil && (j.writes || len(v.asks) > 0 || v.handlesMasked || len(j.values) > 0):
		return c.db.Withhold(err)
	case err != nil:
		return err
	}
	result.flush()
	if !j.writes {
		return nil
	}
	if j.statement.Effect == trace.ChangesRows {
		out.Fact("rows_affected", source.Int(changed))
	}
	return c.db.Commit(ctx)
}

func (j *job) stopped(ctx context.Context) error {
	outcome := "and changed nothing"
	if j.writes && j.settings.Engine == mysqlEngine {
		outcome = "and rolled back, unless it changed the schema or a table without transactions"
	}
	return fmt.Errorf("the statement was stopped %s; narrow it, or raise the profile's timeout: %w", outcome, ctx.Err())
}
