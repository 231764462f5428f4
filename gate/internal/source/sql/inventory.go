package sql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/internal/phrase"
)

const sampleChars = 4096

// inventory lists the database's columns, and marks those whose names or first
// rows show them to be sensitive. Views need no marks, since their columns are
// traced to those of tables.
func (s *settings) inventory(ctx context.Context, secret string) (findings source.Findings, err error) {
	c, err := s.connect(ctx, secret, newPolicy(source.Env{Mask: mask.New(nil, mask.Options{})}), false)
	if err != nil {
		return findings, err
	}
	defer c.db.Close()
	if len(c.paths) == 0 {
		findings.Notes = append(findings.Notes, "The database shows no tables, so none was sampled.")
	}
	for _, path := range c.paths {
		t, err := c.listed(path)
		if err != nil {
			return findings, err
		}
		if t != nil {
			c.addTable(&findings, t)
		}
		if ctx.Err() != nil {
			return findings, errors.Join(errors.New("sampling the tables took too long"), ctx.Err())
		}
	}
	return findings, nil
}

func (c *catalog) addTable(findings *source.Findings, t *engine.Table) {
	names := t.ColumnNames()
	plain := t.View == "" && !t.Opaque
	var rows [][]string
	if plain && len(names) > 0 {
		var err error
		rows, err = c.sample(t)
		if err != nil {
			findings.Notes = append(findings.Notes,
				fmt.Sprintf("%s could not be sampled (%v), so only its columns' names were judged.", t.Label, err))
		}
	}
	keyColumn, valueColumn, keyed := mask.KeyValue(names)
	columns := slices.DeleteFunc(slices.Clone(t.Columns), func(column engine.Column) bool { return column.Implicit })
	for i, column := range columns {
		name, values, keys := t.Path[1]+"."+column.Name, []string(nil), map[string]bool{}
		holdsValues := keyed && i == valueColumn
		for _, row := range rows {
			if row[i] != "" {
				values = append(values, row[i])
				addKeys(keys, name, json.RawMessage(row[i]))
			}
			if holdsValues {
				keys[name+"."+row[keyColumn]] = true
			}
		}
		findings.Columns = append(findings.Columns, name, t.Path[0]+"."+name)
		findings.Columns = append(findings.Columns, slices.Sorted(maps.Keys(keys))...)
		verdict := c.judgeColumn(t, column)
		count, mostly := matches(c.unlinked.Within(t.Path[1], column.Name), values)
		share := fmt.Sprintf("%d of %s", count, phrase.Count(len(values), "sampled value"))
		switch {
		case !plain:
		case verdict.Sensitive:
			findings.Marked = append(findings.Marked, source.Mark{Name: name, Reason: verdict.Reason})
		case mostly && !holdsValues:
			findings.Marked = append(findings.Marked,
				source.Mark{Name: name, Reason: "personal data or secrets fill " + share})
		case count > 0:
			findings.Notes = append(findings.Notes,
				"In "+name+" only what looks like personal data or a secret is masked, as in "+share+".")
		}
	}
}

// sample returns the start of each value of a table's first rows.
func (c *catalog) sample(t *engine.Table) ([][]string, error) {
	var values []string
	for _, name := range t.ColumnNames() {
		values = append(values, c.startOf(name, sampleChars))
	}
	return c.db.Texts(c.ctx,
		fmt.Sprintf("SELECT %s FROM %s LIMIT %d", strings.Join(values, ", "), c.dialect.Quote(t.Path...), firstRows))
}

// matches counts the values that hold something to mask. It reports whether such
// things make up much of most values, so that what has no known shape
// is likely to be of the same kind. JSON is masked key by key instead.
func matches(masker *mask.Masker, values []string) (count int, mostly bool) {
	filled := 0
	for _, value := range values {
		hidden := masker.Hidden(value)
		if hidden > 0 {
			count++
		}
		if 2*hidden >= len(value) && !isJSON(value) {
			filled++
		}
	}
	return count, 2*filled > len(values)
}

// addKeys notes the keys of a JSON value at any depth, as dotted names.
func addKeys(keys map[string]bool, prefix string, document json.RawMessage) {
	const most = 1000 // More keys than this are data, not names.
	var object map[string]json.RawMessage
	var array []json.RawMessage
	if !isJSON(string(document)) ||
		json.Unmarshal(document, &object) != nil && json.Unmarshal(document, &array) != nil {
		return
	}
	for _, element := range array {
		addKeys(keys, prefix, element)
	}
	for key, value := range object {
		if len(keys) < most {
			keys[prefix+"."+key] = true
			addKeys(keys, prefix+"."+key, value)
		}
	}
}
