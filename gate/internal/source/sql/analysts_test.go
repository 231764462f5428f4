//go:build unix

package sql

import (
	"os"
	"path/filepath"
	"testing"
)

func TestMostAnalystsQueriesPassByRule(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	schema, list := read("business.sql"), read("analysts.sql")
	onEachEngine(t, func(t *testing.T, create create) {
		db := create(t, schema)
		queries, approved := lines(list, db.tag)[1:], 0 // The first line is a comment.
		for _, text := range queries {
			o := db.query(text).Lacks(t, "Quentin", "Quill", "Quarry", "@example", "qhash", "quince", "91000", "1980")
			switch {
			case o.Err != nil:
				t.Errorf("%s\n%s", text, o)
			case o.ByRule():
				approved++
			default:
				t.Logf("%s\nis asked: %s", text, o.Ask)
			}
		}
		t.Logf("%d of %d pass by rule", approved, len(queries))
		if approved*10 < len(queries)*9 {
			t.Error("that is less than 90%")
		}
	})
}
