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

// Bind returns the statement with each pseudonym replaced by the spellings of its
// value, or by NULL if there are none. Only the text changes: the result is traced
// as the original is.
func (s *Statement) Bind(values map[string][]string) *Statement {
	b := binder{Statement: s, values: values}
	b.bind(s.nodes, false)
	bound := *s
	bound.Text = b.out.String() + s.Text[b.done:]
	return &bound
}

type binder struct {
	*Statement
	values map[string][]string
	out    strings.Builder
	done   int // how much of the text out covers
}

func (b *binder) bind(list nodes, afterIn bool) {
	for i, n := range list {
		before, earlier := list.at(i-1), list.at(i-2)
		if !n.isPseudonym() {
			b.bind(n.inner, before.is("in"))
			continue
		}
		literals := []string{"NULL"}
		if spellings := b.values[n.raw]; len(spellings) > 0 {
			literals = nil
			for _, spelling := range spellings {
				literals = append(literals, b.dialect.Literal(spelling))
			}
		}
		start, all := n.start, strings.Join(literals, ", ")
		replacement := literals[0]
		switch {
		case len(literals) == 1 || list.at(i+1).kind == symbol && !list.at(i+1).is(","):
		case afterIn:
			replacement = all
		case earlier.is("<") && before.is(">"), earlier.is("!") && before.is("="):
			start, replacement = earlier.start, "NOT IN ("+all+")"
		case before.is("=") && earlier.kind != symbol:
			start, replacement = before.start, "IN ("+all+")"
		}
		// The spaces keep a word before the string from becoming its prefix.
		b.out.WriteString(b.Text[b.done:start] + " " + replacement + " ")
		b.done = n.end
	}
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
