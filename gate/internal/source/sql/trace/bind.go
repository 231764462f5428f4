package trace

import (
	"encoding/hex"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/padlock-kit/padlock/gate/internal/mask"
)

func (n node) isPseudonym() bool { return n.kind == literal && mask.HoldsPseudonym(n.raw) }

var errPseudonym = errors.New("a pseudonym can only pick rows, as a whole string: " +
	"write WHERE column = '…' or WHERE column IN ('…', '…'), or ask for the value with gate_reveal")

// checkPseudonyms refuses a pseudonym that stands anywhere but in a test for
// equality. Elsewhere its value could be stored or shown in clear.
func checkPseudonyms(list nodes, filtering, afterIn bool) error {
	for i, n := range list {
		before, after := list.at(i-1), list.at(i+1)
		equals := before.is("=") && !list.at(i-2).is("<", ">") ||
			before.is(">") && list.at(i-2).is("<") || after.is("=")
		switch {
		case n.is("where", "on", "having", "when"):
			filtering = true
		case n.is("set", "update", "select", "returning", "values"):
			filtering = false
		case mask.HoldsPseudonym(n.raw) && (n.kind != literal || !filtering || !equals && !afterIn):
			return errPseudonym
		}
		if err := checkPseudonyms(n.inner, filtering, before.is("in")); err != nil {
			return err
		}
	}
	return nil
}

// Pseudonyms returns the strings of the statement that hold a pseudonym.
func (s *Statement) Pseudonyms() (pseudonyms []string) {
	for rest := range s.nodes.walk() {
		if rest[0].isPseudonym() {
			pseudonyms = append(pseudonyms, rest[0].raw)
		}
	}
	return pseudonyms
}

// Bind returns the statement with each pseudonym replaced by its value, or by NULL
// if it has none. Only the text changes: the result is traced as the original is.
func (s *Statement) Bind(values map[string]string) *Statement {
	var text strings.Builder
	done := 0
	for rest := range s.nodes.walk() {
		if n := rest[0]; n.isPseudonym() {
			replacement := "NULL"
			if value, ok := values[n.raw]; ok {
				replacement = s.dialect.Literal(value)
			}
			// The spaces keep a word before the string from becoming its prefix.
			text.WriteString(s.Text[done:n.start] + " " + replacement + " ")
			done = n.end
		}
	}
	bound := *s
	bound.Text = text.String() + s.Text[done:]
	return &bound
}

// Literal writes a value as a string, or as a blob if it is not text.
func (d Dialect) Literal(value string) string {
	if d != PostgreSQL && (!utf8.ValidString(value) || strings.ContainsRune(value, 0)) {
		return "x'" + hex.EncodeToString([]byte(value)) + "'"
	}
	if d == MySQL {
		value = strings.ReplaceAll(value, `\`, `\\`)
	}
	return "'" + strings.ReplaceAll(value, "'", "''") + "'"
}

// Values returns what the statement's strings, numbers and quoted names hold.
func (s *Statement) Values() (values []string) {
	for rest := range s.nodes.walk() {
		if rest[0].raw != "" {
			values = append(values, rest[0].raw)
		}
	}
	return values
}

// Touched returns, for a plain INSERT, UPDATE or DELETE, a query for the rows that
// it changes, and one for all rows of its table if it can change no others. For
// an INSERT with VALUES it returns the number of rows instead.
func (s *Statement) Touched() (matching, all string, rows int) {
	list := s.nodes[:s.nodes.index("returning")]
	text := func(part nodes) string { return " " + part.source(s.Text) }
	var table nodes
	switch verb := list.next(); {
	case verb.is("insert", "replace"):
		for i, n := range list {
			if n.is("on") && list.at(i+1).is("conflict", "duplicate") {
				list = list[:i]
				break
			}
		}
		source := list[list.index("values", "select", "with"):]
		if source.take("values") {
			return "", "", max(len(source.terms()), 1)
		}
		return text(source), "", 0
	case verb.is("delete") && list.take("from") && !list.has("using"):
		table = list[:list.index("where", "order", "limit")]
		list = list[len(table):]
	case verb.is("update"):
		if list.take("or") {
			list.next()
		}
		table, list = list[:list.index("set")], list[list.index("set"):]
		assignments := list[:list.index("where", "order", "limit")]
		list = list[len(assignments):]
		if assignments.has("from") && !table.has("join", ",") {
			return "", "SELECT 1 FROM" + text(table), 0
		}
	}
	if len(table) == 0 {
		return "", "", 0
	}
	if !table.has("join", ",") {
		all = "SELECT 1 FROM" + text(table)
	}
	return "SELECT 1 FROM" + text(table) + text(list), all, 0
}
