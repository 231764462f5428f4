//go:build unix

package sql

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// twins are two databases that differ only in their sensitive values. Whatever a
// rule approves must give the same answer on both, pseudonyms aside.
type twins [2]target

func newTwins(t testing.TB) twins {
	other := strings.NewReplacer("'zebra-one'", "'7'", "'zebra-two', NULL, '2", "'open-a', NULL, '2",
		"'zebra-two'", "'Ada'", "ada@", "zed@")
	return twins{newSQLite(t, fixture), newSQLite(t, other.Replace(fixture))}
}

var (
	pseudonym = regexp.MustCompile(`⟦[^⟧]*⟧`)
	unsteady  = regexp.MustCompile(`(?i)random|time|date|now|julian|epoch|current`)
)

func (pair twins) agree(t *testing.T, text string) (approved bool) {
	first := pair[0].query(text)
	if !first.ByRule() || first.Err != nil || unsteady.MatchString(text) {
		return false
	}
	second := pair[1].query(text)
	if second.Err == nil && !first.Truncated &&
		pseudonym.ReplaceAllString(first.String(), "") != pseudonym.ReplaceAllString(second.String(), "") {
		t.Errorf("%s\ndepends on sensitive values:\n%s\n%s", text, first, second)
	}
	return true
}

// grammar maps a symbol to its expansions, the first of which ends soonest.
var grammar = map[string][]string{
	"Q": {"select E as a, E as b from T", "select E a, E b from T where E > E", "select E a, E b from T order by K",
		"select * from (Q)",
		"select E a, count(*) b from T group by K", "select distinct E a, E b from T",
		"select a, b from (Q) union all select E, E from T",
		"with c(b, a) as (Q) select a, b from c order by K", "select x.* from (Q) x join orders on E = total",
		"select b a, a b from (Q) where a > 'b'"},
	"T": {"users", "users u", "(select id, label code, name from people)", "(select 1 id, a code, b name from (Q))"},
	"E": {
		"id", "name", "code", "name", "id", "'m'", "length(E)", "(E)", "not E", "E || E", "(select a from (Q))",
		"case when E > 'm' then 1 end",
	},
	"K": {"1", "2", "a", "+2", "(1)", "E", "b collate nocase"},
}

func generate(random *rand.Rand, text string, depth int) string {
	var out strings.Builder
	for _, r := range text {
		switch choices := grammar[string(r)]; {
		case choices == nil:
			out.WriteRune(r)
		case depth > 3:
			out.WriteString(generate(random, choices[0], depth))
		default:
			out.WriteString(generate(random, choices[random.IntN(len(choices))], depth+1))
		}
	}
	return out.String()
}

func TestApprovedQueriesRevealNothing(t *testing.T) {
	pair, random, approved := newTwins(t), rand.New(rand.NewPCG(1, 2)), 0
	for range 400 {
		if pair.agree(t, generate(random, "Q", 0)) {
			approved++
		}
	}
	if approved < 100 {
		t.Errorf("only %d queries were approved", approved)
	}
}

// Whatever the statement, hiding its values leaves all else as it was.
func FuzzHideValues(f *testing.F) {
	for line := range strings.Lines(shownValues + dodges + "\ninsert into users 'x' code values (1)") {
		line, postgres := strings.CutPrefix(strings.TrimSpace(line), "pg: ")
		f.Add(strings.TrimPrefix(line, "lite: "), postgres)
	}
	f.Fuzz(func(t *testing.T, text string, postgres bool) {
		dialect := trace.SQLite
		if postgres {
			dialect = trace.PostgreSQL
		}
		statement, err := trace.Parse(dialect, text)
		if err != nil {
			return
		}
		if got := statement.HideValues(byNames([]string{"code"}), strings.Clone); got != statement.Text {
			t.Errorf("%q became %q", statement.Text, got)
		}
	})
}

func FuzzApprovedQueriesRevealNothing(f *testing.F) {
	pair := newTwins(f)
	for _, db := range pair {
		db.Env.Limits.Time = time.Second
	}
	for line := range strings.Lines(ordinary + dodges) {
		f.Add(strings.TrimPrefix(strings.TrimSpace(line), "lite: "))
	}
	f.Fuzz(func(t *testing.T, text string) { pair.agree(t, text) })
}
