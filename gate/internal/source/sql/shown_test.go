//go:build unix

package sql

import (
	"regexp"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/gate/agent"
)

// What stands between « and » must be hidden, and nothing else. Between ‹ and ›
// it is hidden only until the catalogue is read, and between ⟨ and ⟩ only after.
const shownValues = `
	update users set code = '«it''s»', name = 'Al' where id = 7 and name not like 'x%' or id between 1 and 2
	update users set name = name || '+' where id in (1, 2)
	update users set code = case when id = 1 then '«a»' else lower('«b»') end, email = ''
	lite,pg: update users set (name, code) = ('«a»', '«b»')
	lite,pg: update users set code = v.x from (select '«a»' as x) v where users.id = 1
	update orders set code = '‹open›' where id = 1
	my: insert into users (id, code) values (8, "«a\"»") on duplicate key update code = '«c»'
	lite,pg: insert into users (id, code, name) values (8, '«a»', 'Al'), (9, upper('«b»'), 'Bo')
		… on conflict (id) do update set code = '«c»'
	insert into orders values (‹9›, ‹1›, ‹2.5›, '‹open›')
	insert into orders (id, total) values (9, 2.5)
	insert into users (id, code) select «8», '«a»'
	delete from users where '«a»' = code or code in ('«b»', '«c»') or code between '«d»' and '«e»'
	select u.id from users u where substr(u.code, 1, 3) = '«zeb»' and u.id > 1 order by 1 limit 5
	select id from (select id, code c from users) t where c = '«a»' and id = 1
	with t(name) as (select code from users) select * from t where name = '«a»'
	select * from (select name from users union select code from users) t where name = '«a»'
	select id from people where label = '⟨a⟩' and id = 1
	lite,my: select id from users where json_extract(code, '$.password') = '«a»'
	pg: select id from users where code::json -> 'a' ->> 'password' = '«a»'
	lite,my: select id from orders where json_extract(total, '$.password') like '«a»'
	lite: select id from orders where total ->> 'password' like '«a»'
	select id from users where short = '⟨a⟩'
	create table staff (plan varchar(20) default 'free', password text default '«a»')
	lite: insert into users values (‹8›, '‹Al›', '«a»', x'«61»', «5», null)
	lite: update "users" set "code" = "«a»", name = "b" where code in ("«c»")
	pg: update users set code = $q$«a»$q$, email = E'«b\'»' where id = 1
	pg: select a from users t(a, b, c, d) where d = '«a»'`

func testShownValues(t *testing.T, db target) {
	pseudonyms := regexp.MustCompile(`⟦\w+:\w+⟧`)
	unmark := strings.NewReplacer("«", "", "»", "", "‹", "", "›", "", "⟨", "", "⟩", "").Replace
	db.each(t, shownValues, func(t *testing.T, marked string) {
		plan, err := db.Source.Plan(db.Env, agent.Request{Op: agent.SQLExecute, SQL: unmark(marked)})
		if err != nil {
			t.Fatal(err)
		}
		expect := func(hidden string) {
			t.Helper()
			want := unmark(regexp.MustCompile(hidden).ReplaceAllString(marked, "#"))
			if got := pseudonyms.ReplaceAllString(plan.Shown(), "#"); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		expect(`«.*?»|‹.*?›`)
		if _, err := plan.Inspect(t.Context()); err != nil {
			t.Fatal(err)
		}
		expect(`«.*?»|⟨.*?⟩`)
	})
}
