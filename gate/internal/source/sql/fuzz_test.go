//go:build unix

package sql

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/gate/internal/source/internal/sourcetest"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// twins are two databases that differ only in their sensitive values. The same
// rows have equal values in both, since pseudonyms show that much. Whatever a rule
// approves must give the same answer on both, pseudonyms aside.
type twins [2]target

const documents = `
	lite,my: CREATE TABLE docs (id integer PRIMARY KEY, body text, note text);
	pg: CREATE TABLE docs (id integer PRIMARY KEY, body jsonb, note text);
	INSERT INTO docs VALUES (1, '{"kind": "a", "password": "zebra-three"}',
		'a long and harmless note by ada@example.net'),
		(2, '{"kind": "z", "password": "zebra-four"}', 'plain');`

func newTwins(t testing.TB, create create) twins {
	other := strings.NewReplacer("'zebra-one'", "'open-z'", "'zebra-two'", "'open-a'", "ada@", "zed@",
		"zebra-three", "7", "zebra-four", "kind")
	const statements = fixture + documents
	return twins{create(t, statements, fixtureFlags...), create(t, other.Replace(statements), fixtureFlags...)}
}

var (
	pseudonym = regexp.MustCompile(`⟦[^⟧]*⟧`)
	unsteady  = regexp.MustCompile(`(?i)rand|time|cur|now|julian|epoch|sysdate|utc|schema|database|pg_|\bage\b`)
	// A query that groups by masked values may show their order: see docs/gate-sql.md.
	picksByOrder = regexp.MustCompile(`(?i)limit|fetch|offset|over|_agg|group_|distinct on`)
)

// answer is an outcome without its pseudonyms, and without the order of its rows
// if the query compares masked values.
func answer(o sourcetest.Outcome, ordered bool) string {
	if o.Err != nil {
		return "an error"
	}
	var rows []string
	for _, row := range o.Rows {
		rows = append(rows, pseudonym.ReplaceAllString(fmt.Sprintf("%s", row), "#"))
	}
	if !ordered {
		slices.Sort(rows)
	}
	return strings.Join(rows, "\n")
}

// compare returns what a query gives away, if anything, and whether a rule
// approved it and both databases answered.
func (pair twins) compare(text string) (leak string, answered bool) {
	first := pair[0].query(text)
	if !first.ByRule() || unsteady.MatchString(text) {
		return "", false
	}
	second := pair[1].query(text)
	compares := pair.compares(text)
	switch {
	case !second.ByRule():
		return "only one database asks: " + second.Ask, false
	case first.Truncated && second.Truncated, compares && picksByOrder.MatchString(text):
		return "", false
	case answer(first, !compares) != answer(second, !compares):
		return fmt.Sprintf("the answers differ:\n%s\n%s", first, second), false
	case slices.ContainsFunc([]string{"zebra-", "ada@"}, func(value string) bool {
		return strings.Contains(first.String(), value) && !strings.Contains(text, value)
	}):
		return "a value shows: " + first.String(), false
	}
	return "", first.Err == nil
}

func (pair twins) compares(text string) bool {
	db := pair[0]
	s := db.Source.(*settings)
	statement, err := trace.Parse(s.dialect(), text)
	if err != nil {
		return false
	}
	c, err := s.connect(context.Background(), db.Env.Secret, newPolicy(db.Env), false)
	if err != nil {
		return false
	}
	defer c.db.Close()
	report, _ := statement.Trace(c)
	return report.Compares
}

// grammar maps a symbol to its expansions, the first of which ends soonest. E is
// text and C is a condition, so that every dialect accepts most of the queries.
var grammar = map[string][]string{
	"Q": {
		"select E as a, E as b from T", "select E a, E b from T where C", "select E a, E b from T order by K",
		"select * from (Q) s", "select * from (Q) s", "select a, cast(count(*) as char(9)) b from (Q) s group by a",
		"select distinct E a, E b from T", "select a, b from (Q) s union all select E, E from T",
		"select a, b from (Q) s intersect select E, E from T", "with c(b, a) as (Q) select a, b from c order by K",
		"select x.* from (Q) x join (Q) y on x.a = y.b", "select b a, a b from (Q) s where a > 'b'",
		"select a, b from (Q) s join (select a from (Q) r) y using (a)",
		"select J a, note b from docs", "select J a, 'x' b from docs where J > 'm'",
	},
	"T": {
		"users", "users u", "(select id, label code, name from people) p",
		"(select 1 id, a code, b as name from (Q) s) v",
	},
	"E": {
		"name", "name", "code", "code", "'m'", "(E)", "lower(E)", "substr(E, 2)", "concat(E, ' ', E)", "coalesce(E, E)",
		"(select max(a) from (Q) s)", "case when C then 'y' else 'n' end",
	},
	"C": {
		"id > 1", "E = E", "E > E", "E is null", "not C", "C and C", "(C or C)", "E in (select a from (Q) s)",
		"E between E and E", "E like 'z%'",
	},
	"K": {"1", "2", "a", "b desc", "(1)", "lower(a)"},
}

// paths are the expansions of J, which each dialect writes in its own way.
var paths = map[string][]string{
	lite: {"body ->> 'kind'", "body ->> '$.password'", "substr(body, 20)", "substr(note, 29, 3)"},
	pg:   {"body ->> 'kind'", "body #>> '{password}'", "substr(body::text, 20)", "substr(note, 29, 3)"},
	my:   {"json_value(body, '$.kind')", "json_extract(body, '$.password')", "substr(body, 20)", "substr(note, 29, 3)"},
}

func generate(random *rand.Rand, tag, text string, depth int) string {
	var out strings.Builder
	for _, r := range text {
		switch choices := grammar[string(r)]; {
		case r == 'J':
			out.WriteString(paths[tag][random.IntN(len(paths[tag]))])
		case choices == nil:
			out.WriteRune(r)
		case depth > 2 && r == 'E':
			out.WriteString(choices[random.IntN(4)])
		case depth > 2:
			out.WriteString(generate(random, tag, choices[0], depth))
		default:
			out.WriteString(generate(random, tag, choices[random.IntN(len(choices))], depth+1))
		}
	}
	return out.String()
}

func TestApprovedQueriesRevealNothing(t *testing.T) {
	onEachEngine(t, func(t *testing.T, create create) {
		pair, random, answered := newTwins(t, create), rand.New(rand.NewPCG(1, 2)), 0
		const queries = 48
		for range queries {
			text := generate(random, pair[0].tag, "Q", 0)
			leak, ok := pair.compare(text)
			if leak != "" {
				t.Errorf("%s\n%s", text, leak)
			}
			if ok {
				answered++
			}
		}
		if answered < queries/6 {
			t.Errorf("only %d queries were approved and answered", answered)
		}

		// The comparison must notice a column that is left in clear, and a database that fails.
		for _, db := range pair {
			db.Env.Sensitive = nil
		}
		if leak, _ := pair.compare("select id from users where code > 'p'"); leak == "" {
			t.Error("a filter on an unmarked column was not noticed")
		}
		pair[1].admin("DROP TABLE docs")
		if leak, _ := pair.compare("select id from docs"); leak == "" {
			t.Error("the failure of one database was not noticed")
		}
	})
}

// Whatever the statement, hiding its values leaves all else as it was.
func FuzzHideValues(f *testing.F) {
	for dialect, tag := range []string{lite, pg, my} {
		for _, line := range lines(shownValues+dodges+"\ninsert into users 'x' code values (1)", tag) {
			f.Add(line, uint8(dialect))
		}
	}
	known := trace.Sensitivity{Column: (&policy{sensitive: []string{"code"}}).mayBeSensitive}
	f.Fuzz(func(t *testing.T, text string, dialect uint8) {
		statement, err := trace.Parse(trace.Dialect(dialect%3), text)
		if err != nil {
			return
		}
		if got := statement.HideValues(known, strings.Clone); got != statement.Text {
			t.Errorf("%q became %q", statement.Text, got)
		}
	})
}

func FuzzSQLiteRevealsNothing(f *testing.F)     { fuzzTwins(f, lite) }
func FuzzPostgreSQLRevealsNothing(f *testing.F) { fuzzTwins(f, pg) }
func FuzzMariaDBRevealsNothing(f *testing.F)    { fuzzTwins(f, my) }

// fuzzTwins tries a mutated statement, and one that the grammar makes from a seed.
func fuzzTwins(f *testing.F, tag string) {
	pair := newTwins(f, engines[tag](f))
	for _, db := range pair {
		db.Env.Limits.Time = 10 * time.Second
	}
	for i, line := range lines(ordinary+dodges, tag) {
		if i%15 == 0 { // Other tests run every line.
			f.Add(line, uint64(i))
		}
	}
	f.Fuzz(func(t *testing.T, text string, seed uint64) {
		for _, text := range []string{text, generate(rand.New(rand.NewPCG(seed, 0)), tag, "Q", 0)} {
			if leak, _ := pair.compare(text); leak != "" {
				t.Errorf("%s\n%s", text, leak)
			}
		}
	})
}
