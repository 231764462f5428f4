package trace

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Dialect selects the rules by which SQL is read.
type Dialect int

// The dialects.
const (
	SQLite Dialect = iota
	PostgreSQL
	// MySQL covers MariaDB too. The connection's sql_mode must have none of the
	// modes that change the syntax, such as ANSI_QUOTES and NO_BACKSLASH_ESCAPES.
	MySQL
)

// Fold returns the form in which the database compares a name from its catalogue.
func (d Dialect) Fold(name string) string {
	switch d {
	case PostgreSQL:
		return name
	case MySQL:
		return foldLoosely(name)
	}
	return lowerASCII(name)
}

// Quote writes a name, or a dotted path of names, so that it is never a keyword.
func (d Dialect) Quote(path ...string) string {
	mark := `"`
	if d == MySQL {
		mark = "`"
	}
	quoted := make([]string, len(path))
	for i, name := range path {
		quoted[i] = mark + strings.ReplaceAll(name, mark, mark+mark) + mark
	}
	return strings.Join(quoted, ".")
}

func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

// foldLoosely ignores letter case, accents and surrounding blanks. MySQL ignores
// each of them in some names, depending on its version and settings.
func foldLoosely(name string) string {
	name = strings.TrimFunc(name, func(r rune) bool { return r <= ' ' || r == 0x7f })
	return strings.Map(func(r rune) rune {
		switch {
		case 0x300 <= r && r <= 0x36f: // the combining accents
			return -1
		case r == 'ß':
			return 's'
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, norm.NFD.String(name))
}
