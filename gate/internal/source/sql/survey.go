package sql

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// A column that is not sensitive is masked by shape, which a function or a filter
// would get around. So the gate looks at its values before a rule approves either.

const (
	firstRows   = 200     // are read first, to learn how long the values are
	surveyRows  = 50_000  // bounds the rows of one survey
	surveyBytes = 4 << 20 // bounds their size, going by the first rows
	valueChars  = 64 << 10
	searchRows  = 1_000_000 // bounds the search for values that are not null, and for a table's keys
)

// survey is what was seen of the values at a place.
type survey struct {
	masked bool // some value holds something that is masked
	// byContext is set if some value at a JSON path is masked only because of what surrounds it.
	byContext bool
	// doubt is set if the values are free text, and not all of them were seen.
	doubt bool
}

func (c *catalog) survey(place trace.Place) survey {
	key := fmt.Sprintf("%q", place)
	found, known := c.surveys[key]
	if _, column := c.column(place); !known && holdsText(column) {
		found = c.look(place)
		c.surveys[key] = found
	}
	return found
}

func (c *catalog) look(place trace.Place) (found survey) {
	seen, prose := map[string]bool{}, false
	label := strings.Split(c.label(trace.Place{Table: place.Table, Column: place.Column}), ".")
	// These are the contexts in which a result's column, and the path into it, are masked.
	outer, inner := c.unlinked.Within(label...), c.unlinked.Within(append(label, keysOf(place)...)...)
	for limit := firstRows; ; {
		rows, err := c.db.Texts(c.ctx, fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s LIMIT %d) t "+
			"WHERE %[2]s IS NOT NULL LIMIT %[5]d",
			c.startOf(place.Column, valueChars), c.dialect.Quote(place.Column), place.Table, searchRows, limit))
		if err != nil { // The account may be allowed to read the table only through a view.
			return survey{doubt: true}
		}
		size := 1
		for _, row := range rows {
			size += len(row[0])
			if seen[row[0]] {
				continue
			}
			seen[row[0]] = true
			found.doubt = found.doubt || len(row[0]) >= valueChars
			prose = found.add(row[0], place.Keys, outer, inner) || prose
			if found.byContext || found.masked && len(place.Keys) == 0 {
				return found
			}
		}
		next := min(surveyRows, surveyBytes/(size/limit+1))
		if len(rows) < limit || limit > firstRows || next <= limit {
			found.doubt = found.doubt || (prose || len(rows) == 0) && (len(rows) == limit || c.isHuge(place.Table))
			return found
		}
		limit = next
	}
}

// isHuge reports whether a table may have more rows than a survey searches.
func (c *catalog) isHuge(table string) bool {
	rows, err := c.db.Texts(c.ctx, fmt.Sprintf("SELECT 1 FROM %s LIMIT 1 OFFSET %d", table, searchRows))
	return err != nil || len(rows) > 0
}

// add notes what one stored value shows, and reports whether it is free text.
func (found *survey) add(stored string, keys []string, outer, inner *mask.Masker) (prose bool) {
	values, whole := []string{stored}, ""
	if len(keys) > 0 {
		values = valuesAt(json.RawMessage(stored), keys)
	}
	if len(keys) > 0 && len(values) > 0 {
		whole = outer.Document(stored)
	}
	for _, value := range values {
		prose = prose || isJSON(value) || strings.Count(value, " ") >= 3
		masked := inner.Document(value)
		found.masked = found.masked || masked != value
		if len(keys) > 0 && whole != stored && !strings.Contains(whole, masked) {
			found.byContext = true
		}
	}
	return prose
}

// valuesAt returns the JSON texts at a path, for every element of the arrays on the way.
func valuesAt(document json.RawMessage, keys []string) (values []string) {
	var object map[string]json.RawMessage
	var array []json.RawMessage
	switch {
	case len(keys) == 0 || !json.Valid(document):
		return []string{string(document)}
	case json.Unmarshal(document, &array) == nil:
	case keys[0] == trace.Element: // MySQL reads a lone value as an array of one.
		array = append(array, document)
	case json.Unmarshal(document, &object) == nil && object[keys[0]] != nil:
		array = append(array, object[keys[0]])
	}
	for _, element := range array {
		values = append(values, valuesAt(element, keys[1:])...)
	}
	return values
}

func isJSON(value string) bool {
	value = strings.TrimSpace(value)
	return strings.HasPrefix(value, `{`) && strings.Contains(value, `":`) || strings.HasPrefix(value, `[{`)
}

// startOf selects the first characters of a column, as text.
func (c *catalog) startOf(column string, characters int) string {
	textType := "text"
	if c.dialect == trace.MySQL {
		textType = "char"
	}
	return fmt.Sprintf("substr(CAST(%s AS %s), 1, %d)", c.dialect.Quote(column), textType, characters)
}

var plainTypes = strings.Fields(`int integer tinyint smallint mediumint bigint int2 int4 int8 numeric decimal real
	double float money bool boolean bit date datetime time timestamp timestamptz interval year uuid oid`)

// holdsText reports whether a column may hold more than a number, a time or an id.
func holdsText(column engine.Column) bool {
	name, _, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(column.Type), "(", " "), " ")
	return !slices.Contains(plainTypes, name) && (column.Type != "" || !column.Implicit)
}

// secretRows are the values that a key-value table holds under sensitive keys.
type secretRows struct {
	keys map[string]string // by value
	all  bool              // they could not be listed, so every value counts
}

func (r secretRows) any() bool { return r.all || len(r.keys) > 0 }

// secretRows looks for rows such as ('smtp_password', …), if place is the value
// column of a key-value table. A result can then be masked whether or not it has the key.
func (c *catalog) secretRows(place trace.Place) secretRows {
	t, column := c.column(place)
	columns := t.ColumnNames()
	key, value, ok := mask.KeyValue(columns)
	if !ok || columns[value] != column.Name || len(place.Keys) > 0 || names(c.cleared, t.Family, column.Name) {
		return secretRows{}
	}
	found, known := c.rowsByTable[place.Table]
	if !known {
		found = c.findSecretRows(t, columns[key], column.Name)
		c.rowsByTable[place.Table] = found
	}
	return found
}

func (c *catalog) findSecretRows(t *engine.Table, keyColumn, valueColumn string) secretRows {
	table, key := c.dialect.Quote(t.Path...), c.startOf(keyColumn, 256)
	rows, err := c.db.Texts(c.ctx, fmt.Sprintf("SELECT DISTINCT k FROM (SELECT %s AS k FROM %s LIMIT %d) t LIMIT %d",
		key, table, searchRows, surveyRows+1))
	if err != nil || len(rows) > surveyRows {
		return secretRows{all: true}
	}
	var sensitive []string
	for _, row := range rows {
		if c.judgeKeys(t, valueColumn, row).Sensitive {
			sensitive = append(sensitive, c.dialect.Literal(row[0]))
		}
	}
	if len(sensitive) == 0 {
		return secretRows{}
	}
	rows, err = c.db.Texts(c.ctx, fmt.Sprintf("SELECT %s, %s FROM %s WHERE %[1]s IN (%[4]s) LIMIT %d",
		key, c.startOf(valueColumn, matchChars), table, strings.Join(sensitive, ", "), surveyRows+1))
	found := secretRows{keys: map[string]string{}, all: err != nil || len(rows) > surveyRows}
	for _, row := range rows {
		if row[1] != "" {
			found.keys[matchForm(row[1])] = row[0]
		}
	}
	return found
}

// matchChars is how much of a value is kept to recognise it in a result.
const matchChars = 128

// matchForm gives one form to a value as a cast writes it and as a result has it.
func matchForm(value string) string {
	runes := []rune(value[:min(len(value), 4*matchChars)])
	value = strings.TrimRight(string(runes[:min(len(runes), matchChars)]), " ")
	value, _, _ = strings.Cut(value, "\x00") // SQLite's substr stops here.
	if number, err := strconv.ParseFloat(value, 64); err == nil {
		return fmt.Sprint(float32(number))
	}
	return value
}
