package trace

import (
	"iter"
	"slices"
)

type kind int

const (
	none   kind = iota // past either end
	word               // a keyword or bare name, in lower case
	quoted             // certainly a name
	literal
	number
	symbol
	group     // (…)
	subscript // […]
)

// node is a token, or a pair of brackets with what they hold.
type node struct {
	kind       kind
	text       string // folded
	raw        string // of a string, number or quoted name: what it holds, as written
	inner      nodes
	start, end int // offsets in the statement
}

// is reports whether n is one of these keywords or symbols.
func (n node) is(texts ...string) bool {
	return (n.kind == word || n.kind == symbol) && slices.Contains(texts, n.text)
}

func (n node) isName() bool { return n.kind == word || n.kind == quoted }

// isQuery reports whether n is a query in brackets.
func (n node) isQuery() bool {
	first, second := n.inner.at(0), n.inner.at(1)
	return n.kind == group && (first.is("select", "with") || first.is("values") && second.kind == group ||
		first.isQuery() && (second.kind == none ||
			second.is("union", "intersect", "except", "order", "limit", "offset", "fetch", "for")))
}

type nodes []node

func (list nodes) at(i int) node {
	if i < 0 || i >= len(list) {
		return node{}
	}
	return list[i]
}

// take drops the first node if it is one of these keywords or symbols.
func (list *nodes) take(texts ...string) bool {
	found := list.at(0).is(texts...)
	if found {
		*list = (*list)[1:]
	}
	return found
}

// cut drops the first nodes if they are exactly this run of keywords or symbols.
func (list *nodes) cut(texts ...string) bool {
	for i, text := range texts {
		if !list.at(i).is(text) {
			return false
		}
	}
	*list = (*list)[len(texts):]
	return true
}

// spells reports whether the list is exactly this run of keywords or symbols.
func (list nodes) spells(texts ...string) bool { return list.cut(texts...) && len(list) == 0 }

// has reports whether one of these keywords or symbols stands outside all brackets.
func (list nodes) has(texts ...string) bool { return list.index(texts...) < len(list) }

// source returns the part of a statement's text that the list was read from.
func (list nodes) source(text string) string {
	if len(list) == 0 {
		return ""
	}
	return text[list[0].start:list[len(list)-1].end]
}

// next removes and returns the first node.
func (list *nodes) next() node {
	first := list.at(0)
	*list = (*list)[min(1, len(*list)):]
	return first
}

// index returns the position of the first of these keywords or symbols, or the length.
func (list nodes) index(texts ...string) int {
	if i := slices.IndexFunc(list, func(n node) bool { return n.is(texts...) }); i >= 0 {
		return i
	}
	return len(list)
}

// terms splits at commas.
func (list nodes) terms() (terms []nodes) {
	for len(list) > 0 {
		end := list.index(",")
		terms = append(terms, list[:end])
		list = list[min(end+1, len(list)):]
	}
	return terms
}

// path splits off a leading dotted name.
func (list nodes) path() (parts []string, rest nodes) {
	if !list.at(0).isName() {
		return nil, list
	}
	parts, rest = []string{list[0].text}, list[1:]
	for rest.at(0).is(".") && rest.at(1).isName() {
		parts, rest = append(parts, rest[1].text), rest[2:]
	}
	return parts, rest
}

// walk yields every position at any depth, as the list that starts there.
func (list nodes) walk() iter.Seq[nodes] {
	return func(yield func(nodes) bool) { list.visit(yield) }
}

func (list nodes) visit(yield func(nodes) bool) bool {
	for i, n := range list {
		if !yield(list[i:]) || !n.inner.visit(yield) {
			return false
		}
	}
	return true
}
