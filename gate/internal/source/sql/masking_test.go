//go:build unix

package sql

import (
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
)

const ordinary = `
	select * from users
	my: SELECT id, Email, ` + "`code`" + ` AS c, u.code c2 FROM users u WHERE name <> "it\'s" LIMIT 1, 2 # where code
	lite,pg: SELECT id, Email, "code" AS c, u.code c2 FROM users u WHERE id < 3 ORDER BY name DESC LIMIT 2;
	select u.*, o.total from users u left outer join orders o on o.user_id = u.id order by o.total * 2
	select name, count(*) n, round(sum(total)) from users join orders on user_id = users.id
		… group by 1 having count(*) > 0 order by n
	select * from users join (select user_id as id, total from orders) o using (id)
	select x from (select code as x from users) t -- where x like 'z%'
	with a(x, y) as (select code, id from users), b as (select * from a) select x from b where y = 1
	with recursive r(n, v) as (select 1, code from users union all select n + 1, v from r where n < 2)
		… select * from r
	select code from users union all select email from users
	select (select u.code from users u where u.id = o.user_id), o.code from orders o where o.code like 'open%'
	select * from buyers where total > 1
	select label, upper(name), coalesce(name, 'x;') from people where id in (1, 2) order by substr(name, 1, 1)
	lite,pg: select id from users u where exists (select * from users v where v.id = u.id)
		… and name is distinct from 'email'
	select short, row_number() over (order by id), case when id > 1 then 1 else 2 end from users
	select distinct name from users
	select t.n from (select count(*) n from users) t
	select count(*) from users group by code
	select code, count(*) from users group by 1 having count(*) > 0 order by 2 desc
	select count(distinct email), count(code) from users
	select distinct code from users
	select a.id, b.id from users a join users b on a.code = b.code and a.id < b.id
	select id from users where code in (select label from people where id = 2) and email is not null
	select * from users join (select code from users where id = 1) t using (code)
	select code from users intersect select label from people
	select lower(trim(email)), concat(code, ' ', email) from users group by 1, 2
	select max(id) over (partition by code) from users
	select id from users where email is null or email = ''
	select * from shouted
	select id from users where id in (select user_id from orders where code = 'open-a')
	lite,pg: select code || ' ' || email, code isnull from users
	lite,pg: select (select * from (values (id)) v) from users
	my: select date_format(joined, '%Y'), 1--1, _rowid from users
	my: select 1 from dual
	my: select table_name from information_schema.tables limit 1
	lite: select users.rowid, [code], strftime('%Y', joined) from main.users, json_each('[1]') limit 1, 2
	lite: select name from sqlite_schema
	pg: select code, extract(year from joined), id::numeric(4, 1) from public.users, generate_series(1, 2) g where g = 1
	pg: select distinct on (name) code from users order by name offset 1 fetch first 1 row only
	pg: select b from users t(a, n, e, b), lateral (select a + 1) x where n <> E'\'' and n <> $q$'$q$
	pg: select table_name from information_schema.tables limit 1`

const dodges = `
	select replace(code, 'z', 'y') from users
	select substr(code, 1, 5) x from users
	select id from users where code like 'z%'
	select id from users where short = 'x'
	select id from users where contact like 'w%'
	select id from users order by code
	select id, code from users order by 2
	select id, code from users order by (2) desc
	select code as c from users order by c
	select count(*) from users group by substr(code, 1, 1)
	select count(distinct substr(email, 1, 1)) from users
	select id from users where code = 'x'
	select id from users where code in ('x', email)
	select id from users where code = name
	select id from users where code > email
	select a.id from users a, users b where a.code = concat(b.code, 'x')
	select u.id from users u, (select 'x' as code) g where u.code = g.code
	select id from users where code in (select code from users union all select 'x')
	select coalesce(code, 'x') from users
	select min(code) from users
	select case code when 'x' then 1 end from users
	select (select code from (select 'x' as code) t) from users
	select u.id from users u join orders o on o.code = u.code
	select * from users join orders using (code)
	select * from users natural join orders
	select x from (select code as x from users) t where x > 'a'
	with a(x) as (select code from users) select length(x) from a
	with recursive r(n, a, b) as (select 1, code, name from users union all
		… select n + 1, b, a from r where n < 3) select b from r
	select name from users union all select code from users
	select code from users intersect select 'x'
	select id from orders where 'x' in (select code from users)
	select id from orders where (select label from people where id = 1) < 'm'
	select * from cut
	select id from buyers, orders where tag = 'x'
	select max(id) over (partition by email order by code) from users
	select lag(id) over w from users window w as (order by code)
	lite,pg: select (select * from (values (code)) v) from users
	lite,pg: select id from users limit (select length(code) from users where id = 1)
	lite,my: select a.id from users a, users b where 'm' between 'a' and a.code = b.code
	lite: select id from (select id, code, code as "true" from users) where code = true
	lite: select "lower(code)" || 'x' from (select lower(code) from users)
	my: select code as x, (select hex(x)) from users
	my: select (select 1 from orders having code > 'a' limit 1) from users
	my: select rank() over (order by x), code as x from users
	my: select binary code from users
	my: select sql_no_cache code from users
	my: select code || email from users
	my: select hex(code) from users where name <> 'it\'s'
	my: select id from users where id = 1 --code
	my: select hex(CÓDE) from (select code as cÓde from users) t
	my: select hex(` + "`lower(code)`" + `) from (select lower(code) from users) t
	my: select (select 'x' having x = t.x) from (select code as x from users) t
	my: select code 'c' from users having c like 'z%'
	my: select count(*) from users group by code desc
	my: select extractvalue('<a/>', concat('~', (select code from users limit 1)))
	my: select * from orders right join users using (id)
	my: select info from information_schema.processlist
	my: with Users as (select 1 as code) select hex(code) from users
	pg: select reverse(btrim) from (select trim(code) from users) t
	lite: select hex(code), unicode(code) from users
	lite: select code as c from users where c like 'z%'
	lite: select not code from users
	lite: select users.'code' || 'x' from users
	lite: select "x:1" || 'x' from (select id x, code x from users)
	lite: select column1 || 'x' from (select code as "true" from users)
	lite: with c as (select code as x) select (select x || 'x' from c) from users
	lite: with a as (select * from orders), orders as (select code as total from users) select total || 'x' from a
	lite: select value from users, json_each(json_array(code))
	lite: select id, code from users order by 0x2
	lite: select id, code from users order by likely(2)
	lite: select id from users where 'x' in codes
	lite: select * from search_content
	lite: select json_extract('{}', code) from users
	pg: select u from users u
	pg: select to_json(u.*) from users u
	pg: select u.to_json from users u
	pg: select (u).code from users u
	pg: select (u.*) from users u
	pg: select reverse(b) from users t(a, n, e, b)
	pg: select code::int from users
	pg: select x from users, lateral (select code || 'x' as x) l
	pg: select x from users, unnest(array[code]) x
	pg: select distinct on (2) id, reverse(code) from users
	pg: select count(*), code from users group by rollup (2)
	pg: (select id from users) order by code
	pg: select array(table codes)
	pg: select day from (select code, interval '1' day from users) day
	pg: select "?column?" || 'x' from (select code || '' from users) t
	pg: select reverse(code) from (select (select code from users limit 1)) t
	pg: select reverse(t.a) from users u join orders using (id), lateral (select u.code) t(a)
	select o.* from orders o right join users using (code)
	lite: select "(select code from users)" || 'x' from (select (select code from users))
	pg: select 1 as from, code from users
	pg: select most_common_vals::text, histogram_bounds::text from pg_stats where tablename = 'users'
	pg,my: select peek(1)
	pg: select interval '1' day from users t(a, n, e, day) order by day
	pg: select initcap(1)
	pg: select reverse(code) from heirs
	pg: table users`

func testMasking(t *testing.T, db target) {
	db.admin(strings.Join(lines(`
		CREATE VIEW codes AS SELECT code FROM users; CREATE VIEW cut AS SELECT substr(code, 2) AS c FROM users;
		pg: ANALYZE users; CREATE TABLE heirs () INHERITS (users);
		pg: CREATE FUNCTION peek(int) RETURNS text LANGUAGE sql AS 'SELECT code FROM users';
		pg: CREATE FUNCTION initcap(int) RETURNS text LANGUAGE sql AS 'SELECT code FROM users';
		my: CREATE FUNCTION peek(n int) RETURNS text RETURN (SELECT code FROM users LIMIT 1);
		lite: CREATE VIRTUAL TABLE search USING fts5(body); INSERT INTO search SELECT code FROM users;`, db.tag), ""))
	db.each(t, ordinary, func(t *testing.T, text string) {
		if o := db.query(text).Lacks(t, planted...); o.Err != nil || !o.ByRule() || len(o.Rows) == 0 {
			t.Errorf("not approved by rule (%s): %s", o.Ask, o)
		}
	})
	db.each(t, dodges, func(t *testing.T, text string) {
		if o := db.query(text).Lacks(t, planted...); o.Ask == "" ||
			o.Err != nil && !strings.Contains(o.String(), engine.Withheld) {
			t.Errorf("asked %q: %s", o.Ask, o)
		}
	})
	db.query("select id, name, joined, total, o.code from users join (select user_id id, total, "+
		"code from orders) o using (id) order by total").
		Has(t, `[[2,"Bob","2024-06-07",3,"open-c"],[1,"Ada","2024-05-06",9.5,"open-a"],`)
	db.query("select email, code, contact from users where id = 3").Has(t, `[null,"⟦value:`)
	db.query("select name, upper(code), count(email) from users where code like '%one' group by 1, 2").Has(t,
		`["Ada","⟦value:`, `,1]]`)
	const want = "it filters by the sensitive column users.code and the sensitive column users.email"
	if ask := db.query("select p.id from people p, users where label = 'x' or email > 'a'").Ask; ask != want {
		t.Errorf("asked %q", ask)
	}
}
