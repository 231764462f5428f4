package mask

import (
	"regexp"
	"strings"
	"testing"
)

func TestNamesCoverValuesOnLaterLines(t *testing.T) {
	masker := New([]byte("key"), Options{Names: []string{"staff.salary"}})
	pseudonyms := regexp.MustCompile(`⟦\w+:\w+⟧`)
	// What stands between « and » must be hidden, and nothing else.
	marked := regexp.MustCompile(`«[^»]*»`)
	for _, sample := range []string{
		"id,name,salary,password\n1,\"Lee, Ann\",«91234»,«hunter2»\n2,5\" disk,,\"«a,\"\"b»\"\n",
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
		var got strings.Builder
		for line, err := range masker.Lines(strings.NewReader(strings.NewReplacer("«", "", "»", "").Replace(sample))) {
			if err != nil {
				t.Fatal(err)
			}
			got.WriteString(pseudonyms.ReplaceAllString(line, "#") + "\n")
		}
		if want := marked.ReplaceAllString(sample, "#"); got.String() != want {
			t.Errorf("got %q, want %q", got.String(), want)
		}
	}
}

// An agent that can write a table must not be able to guess at a database's values.
func TestTableCellsAreFields(t *testing.T) {
	masker := New([]byte("key"), Options{Names: []string{"salary"}})
	var last string
	for line, err := range masker.Lines(strings.NewReader("id,salary\n1,91234")) {
		if err != nil {
			t.Fatal(err)
		}
		last = line
	}
	if want := "1," + strings.TrimPrefix(masker.Text("salary=91234"), "salary="); last != want ||
		strings.Contains(last, masker.Value("91234")) {
		t.Errorf("got %q, want %q", last, want)
	}
}
