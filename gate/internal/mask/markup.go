package mask

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// arrays follows a table in JSON whose rows are arrays, as query services and
// spreadsheets return it: {"columns": ["id", "pin"], "rows": [[1, 1234]]}.
type arrays struct {
	columns
	row
	inRow    bool
	last     byte // the last of "[],:{" that was seen
	inHeader bool // the first row holds the names
}

var (
	arrayHeaderPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(
			`(?:"(?i:columns|cols|headers?|fields|column_?names)"\s*:\s*|(\[)\s*)\[\s*(["{][^\[\]]*)\]`)
	})
	arrayNamePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\{[^{}]*?"(?:name|label|text|title)"\s*:\s*"([^"]*)"[^{}]*\}|"([^"]*)"`)
	})
)

// arraysFrom returns nil unless a list of names, of which one is sensitive, starts on the line.
func (l *layout) arraysFrom(line *Line) *arrays {
	text := line.around[line.offset:min(len(line.around), line.offset+64<<10)]
	match := arrayHeaderPattern().FindStringSubmatchIndex(text)
	if match == nil || match[0] >= len(line.text) {
		return nil
	}
	var names []string
	for _, name := range arrayNamePattern().FindAllStringSubmatch(text[match[4]:match[5]], -1) {
		names = append(names, name[1]+name[2])
	}
	a := &arrays{columns: l.columnsNamed(names, l.parents), inHeader: match[2] >= 0}
	if len(names) < 2 || !slices.ContainsFunc(a.topics, func(t *topic) bool { return t != nil }) {
		return nil
	}
	return a
}

func (l *layout) followArrays(line *Line) {
	text := line.text
	if l.arrays == nil && l.lines <= preambleLines && strings.Contains(text, "[") {
		l.arrays = l.arraysFrom(line)
	}
	a := l.arrays
	if a == nil {
		return
	}
	l.seen = true
	start := 0
	endCell := func(end int) {
		if a.inRow && !a.inHeader {
			l.hideCell(line, &a.columns, &a.row, start, end)
		}
	}
	for at := 0; at < len(text); at++ {
		switch c := text[at]; c {
		case '"':
			at = quotedEnd(text, at)
		case '[', '{':
			if a.inRow && (a.last != '[' || c == '{') { // a cell that is itself an array or an object
				end, _ := bracketedEnd(text, at, 0)
				at = end - 1
				continue
			}
			// Only an array within an array is a row.
			a.inRow, a.row, a.last, start = c == '[' && (a.last == '[' || a.last == ','), row{}, c, at+1
		case ',', ']':
			endCell(at)
			a.inHeader = a.inHeader && (!a.inRow || c != ']')
			a.inRow, a.column, a.last, start = a.inRow && c == ',', a.column+1, c, at+1
		case ':':
			a.last = c
		}
	}
	endCell(len(text))
}

// htmlTable follows a table in HTML. A heading names its column if its row holds
// only headings, and otherwise the cell after it.
type htmlTable struct {
	columns
	row
	open     bool
	headings []string // of the current row
	hasData  bool     // the current row
	cell     byte     // 'd' or 'h' inside a cell, and otherwise 0
	heading  string   // so far
}

var cellTagPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)</?t(?:able|[rhd])\b[^<>]*>`)
})

func (l *layout) followHTML(line *Line) {
	h, text := &l.html, line.text
	if !h.open && (!strings.Contains(text, "<") ||
		!strings.Contains(text, "<table") && !strings.Contains(text, "<TABLE")) {
		return
	}
	start := 0
	content := func(end int) {
		switch {
		case h.cell == 'h' && len(h.heading) < reach:
			h.heading += text[start:end]
		case h.cell == 'd' && h.implied != nil && len(h.headings) > 0:
			line.hide(start, end, h.implied, h.keyed)
		case h.cell == 'd' && len(h.names) > 0:
			l.hideCell(line, &h.columns, &h.row, start, end)
		}
	}
	for _, match := range cellTagPattern().FindAllStringIndex(text, -1) {
		content(match[0])
		l.followTag(strings.ToLower(text[match[0]+1 : match[0]+3]))
		if strings.EqualFold(text[match[0]+1:match[0]+4], "/ta") {
			h.open = false
		}
		start = match[1]
	}
	content(len(text))
}

// followTag ends the current cell, and acts on a tag's first two characters.
func (l *layout) followTag(tag string) {
	h := &l.html
	if h.cell == 'h' {
		h.keyed = strings.TrimSpace(tagPattern().ReplaceAllString(h.heading, ""))
		h.headings, h.implied = append(h.headings, h.keyed), l.topicOf(meaningOf(h.keyed), l.parents, noSiblings)
	}
	if h.cell != 0 {
		h.column++
	}
	h.cell, h.heading = 0, ""
	switch tag {
	case "ta":
		h.open, h.columns, h.headings = true, columns{}, nil
	case "tr":
		if len(h.headings) > 0 && !h.hasData {
			h.columns, l.seen = l.columnsNamed(h.headings, l.parents), true
		}
		h.row, h.headings, h.hasData = row{}, nil, false
	case "th", "td":
		h.cell, h.hasData = tag[1], h.hasData || tag == "td"
	}
}

var tagPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<[^<>]*>`) })
