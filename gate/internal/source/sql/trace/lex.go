package trace

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	maxStatement = 256 << 10
	maxNesting   = 64
	maxPGName    = 63 // PostgreSQL silently cuts a longer name
	maxMySQLName = 64 // MySQL renames a subquery's column whose name is longer
	digits       = "0123456789"
)

// lexer splits SQL exactly where the database would. It refuses the rare
// spellings for which that is in doubt, since a name that it took for part of a
// string or comment would escape the analysis.
type lexer struct {
	dialect Dialect
	text    string
	at      int
}

func lex(dialect Dialect, text string) (nodes, error) {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, errors.New("the statement holds a NUL or is not UTF-8")
	}
	return (&lexer{dialect: dialect, text: text}).sequence("", 0)
}

// sequence reads up to the closing bracket, or to the end if closer is blank.
func (l *lexer) sequence(closer string, depth int) (list nodes, err error) {
	if depth > maxNesting {
		return nil, fmt.Errorf("the statement nests brackets more than %d deep; simplify it", maxNesting)
	}
	for {
		if err := l.skipBlanks(); err != nil {
			return nil, err
		}
		if l.at == len(l.text) {
			if closer != "" {
				return nil, fmt.Errorf("the statement lacks a closing %q", closer)
			}
			return list, nil
		}
		start := l.at
		next, err := l.token()
		last := list.at(len(list) - 1)
		switch {
		case err != nil:
		case next.is(closer):
			return list, nil
		case next.is(")", "]"):
			err = fmt.Errorf("the statement has a stray %q", next.text)
		case next.is("("):
			next.kind = group
			next.inner, err = l.sequence(")", depth+1)
		case next.is("["):
			next.kind = subscript
			next.inner, err = l.sequence("]", depth+1)
		default:
			err = l.check(next, last)
		}
		if err != nil {
			return nil, err
		}
		if next.kind == word && last.is(".") {
			next.kind = quoted // never a keyword
		}
		next.start, next.end = start, l.at
		list = append(list, next)
	}
}

// check refuses a token that the database might read otherwise than the lexer did.
func (l *lexer) check(next, last node) error {
	postgres, mysql := l.dialect == PostgreSQL, l.dialect == MySQL
	switch {
	case postgres && next.kind == literal && last.kind == literal:
		return errors.New("two strings stand side by side; join them with ||")
	case postgres && next.kind == word && next.text != strings.ToLower(next.text):
		return fmt.Errorf("how %s is folded depends on the server; quote it or write it in lower case", next.text)
	case postgres && next.isName() && len(next.text) > maxPGName:
		return fmt.Errorf("a name is longer than PostgreSQL's %d bytes; shorten it", maxPGName)
	case mysql && next.isName() && utf8.RuneCountInString(next.text) > maxMySQLName:
		return fmt.Errorf("a name is longer than MySQL's %d characters; shorten it", maxMySQLName)
	case mysql && next.kind == number && (last.is(".") || last.isName() && last.end == l.at-len(next.raw)):
		return errors.New("a name after a dot starts with a digit; put it in backquotes")
	}
	return nil
}

func (l *lexer) skipBlanks() error {
	lineEnds := "\n"
	if l.dialect == PostgreSQL {
		lineEnds = "\n\r"
	}
	for {
		l.skipAny(" \t\n\r\f")
		rest, mysql := l.text[l.at:], l.dialect == MySQL
		switch {
		case mysql && strings.HasPrefix(rest, "--") && len(rest) > 2 && rest[2] > ' ' && rest[2] != 0x7f:
			return nil // MySQL reads --1 as two minus signs.
		case mysql && (strings.HasPrefix(rest, "/*!") || strings.HasPrefix(rest, "/*+") ||
			strings.EqualFold(rest[:min(4, len(rest))], "/*m!")):
			return errors.New("the server would run the comment that starts with /*!, /*M! or /*+; " +
				"remove it, or write its words without the comment")
		case l.take("--"), mysql && l.take("#"):
			l.skipWhile(func(c byte) bool { return strings.IndexByte(lineEnds, c) < 0 })
		case l.take("/*"):
			if err := l.skipComment(); err != nil {
				return err
			}
		default:
			return nil
		}
	}
}

func (l *lexer) skipComment() error {
	for depth := 1; depth > 0; {
		switch {
		case l.at == len(l.text):
			return errors.New("a comment is not closed; end it with */")
		case l.take("*/"):
			depth--
		case l.dialect == PostgreSQL && l.take("/*"):
			depth++
		default:
			l.at++
		}
	}
	return nil
}

func (l *lexer) token() (node, error) {
	rest, postgres := l.text[l.at:], l.dialect == PostgreSQL
	sqlite, mysql := l.dialect == SQLite, l.dialect == MySQL
	c := rest[0]
	start := lowerASCII(rest[:min(3, len(rest))])
	switch {
	case l.take("'"), mysql && l.take(`"`):
		return l.quotedUntil(c, literal, mysql)
	case postgres && (l.take("e'") || l.take("E'")):
		return l.quotedUntil('\'', literal, true)
	case l.take(`"`), !postgres && l.take("`"):
		return l.quotedUntil(c, quoted, false)
	case sqlite && l.take("["):
		return l.quotedUntil(']', quoted, false)
	case postgres && (start == `u&"` || start == "u&'"):
		return node{}, errors.New("the prefix U& is not supported; write the characters themselves")
	case postgres && c == '$':
		return l.dollarQuoted()
	case isDigit(c) || c == '.' && len(rest) > 1 && isDigit(rest[1]):
		return l.number()
	case mysql && c == '@':
		return node{}, errors.New("variables are not supported; write the values into the statement")
	case mysql && c == '{':
		return node{}, errors.New("ODBC escapes in braces are not supported; write plain SQL")
	case !postgres && strings.IndexByte("$@:?#", c) >= 0:
		return node{}, errParameter
	case c < ' ' || c == '\\' || start == "\uFEFF":
		r, _ := utf8.DecodeRuneInString(rest)
		return node{}, fmt.Errorf("the statement holds the character %U outside a string; remove it", r)
	case isNamePart(c):
		return l.word(), nil
	}
	l.at++
	return node{kind: symbol, text: rest[:1]}, nil
}

func (l *lexer) word() node {
	text := lowerASCII(l.skipWhile(isNamePart))
	if l.dialect == MySQL && strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return node{kind: quoted, text: l.dialect.Fold(text)} // Without its accents it must not become a keyword.
	}
	return node{kind: word, text: text}
}

var (
	errParameter = errors.New("parameters are not supported; write the values into the statement")
	errUnclosed  = errors.New("a string or quoted name is not closed")
)

func (l *lexer) quotedUntil(quote byte, k kind, backslashes bool) (node, error) {
	var text strings.Builder
	for l.at < len(l.text) {
		c := l.text[l.at]
		l.at++
		if backslashes && c == '\\' && l.at < len(l.text) {
			text.WriteByte(c)
			c = l.text[l.at]
			l.at++
		} else if c == quote && (quote == ']' || !l.take(string(quote))) {
			return node{kind: k, text: l.dialect.Fold(text.String()), raw: text.String()}, nil
		}
		text.WriteByte(c)
	}
	return node{}, errUnclosed
}

func (l *lexer) dollarQuoted() (node, error) {
	l.at++
	tag := l.skipWhile(func(c byte) bool { return c != '$' && isNamePart(c) })
	if !l.take("$") || tag != "" && isDigit(tag[0]) {
		return node{}, errParameter
	}
	body, after, closed := strings.Cut(l.text[l.at:], "$"+tag+"$")
	if !closed {
		return node{}, errUnclosed
	}
	l.at = len(l.text) - len(after)
	return node{kind: literal, raw: body}, nil
}

func (l *lexer) number() (node, error) {
	start, complete := l.at, true
	if l.dialect != PostgreSQL && l.take("0x") || l.dialect == SQLite && l.take("0X") {
		l.skipAny(digits + "abcdefABCDEF")
		complete = l.at > start+2
	} else {
		l.skipAny(digits)
		l.take(".")
		l.skipAny(digits)
		if l.take("e") || l.take("E") {
			_ = l.take("+") || l.take("-")
			complete = l.skipWhile(isDigit) != "" // MySQL drops an unfinished 1.e and reads on.
		}
	}
	if l.skipWhile(isNamePart) != "" || !complete {
		return node{}, fmt.Errorf("what starts at byte %d is not a plain number; put a space after a number", start+1)
	}
	return node{kind: number, text: l.text[start:l.at], raw: l.text[start:l.at]}, nil
}

func (l *lexer) take(prefix string) bool {
	found := strings.HasPrefix(l.text[l.at:], prefix)
	if found {
		l.at += len(prefix)
	}
	return found
}

func (l *lexer) skipAny(set string) {
	l.skipWhile(func(c byte) bool { return strings.IndexByte(set, c) >= 0 })
}

func (l *lexer) skipWhile(belongs func(byte) bool) string {
	start := l.at
	for l.at < len(l.text) && belongs(l.text[l.at]) {
		l.at++
	}
	return l.text[start:l.at]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isNamePart(c byte) bool {
	return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c == '$' || c >= utf8.RuneSelf
}
