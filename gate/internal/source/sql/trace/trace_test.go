package trace

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// everyTable answers each name with the same table.
type everyTable struct{}

func (everyTable) Table([]string) (*Table, error) {
	return &Table{Columns: []Column{
		{Name: "id", Places: []Place{{Column: "id"}}},
		{Name: "email", Secrets: Secrets{"email"}, Places: []Place{{Column: "email"}}},
	}}, nil
}

func (everyTable) Redefined(string) bool      { return false }
func (everyTable) Path(Place) Secrets         { return nil }
func (everyTable) Partly(Place, bool) Secrets { return nil }

func TestStatementBoundaries(t *testing.T) {
	for text, single := range map[string][3]bool{ // in SQLite, in PostgreSQL, in MySQL
		"select ';' ;; -- ;":              {true, true, true},
		"select 1 --\r; select 2":         {true, false, true},
		"select 1 --; select 2":           {true, true, false},
		"select 1 # ; select 2":           {false, false, true},
		"select 1 /* /* */ ; select */":   {false, true, false},
		"select 1 /*! , 2 */":             {true, true, false},
		"select 1 /*M!100000 , 2 */":      {true, true, false},
		"select /*+ SET_VAR(a=1) */ 1":    {true, true, false},
		`select e'\'; select 2 --'`:       {false, true, true},
		`select "\"; select 2 -- "`:       {false, false, true},
		"select $a$;$a$":                  {false, true, false},
		"select $a(';') ; select 2":       {false, false, false},
		"select e'a'\n'\\'; select 2 --'": {false, false, true},
		"select @a := 1":                  {false, true, false},
		"select 1.e email":                {false, false, false},
		"select load_file('a')":           {false, false, false},
		"select \uFEFFemail":              {false, false, false},
		"select 1\x00":                    {false, false, false},
		" -- nothing":                     {false, false, false},
		strings.Repeat("(", 1000):         {false, false, false},
	} {
		for dialect, want := range single {
			if _, err := Parse(Dialect(dialect), text); (err == nil) != want {
				t.Errorf("dialect %d, %q: %v", dialect, text, err)
			}
		}
	}
}

func TestWorkIsBounded(t *testing.T) {
	text := "with t0 as (select id from users)"
	for i := range 60 {
		text += fmt.Sprintf(", t%d as (select a.id from t%d a, t%[2]d b)", i+1, i)
	}
	statement, err := Parse(PostgreSQL, text+" select * from t60")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := statement.Trace(everyTable{}); !errors.Is(err, Unknown("it is too complex")) {
		t.Errorf("got %v", err)
	}
}

func FuzzTrace(f *testing.F) {
	f.Add("with recursive r(a) as (select email from u union all select a from r) select r.*, "+
		"count(*) n from r join u using (id) order by 1", uint8(SQLite))
	f.Add("select distinct on (1) (values (1)), x.id from (a join b on 1), "+
		"lateral unnest(c) x(id) group by 2 window w as ()", uint8(PostgreSQL))
	f.Add("update u set a = 1 where json_unquote(id->'$.a[0]') = '⟦value:aaaaaaaaaaaa⟧' limit 1", uint8(MySQL))
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		dialect := Dialect(choice % 3)
		statement, err := Parse(dialect, text)
		if err != nil {
			return
		}
		if again, err := Parse(dialect, statement.Text); err != nil || again.Text != statement.Text {
			t.Fatalf("%q does not parse to itself: %v", statement.Text, err)
		}
		statement.Bind(nil)
		statement.Touched()
		if _, err := statement.Trace(everyTable{}); err != nil && !errors.As(err, new(Unknown)) {
			t.Fatal(err)
		}
	})
}
