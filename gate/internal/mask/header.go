package mask

import (
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// isRule reports whether text starts with a line such as ----+---- or |:--|--:|.
func isRule(text string) bool {
	text = text[skip(text, 0, blanks):]
	if text == "" || is(text[0], alnums|brackets|quotes) {
		return false
	}
	text = text[:next(text, 0, newlines)]
	return strings.Trim(text, "-=+|: \t─━═┼┬┴├┤┌┐└┘│╞╪╡") == "" &&
		(strings.Contains(text, "--") || strings.Contains(text, "==") || strings.ContainsAny(text, "─━═"))
}

// tableUnder returns nil unless the line lists names, of which one is sensitive.
func (l *layout) tableUnder(line *Line, ruled bool) *table {
	header, rest := strings.TrimPrefix(line.text, "\uFEFF"), line.after()
	if strings.Count(header, `"`)%2 == 1 { // a name with a line break in it
		end := next(rest, max(strings.IndexByte(rest, '"'), 0), newlines)
		header, rest = header+" "+rest[:end], rest[end:]
	}
	if header == "" || len(header) > 64<<10 || strings.ContainsAny(header, "{}") || strings.Contains(header, `":`) ||
		strings.Count(header, "=") > 1 ||
		strings.Count(header, ":") > 1 && strings.IndexAny(header, "[0123456789") == 0 {
		return nil // fields, or a log's line that starts with its time
	}
	t := &table{delimiter: delimiterOf(header)}
	if t.delimiter == "" {
		t.align(header, rest, ruled)
	}
	names := t.split(header)
	rest = rest[skip(rest, 0, newlines):]
	firstRow := rest[:next(rest, 0, newlines)]
	switch single := len(names) == 1; {
	case single && (l.lines > 1 && !ruled || strings.ContainsAny(header, ":=<#[(") && !strings.HasSuffix(header, ")")):
		return nil
	case single && ruled && !strings.HasPrefix(header, " "):
		return nil // an underlined heading, where psql would have put a space
	case !l.afterBlank && l.continues(t, names):
		return nil
	case ruled:
	case header[0] == '#' && (t.delimiter == "" || strings.HasPrefix(firstRow, "#")), isProse(header, names):
		return nil
	case l.lines > titleLines && len(t.split(firstRow)) != len(names):
		return nil
	}
	t.columns = l.columnsNamed(names, l.parents)
	found := t.key >= 0
	for i, name := range names {
		// The end of a sentence names no column, and nor does a field.
		wordy := strings.Count(name, " ") >= 3 && !slices.ContainsFunc(l.names, meaningOf(name).includes)
		found = found || t.topics[i] != nil && !wordy && !strings.ContainsAny(name, "=@") &&
			(len(names) > 1 || t.topics[i] != aRole && len(meaningOf(name).words) <= 2 || t.topics[i] == aBirth)
		found = found || len(names) > 1 && strings.HasSuffix(meaningOf(name).last, "version") && !wordy
	}
	if !found {
		return nil
	}
	return t
}

// continues reports whether cells are one more row under the previous line, as
// "3,email,sent" is. A header may have a second line, but that holds no numbers.
func (l *layout) continues(t *table, cells []string) bool {
	above := t.split(l.previous)
	filled := len(slices.DeleteFunc(slices.Clone(above), func(cell string) bool { return cell == "" }))
	if t.delimiter == "" || len(above) != len(cells) || filled*2 < len(cells)-2 || filled < 2 {
		return false
	}
	bordered := above[0] == "" && cells[0] == "" && t.delimiter == "|" && l.lines > 2
	return l.afterRule || bordered || l.lines > titleLines && l.previous[0] != '#' &&
		slices.ContainsFunc(above, isData) || slices.ContainsFunc(cells, isData)
}

// isProse tells a sentence with commas from a header.
func isProse(line string, cells []string) bool {
	spaced := strings.Count(line, ", ") + strings.Count(line, "; ") + strings.Count(line, ".  ")
	return spaced >= len(cells)-1 && !strings.HasPrefix(line, `"`) &&
		slices.ContainsFunc(cells, func(cell string) bool { return strings.Count(cell, " ") >= 4 })
}

func delimiterOf(header string) (delimiter string) {
	// Marks within quotes are part of a name.
	var bare strings.Builder
	for i, piece := range strings.Split(header, `"`) {
		if i%2 == 0 {
			bare.WriteString(piece)
		}
	}
	most := 0
	for _, candidate := range []string{"\t", ";", "|", "│", "\x1f", "\x01", ","} {
		if count := strings.Count(bare.String(), candidate); count > most {
			delimiter, most = candidate, count
		}
	}
	if most == 0 && strings.Contains(header, `" "`) {
		return " " // as R writes it
	}
	return delimiter
}

// align finds the columns of a header that has no delimiter.
func (t *table) align(header, below string, ruled bool) {
	// The gaps of a rule show the columns best. A header's own may be single spaces.
	pattern, gap := header, "  "
	if rule := below[:next(below, 0, newlines)]; ruled && strings.Contains(strings.TrimSpace(rule), " ") {
		pattern, gap = rule, " "
	}
	for start, end := range pieces(pattern, gap) {
		t.starts = append(t.starts, utf8.RuneCountInString(pattern[:start]))
		t.ends = append(t.ends, utf8.RuneCountInString(pattern[:end]))
	}
	if len(t.starts) < 2 {
		t.delimiter = "\n" // one column
	}
}

// pieces yields the bounds of what lies between gaps.
func pieces(text, gap string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start := skip(text, 0, blanks); start < len(text); start = skip(text, start, blanks) {
			piece, _, _ := strings.Cut(text[start:], gap)
			if !yield(start, start+len(piece)) {
				return
			}
			start += len(piece)
		}
	}
}

// split returns the names in a header, and leaves the table as it was.
func (t table) split(header string) (names []string) {
	if t.delimiter == "" {
		letters := []rune(header)
		for i, start := range t.starts {
			names = append(names,
				strings.TrimSpace(string(letters[min(start, len(letters)):min(t.ends[i], len(letters))])))
		}
		return names
	}
	for start, end := range t.cells(header) {
		names = append(names, strings.Trim(header[start:end], "\"'`*# \t"))
	}
	return names
}

var dataPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^-?[\d.,]+$|^\d+[-/.]\d+[-/.]\d+|@`)
})

// isData reports whether a cell is a number, a date or an email address. A year may be a column's name.
func isData(cell string) bool {
	year := len(cell) == 4 && cell >= "1900" && cell < "2100"
	return !year && dataPattern().MatchString(cell)
}

// headerless returns a table that hides all but small numbers, if the text is a
// table file that starts with data. Nothing says what such columns hold.
func (m *Masker) headerless(first string) *table {
	if len(m.parents) == 0 {
		return nil
	}
	name := strings.TrimSuffix(strings.ToLower(m.parents[len(m.parents)-1]), ".gz")
	t := &table{columns: columns{key: -1, value: -1, rest: anUnknown}, delimiter: delimiterOf(first)}
	if !slices.Contains([]string{".csv", ".tsv", ".psv"}, path.Ext(name)) || t.delimiter == "" ||
		!slices.ContainsFunc(t.split(first), isData) {
		return nil
	}
	return t
}
