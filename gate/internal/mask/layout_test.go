package mask

import (
	"regexp"
	"strings"
	"testing"
)

func TestNamesCoverValuesOnLaterLines(t *testing.T) {
	masker := New([]byte("key"), Options{Names: []string{"staff.salary"}})
	for _, sample := range []string{
		"id,name,salary,password\n1,\"«Lee, Ann»\",«91234»,«hunter2»\n2,«5\" disk»,,\"«a,\"\"b»\"\n",
		"Staff\n\n\"Salary\";Note;Id\n«9,5»;\"two\nlines;\";1\n«7»;x;2\n",
		"note\tpassword\tid\n\"a\nb\"\t\"«c»\n«d»\"\t1\n",
		"{\n \"password\":\n  \"«hunter2\",»\n \"salary\": «[»\n  «91234»\n ],\n \"id\": 1\n}\n",
		"{\"id\": 1, \"salary\": «[1,»\n«2, \"]\", [3],»\n\n  «4»], \"ids\": [5,\n6]}\n",
		"{\"password\": «{\"old\": 1,»\n \"«new\": 2»}, \"salary\": «[»\n«3»\n], \"id\": 4}\n",
		"{\"salary\": «[1]», \"ids\": [2,\n3]}\n",
		"salary:\n«- 1»\nid: 2\n",
		"<user>\n <password>\n  «hunter2»\n </password>\n</user>\n",
		"10:00:01 | INFO | new token\n10:00:02 | INFO | ready\n",
		"Export, by email\nid,«name»,password\n1,Ann,«hunter2»\n",
		"started, waiting for the first token\nready, serving\nif not token:\n  return\n",
	} {
		hidesMarked(t, masker, sample)
	}
}

// hidesMarked checks that what stands between « and » is hidden, and nothing else.
func hidesMarked(t *testing.T, masker *Masker, sample string) {
	t.Helper()
	got := masker.Document(strings.NewReplacer("«", "", "»", "").Replace(sample))
	got = regexp.MustCompile(`⟦\w+:\w+⟧`).ReplaceAllString(got, "#")
	if want := regexp.MustCompile(`«[^»]*»`).ReplaceAllString(sample, "#"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTablesAsPeopleAndToolsWriteThem(t *testing.T) {
	masker := New([]byte("key"), Options{Names: []string{"bonus"}})
	for _, sample := range []string{
		"id,bonus,born on\n1,«5100»,«1970-05-01»\n\n2,«5200»,«1971-06-02»\n",
		"\uFEFFNo.;Yearly Bonus;Bonus (CHF);D.O.B.;City\n1;«5»;«6»;«1.5.70»;Bern\n",
		"bonus\n«5100»\n«5200»\n",
		"sep=;\n# made\n# by\n# a\n# tool\n# today\nid;pw\n1;«x»\n",
		"id,\"Date of\nBirth\",plan\n1,«1970-05-01»,pro\n",
		"id,note,pin\n1,\"a \\\"b, c\\\" d\",«1234»\n2,\"C:\\\",«99»\n",
		"sku,name,price,app_version\n1,Pen,3,1.2.3.4\n",
		"order,customer\n1,«Ann Lee»\n2,c17\n",
		"setting,value\nsmtp_host,mail\nsmtp_password,«x y»\n",
		"host,db\nport,5\napi_key,«abc»\n",
		" id | surname \n----+---------\n  1 | «Lee»\n(1 row)\n",
		"-[ RECORD 1 ]---\nid       | 1\nplan     | pro\nsurname  | «Lee»\n",
		"+----+-------+\n| id | bonus |\n+----+-------+\n|  1 |  «5100» |\n+----+-------+\n",
		"a\nb\nc\nd\ne\nf\n| Id | **Surname** |\n|---|:--|\n| 1 | «Lee» |\n\nso | on | it goes\n",
		"┌────┬───────┐\n│ id │ bonus │\n├────┼───────┤\n│ 1  │ «5100»  │\n└────┴───────┘\n",
		"# TYPE  USER  ADDRESS\n# all of this is a comment\nlocal   all   peer\n",
		"We keep the address, phone, and all else that you give us\nfor a year, or so, at most\n",
		"id,channel,state\n1,email,sent\n2,post,lost\n",
		"| Matter | Rule |\n|---|---|\n| Password | In a file |\n| Port | 5432 |\n| Token | None |\n| Mode | Any |\n",
		"a,b,bonus\n1,x,«1»\n2,x,«2»\n3,x,«3»\n4,x,«4»\n\nfive,email,«5»\nsix,x,«6»\n",
		"+---+-----+\n| a | pin |\n+---+-----+\n| b | «12» |\n+---+-----+\n+---+---+\n| dob | «a» |\n+---+---+\n" +
			"| «1» | «2» |\n",
		"\"bonus\" \"plan\"\n\"«1»\" «5100» \"pro\"\n",
		"note,bonus,plan\nwell, «done»,«5100»,pro\n",
		`{"columns":["id","Last Name"],"rows":[[1,"«Lee, A»"],[2,"«Li»"]],"tags":[1,"x"]}`,
		`{"columns":[{"name":"id","type":"int"},{"name":"pin","type":"int"}],"rows":[[1,«1234»]]}`,
		"[\n [\n  \"id\",\n  \"bonus\"\n ],\n [\n  1,\n  «5100»\n ]\n]\n",
		"<table><tr><th>Id</th><th>Surname</th></tr>\n<tr>\n<td>1</td>\n<td class=a>«<b>Lee</b>»</td></tr></table>\n",
		"<TABLE><TR><TH>Plan</TH><TD>pro</TD></TR><TR><TH>PIN</TH><TD>«1234»</TD></TR></TABLE>",
		"Password reset", "Salt Lake", "salt,pepper", "port 6379\nrequirepass «sesame»\n",
		"id  last name  plan\n--  ---------  ----\n1   «de la Rue»  pro\n",
		"ID   FULL NAME   BONUS   PLAN\n1    «Ann Lee»      «5100»   pro\n",
		"COPY public.staff (id, bonus, pw) FROM stdin;\n1\t«5»\t«x»\n2\t\\N\t«y»\n\\.\n3\t4\t5\n",
		"INSERT INTO staff (id, name, plan) VALUES (1, '«O''Neil, A»', 'pro'),\n(2, «'Bo»\n«Li'», 'free');\n(3, 4)\n",
		"CREATE TABLE `t` (\n `id` int,\n `n` decimal(9,2),\n `pw` text,\n KEY (id)\n);\n" +
			"INSERT INTO `t` VALUES (1,2.5,'«a\\'b»'),(2,f(1,2),NULL);\n",
		"insert into \"users\"\n  (id, \"Last Name\")\nvalues\n  (1, N'«Lee»');\n",
		"INSERT INTO options (name, value) VALUES ('theme', 'dark'), ('smtp_password', '«x»');\n",
		"INSERT INTO unknown VALUES (1,'«Ann»',«51000»);\n",
		"10:00:01 LOG: INSERT INTO users (id, name, pin) VALUES (1, '«Ann»', $1)\n",
		"{\n \"customers\": [\n  {\n   \"name\": \"«Ann»\"\n  }\n ],\n \"name\": \"Shop\"\n}\n",
		"[\n {\n  \"name\": \"«Ann»\",\n  \"age\": 3\n },\n {\n  \"name\": \"Pen\"\n }\n]\n",
		"env:\n- name: DB_PASSWORD\n  value: «x»\n- name: MODE\n  value: fast\n",
		"password: «one»\n  «two»\nid: 1\nexport API_KEY=\"«a»\n«b»\"\nsecret=«a\\»\n«b»\nid=2\n",
	} {
		hidesMarked(t, masker, sample)
		hidesMarked(t, masker, strings.ReplaceAll(sample, "\n", "\r\n"))
	}
	hidesMarked(t, masker, "id,bonus\r1,«5100»\r2,«5200»")
	hidesMarked(t, masker.Within("customers.csv"), "id,name\n1,«Ann»\n")
	hidesMarked(t, masker.Within("products.csv"), "id,name\n1,Pen\n")
	hidesMarked(t, masker.Within("export.csv"), "1,«Ann»,«1970-05-01»\n2,«Bo»,«1971-06-02»\n")
	hidesMarked(t, masker.Within("comments", "comment_author"), "«Ann Lee»")
	hidesMarked(t, masker.Within("comments", "title"), "Good Work")
	cleared := New(nil, Options{Cleared: []string{"surname", "shop.phone"}})
	hidesMarked(t, cleared, "surname,phone\nLee,«12»\n")
	hidesMarked(t, cleared, `{"shop": {"phone": 12}, "phone": «13», "surname": "Lee"}`)
}

// An agent that can write a table must not be able to guess at a database's values.
func TestTableCellsAreFields(t *testing.T) {
	masker := New([]byte("key"), Options{Names: []string{"salary"}})
	_, last, _ := strings.Cut(masker.Document("id,salary\n1,91234"), "\n")
	if want := "1," + strings.TrimPrefix(masker.Text("salary=91234"), "salary="); last != want ||
		strings.Contains(last, masker.Value("91234")) {
		t.Errorf("got %q, want %q", last, want)
	}
}
