//go:build unix

package sql

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/internal/sourcetest"
)

const shop = `
	CREATE TABLE customer (id bigint PRIMARY KEY, first_name text, last_name text, address text, pw_hash text,
		totp text, passport_no text, cell_number text, email varchar(80), plan text, grade text);
	INSERT INTO customer VALUES
		(1, 'Quentin', 'O''Quill', '9 Quarry Lane', 'qhash', 'QSEED', 'Q1234', 'q55', 'q@example.org', 'pro', 'gold'),
		(2, 'Quentin', 'Quade', '4 Quay Road', 'qhash2', 'QSEED2', 'Q5678', 'q56', 'r@example.org', 'free', 'tin'),
		(1790000000000000001, 'Queenie', 'Quade', NULL, NULL, NULL, NULL, NULL, NULL, 'free', 'tin');
	CREATE TABLE product (id integer PRIMARY KEY, name text); INSERT INTO product VALUES (1, 'Kettle'), (2, 'Quade');
	CREATE TABLE settings (name varchar(40), value text);
	INSERT INTO settings VALUES ('smtp_password', 'quiet words'), ('theme', 'dark');
	CREATE TABLE changes (id integer PRIMARY KEY, summary text);
	lite,my: CREATE TABLE events (id integer PRIMARY KEY, payload json, raw blob);
	pg: CREATE TABLE events (id integer PRIMARY KEY, payload jsonb, raw bytea);
	INSERT INTO events VALUES (1, '{"type": "login", "password": "quince", "dbPass": "quark", "tags": ["a"],
		…"customer": {"name": "Quentin", "plan": "pro"}, "note": "from q@example.org",
		…"headers": [{"name": "Authorization", "value": "quasar"}]}', 'quartz');`

var personal = []string{
	"Quentin", "Quill", "Quarry", "qhash", "QSEED", "Q1234", "q55", "@example", "quiet", "quince", "quark", "quartz",
	"71756172747a", "quasar",
}

func TestPrivateByDefault(t *testing.T) {
	onEachEngine(t, func(t *testing.T, create create) {
		rows := "\nINSERT INTO changes VALUES (0, 'upgrade, asked for by ada@example.org')"
		for i := range 50 {
			rows += fmt.Sprintf(", (%d, 'tidy up')", i+1)
		}
		db := create(t, shop+rows)
		for _, test := range []struct {
			name string
			run  func(*testing.T, target)
		}{
			{"personal columns", testPersonalColumns}, {"JSON paths", testJSONPaths},
			{"key-value rows", testKeyValueRows},
			{"mostly harmless", testMostlyHarmless}, {"made-up values", testMadeUpValues},
			{"pseudonyms", testPseudonyms},
			{"estimates", testEstimates}, {"order", testOrder}, {"renames", testRenames},
		} {
			t.Run(test.name, func(t *testing.T) { test.run(t, db) })
		}
	})
}

// byRule runs a query that must be answered with no person asked, and with nothing personal in clear.
func (db target) byRule(t *testing.T, text string) sourcetest.Outcome {
	t.Helper()
	o := db.query(text).Lacks(t, personal...)
	if !o.ByRule() || o.Err != nil {
		t.Errorf("%s\nwas not approved by rule (%s): %s", text, o.Ask, o)
	}
	return o
}

// asked runs a query that must be asked, for a reason that holds this text.
func (db target) asked(t *testing.T, text, reason string) sourcetest.Outcome {
	t.Helper()
	o := db.query(text)
	if !strings.Contains(o.Ask, reason) {
		t.Errorf("%s\nwas asked %q, want %q: %s", text, o.Ask, reason, o)
	}
	return o
}

// inspected returns the plan of a write as its approver gets it.
func (db target) inspected(t *testing.T, text string) source.Plan {
	t.Helper()
	plan, err := db.Source.Plan(db.Env, agent.Request{Op: agent.SQLExecute, SQL: text})
	if err == nil {
		_, err = plan.Inspect(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func firstText(t *testing.T, o sourcetest.Outcome) (text string) {
	t.Helper()
	if len(o.Rows) == 0 || json.Unmarshal(o.Rows[0][0], &text) != nil {
		t.Fatalf("no text in %s", o)
	}
	return text
}

func testPersonalColumns(t *testing.T, db target) {
	want := []string{
		"customer.first_name", "customer.last_name", "customer.address", "customer.pw_hash", "customer.totp",
		"customer.passport_no", "customer.cell_number", "customer.email", "events.raw",
	}
	if !slices.Equal(db.marks(), want) || slices.ContainsFunc(db.Findings.Marked,
		func(mark source.Mark) bool { return mark.Reason == "" }) {
		t.Errorf("marked %v", db.Findings.Marked)
	}
	if !slices.Contains(db.Findings.Columns, "events.payload.customer.plan") {
		t.Errorf("listed %v", db.Findings.Columns)
	}
	// A profile from before these defaults lists none of the columns.
	listed := db.Env.Sensitive
	defer func() { db.Env.Sensitive = listed }()
	db.Env.Sensitive = nil
	db.byRule(t, "select * from customer").Has(t, `"pro","gold"`, `["1790000000000000001",`, "⟦secret:")
	db.byRule(t, "select name from product").Has(t, "Kettle")
	db.byRule(t, "select raw from events")
	db.asked(t, "select substr(pw_hash, 2) from customer", "customer.pw_hash").Has(t, "⟦secret:")
	db.asked(t, "select length(raw) from events", "events.raw")
}

func testJSONPaths(t *testing.T, db target) {
	db.admin(strings.Join(lines(`
		lite,my: ALTER TABLE events ADD COLUMN p text AS (json_extract(payload, '$.dbPass'))
		pg: ALTER TABLE events ADD COLUMN p text GENERATED ALWAYS AS (payload->>'dbPass') STORED`, db.tag), ""))
	db.byRule(t, "select p from events").Has(t, "⟦")
	db.admin("ALTER TABLE events DROP COLUMN p")
	db.each(t, `
		select payload from events
		lite,pg: select payload->>'password', payload -> 'dbPass', payload->'customer'->>'name' from events
		lite,pg: select p->>'name', p from (select payload->'customer' as p from events) t
		lite,pg: select payload->'headers'->0->>'value', payload->>'note' from events
		select payload from events union all select payload from events
		lite,my: select json_extract(payload, '$.customer') from events union all select name from product
		lite,pg: select payload->>'password', count(*) from events group by 1
		lite,my: select json_extract(payload, '$.password'), json_extract(payload, '$."customer".name') from events
		my: select json_unquote(json_extract(payload, '$.dbPass')) from events
		my: select json_value(payload, '$.headers[0].value') from events
		pg: select payload #>> '{customer,name}', payload['password'], payload::json->>'password' from events
		pg: select jsonb_extract_path_text(payload, 'password') from events`,
		func(t *testing.T, text string) { db.byRule(t, text).Has(t, "⟦") })
	db.each(t, `
		lite,pg: select upper(payload->'customer'->>'plan') from events where payload->>'type' = 'login'
		pg: select upper((payload->'customer'->>'plan')::text) from events where payload->>'type' like 'log%'
		lite,my: select upper(json_extract(payload, '$.customer.plan')) from events`,
		func(t *testing.T, text string) { db.byRule(t, text).Has(t, "PRO") })
	db.each(t, `
		lite,pg: select id from events where payload->>'password' = 'x'
		lite,pg: select substr(payload->>'note', 1, 7) from events
		lite,pg: select payload->>('pass' || 'word') from events
		lite: select value from events, json_each(payload)
		lite: select json_extract(payload, '$.type', '$.password') from events
		pg: select value from events, jsonb_each_text(payload)
		pg: select id from events where payload @> '{"a": 1}'
		my: select json_extract(payload, '$.*') from events
		my: select id from events where json_value(payload, '$.password') > 'q'`,
		func(t *testing.T, text string) { db.asked(t, text, "events.payload").Lacks(t, personal...) })
}

func testKeyValueRows(t *testing.T, db target) {
	db.byRule(t, "select * from settings").Has(t, `["smtp_password","⟦secret:`, `["theme","dark"]`)
	db.byRule(t, "select v from (select value as v from settings where name like 'smtp%') t").Has(t, "⟦")
	db.byRule(t, "select value from settings union all select name from product")
	plan := db.inspected(t, "update settings set value = 'newer' where name = 'smtp_password'")
	if shown := plan.Shown(); strings.Contains(shown, "newer") || !strings.Contains(shown, "smtp_password") {
		t.Errorf("the ticket shows %s", shown)
	}
	db.asked(t, "select upper(value) from settings", "settings.value").Lacks(t, "QUIET")
	db.asked(t, "select name from settings where value like 'q%'", "settings.value")
	db.asked(t, "select value from settings union all select 'guess'", "settings.value").Lacks(t, "quiet")
}

func testMostlyHarmless(t *testing.T, db target) {
	if !strings.Contains(strings.Join(db.Findings.Notes, "\n"), "changes.summary") {
		t.Errorf("noted %q", db.Findings.Notes)
	}
	db.byRule(t, "select summary from changes").Has(t, "upgrade, asked for by ⟦email:", "tidy up")
	db.byRule(t, "select summary, count(*) from changes group by summary order by summary").Has(t, `["tidy up",50]`)
	db.asked(t, "select substr(summary, 20, 8) from changes", "partly masked column changes.summary").Lacks(t, "ada@")

	// A column is checked when it is used, so a row that is newer than the profile counts.
	const query = "select replace(name, '@', ' ') from product"
	db.byRule(t, query)
	db.admin("INSERT INTO product VALUES (3, 'ask ada@example.org')")
	db.asked(t, query, "product.name").Lacks(t, "ada ")
	db.admin("DELETE FROM product WHERE id = 3")
}

func testMadeUpValues(t *testing.T, db target) {
	real := firstText(t, db.byRule(t, "select email from customer where id = 1"))
	db.asked(t, "select '198.51.100.7'", "a value of its own")
	db.asked(t, "select id from product where name = 'q@example.org'", "a value of its own")
	db.each(t, `
		select 'q@example.org'
		select concat('q@', 'example', '.org')
		select replace(name, 'Kettle', concat('q@', 'example', '.org')) from product
		select name from product union all select concat('q@', 'example', '.org')
		lite,pg: select 1 as "q@example.org"`, func(t *testing.T, text string) {
		o := db.query(text)
		if !strings.Contains(o.String(), "⟦") || strings.Contains(o.String(), real) {
			t.Errorf("the guess is confirmed, or not masked: %s", o)
		}
	})
}

func testPseudonyms(t *testing.T, db target) {
	quill := firstText(t, db.byRule(t, "select last_name from customer where id = 1"))
	quade := firstText(t, db.byRule(t, "select last_name from customer where id = 2"))
	raw := firstText(t, db.byRule(t, "select raw from events"))
	fill := strings.NewReplacer("QUILL", quill, "QUADE", quade, "RAW", raw).Replace
	db.byRule(t, fill("select id from customer where last_name = 'QUILL'")).Has(t, "[[1]]")
	db.byRule(t, fill("select count(*) from customer where last_name in ('QUILL', 'QUADE')")).Has(t, "[[3]]")
	db.byRule(t, fill("select count(*) from customer where last_name <> 'QUILL'")).Has(t, "[[2]]")
	if db.tag != lite { // SQLite stored that value as text.
		db.byRule(t, fill("select id from events where raw = 'RAW'")).Has(t, "[[1]]")
	}
	// Two spellings of an address share a pseudonym, which then finds both.
	db.admin("UPDATE customer SET email = 'R@Example.org' WHERE id > 2")
	address := firstText(t, db.byRule(t, "select email from customer where id > 1 order by id"))
	for test, count := range map[string]string{"= '%s'": "[[2]]", "in ('%s')": "[[2]]", "!= '%s'": "[[1]]"} {
		db.byRule(t, "select count(*) from customer where email "+fmt.Sprintf(test, address)).Has(t, count)
	}
	// A match in a column that is shown in clear would give the value away.
	db.asked(t, fill("select name from product where name = 'QUADE'"), "pseudonym")
	db.query(fill("select id from customer where id = 'QUILL'")).Lacks(t, "Quill")
	db.each(t, `
		select 'QUILL'
		select id from customer where last_name like 'QUILL%'
		select id from customer where last_name >= 'QUILL'
		update product set name = 'QUILL' where id = 1
		insert into product values (9, 'QUILL')`,
		func(t *testing.T, text string) { db.execute(fill(text)).Has(t, "can only pick rows") })
	db.query("select id from customer where last_name = '⟦value:aaaaaaaaaaaa⟧'").Has(t, "not from a recent result")
	db.execute(fill("update customer set plan = 'pro' where last_name = 'QUILL'")).Has(t, `"rows_affected":1`)
}

func testEstimates(t *testing.T, db target) {
	db.admin(map[string]string{lite: "ANALYZE", pg: "ANALYZE changes", my: "ANALYZE TABLE changes"}[db.tag])
	for text, want := range map[string]int64{
		"delete from changes": 51,
		"update changes set summary = '' where id between 1 and 10":  10,
		"delete from changes where id = 0 and summary like 'up%'":    1,
		"insert into changes values (100, 'a'), (101, 'b')":          2,
		"insert into changes select id + 100, 'copied' from changes": 51,
	} {
		if got := db.inspected(t, text).Estimate(); got == nil || got.Rows < want-2 || got.Rows > want+2 {
			t.Errorf("%s: estimated %+v, want %d", text, got, want)
		}
	}
	db.byRule(t, "select count(*), sum(id) from changes").Has(t, "[[51,1275]]")
}

func testOrder(t *testing.T, db target) {
	values := make([]string, 30)
	for i := range values {
		values[i] = fmt.Sprintf("(%d, %d, '')", i+10, 1000*(i+1))
	}
	db.admin(strings.Join(lines(`
		CREATE TABLE staff (id integer PRIMARY KEY, salary integer, filler char(200));
		INSERT INTO staff VALUES `+strings.Join(values, ",")+`;
		lite,my: CREATE INDEX by_salary ON staff (salary);
		pg: CREATE INDEX by_salary ON staff (salary); ALTER ROLE gate SET enable_seqscan = off;
		pg: ALTER ROLE gate SET enable_bitmapscan = off; ALTER ROLE gate SET jit = off;
		CREATE VIEW paid AS SELECT id, salary FROM staff WHERE salary IS NOT NULL;`, db.tag), ""))
	db.asked(t, "select * from paid", "order of an index on the sensitive column staff.salary")
	db.asked(t, "select max(id) from (select * from paid limit 1) t", "order of an index")
	db.asked(t, "select id, (select count(*) from product) from paid", "order of an index")
	db.byRule(t, "select * from paid order by id")
	db.byRule(t, "select count(*) from paid").Has(t, "[[30]]")
	// The database returns groups in the order of their values, which the gate undoes.
	o := db.byRule(t, "select salary, min(id) from staff group by salary")
	byID := func(a, b []json.RawMessage) int { return strings.Compare(string(a[1]), string(b[1])) }
	if len(o.Rows) != 30 || slices.IsSortedFunc(o.Rows, byID) {
		t.Errorf("the rows rank the salaries: %s", o)
	}
}

func testRenames(t *testing.T, db target) {
	db.Env.Sensitive = append(db.Env.Sensitive, "customer.grade", "elsewhere.name", "events.payload.type")
	db.Env.Marked = []string{"customer.grade", "events.payload.type"}
	db.byRule(t, "select * from customer, events").Lacks(t, "gold")
	db.each(t, `
		lite,my: select json_extract(payload, '$.type') from events
		pg: select payload->'type' from events`,
		func(t *testing.T, text string) { db.byRule(t, text).Lacks(t, "login") })
	db.admin("ALTER TABLE customer RENAME COLUMN grade TO tier")
	db.asked(t, "select * from customer", "customer.grade under a new name")
	db.asked(t, "select * from customer natural join events", "customer.grade under a new name")
	db.byRule(t, "select name from product")
	db.admin("ALTER TABLE customer RENAME COLUMN tier TO grade; ALTER TABLE customer RENAME TO client")
	db.asked(t, "select grade from client", "customer.grade under a new name")
}
