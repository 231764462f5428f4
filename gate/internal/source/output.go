package source

import (
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/mask"
)

// Cell is one value in clear, on its way to an [Output]. The zero value is null.
type Cell struct {
	text    string
	present bool
	literal bool // a JSON number or boolean
	hidden  bool
	secret  bool
	masked  bool // text is masked already
	origin  string
}

// Text is a string, or the bytes of a blob. What is not UTF-8 becomes a pseudonym.
func Text(text string) Cell { return Cell{text: text, present: true, hidden: !utf8.ValidString(text)} }

// MaskedLine is a line of a text, masked with what the lines around it say.
func MaskedLine(line *mask.Line) Cell { return Cell{text: line.Masked(), present: true, masked: true} }

// Number is a number in decimal. One that JSON cannot hold, such as NaN, is text.
// So is a whole number beyond 2^53, which a JavaScript host would round.
func Number(decimal string) Cell {
	value := jsontext.Value(decimal)
	literal := value.Kind() == '0' && value.IsValid()
	if literal && !strings.ContainsAny(decimal, ".eE") {
		n, err := strconv.ParseInt(decimal, 10, 64)
		literal = err == nil && -1<<53 <= n && n <= 1<<53
	}
	return Cell{text: decimal, present: true, literal: literal}
}

// Int is a whole number.
func Int(n int64) Cell { return Number(strconv.FormatInt(n, 10)) }

// Bool is true or false.
func Bool(b bool) Cell { return Cell{text: strconv.FormatBool(b), present: true, literal: true} }

// Hidden marks the value of a sensitive column: unless null, all of it becomes
// one pseudonym.
func (c Cell) Hidden() Cell {
	c.hidden = true
	return c
}

// Secret is [Cell.Hidden] for a password or key, which can never be revealed.
func (c Cell) Secret() Cell {
	c.hidden, c.secret = true, true
	return c
}

// From names the stored column or field that a cell was read from, such as
// "users.email". It is never an alias, which the agent could choose to mislead.
// For a cell that is not hidden, it is the context of the fields inside it.
func (c Cell) From(origin string) Cell {
	c.origin = origin
	return c
}

// Output collects a result: facts, and a table or text or both. It masks each
// value first and cuts afterwards, so hand it whole values: half of an address
// or key would not be recognised. It is not safe for concurrent use.
type Output struct {
	mask   *mask.Masker
	locate func(pseudonym, origin string)
	limits Limits
	result agent.Result
	text   strings.Builder
	used   int // bytes of rows and text, as JSON spells them
	facts  int // bytes of facts
}

// NewOutput returns an empty output that masks with env.Mask within env.Limits.
func NewOutput(env Env) *Output {
	return &Output{mask: env.Mask, locate: env.Locate, limits: env.Limits}
}

// Fact sets a single short value, such as http_status, exit_code, stderr,
// rows_affected or next_line. Facts lie outside the bounds. They are cut at 4 KiB
// each, and kept short once together they have that much.
func (o *Output) Fact(name string, value Cell) {
	if o.result.Facts == nil {
		o.result.Facts = map[string]json.RawMessage{}
	}
	o.result.Facts[name], _ = o.encode(value, max(4<<10-o.facts, 512))
	o.facts += len(o.result.Facts[name])
}

// Columns starts the table.
func (o *Output) Columns(names ...string) {
	o.result.Rows = [][]json.RawMessage{}
	for _, name := range names {
		o.result.Columns = append(o.result.Columns, o.mask.Text(name))
		o.used += JSONSize(name) + len(`"",`)
	}
}

// Row adds a row. When the row does not fit, it marks the result as truncated
// and returns false: stop then. A first row that is too large is cut to fit.
func (o *Output) Row(cells ...Cell) bool {
	if len(o.result.Rows) >= o.limits.Rows || o.result.Truncated {
		o.Truncate()
		return false
	}
	row, size, whole := o.encodeRow(cells, o.limits.Bytes)
	if !whole || o.used+size > o.limits.Bytes {
		o.Truncate()
		if len(o.result.Rows) > 0 {
			return false
		}
		row, size, _ = o.encodeRow(cells, max(o.limits.Bytes-o.used, 0)/max(len(cells), 1))
	}
	o.used += size
	o.result.Rows = append(o.result.Rows, row)
	return true
}

// Line adds a line, given without its line feed, to the text. Only the bound on
// bytes applies. When the line does not fit, it marks the result as truncated
// and returns false. A first line that is too long is cut to fit.
func (o *Output) Line(line string) bool { return o.addLine(o.mask.Text(line)) }

// MaskedLine is [Output.Line] for a line that [mask.Lines] has read.
func (o *Output) MaskedLine(line *mask.Line) bool { return o.addLine(line.Masked()) }

// Copy adds r to the text until r ends or the output is full. Parents say what
// the text is about, as for [mask.Masker.Within].
func (o *Output) Copy(r io.Reader, parents ...string) error {
	lines := o.mask.Within(parents...).Lines(r)
	for lines.Next() {
		if !o.MaskedLine(lines.Line()) {
			return nil
		}
	}
	return lines.Err()
}

// Truncate records that the kind itself left something out.
func (o *Output) Truncate() { o.result.Truncated = true }

// Result returns what has been collected.
func (o *Output) Result() agent.Result {
	o.result.Text = o.text.String()
	return o.result
}

func (o *Output) addLine(masked string) bool {
	room := o.limits.Bytes - o.used
	size := JSONSize(masked) + len(`\n`)
	if size > room {
		if o.text.Len() == 0 {
			o.text.WriteString(cut(masked, room))
		}
		o.used = o.limits.Bytes
		o.Truncate()
		return false
	}
	o.used += size
	o.text.WriteString(masked + "\n")
	return true
}

func (o *Output) encodeRow(cells []Cell, cellBytes int) (row []json.RawMessage, size int, whole bool) {
	whole = true
	for _, cell := range cells {
		value, fits := o.encode(cell, cellBytes)
		row, size, whole = append(row, value), size+len(value)+1, whole && fits
	}
	return row, size, whole
}

func (o *Output) encode(cell Cell, limit int) (value json.RawMessage, whole bool) {
	if !cell.present {
		return json.RawMessage("null"), true
	}
	masked := o.maskCell(cell)
	whole = JSONSize(masked) <= limit
	if cell.literal && whole && masked == cell.text {
		return json.RawMessage(masked), true
	}
	value, _ = jsontext.AppendQuote(nil, cut(masked, limit)) // masked text is valid UTF-8
	return value, whole
}

func (o *Output) maskCell(cell Cell) string {
	switch {
	case cell.masked:
		return cell.text
	case cell.secret:
		return o.mask.Secret(cell.text)
	case cell.hidden:
		masked := o.mask.Value(cell.text)
		if cell.origin != "" && o.locate != nil {
			o.locate(masked, cell.origin)
		}
		return masked
	case cell.origin != "":
		return o.mask.Within(strings.Split(cell.origin, ".")...).Document(cell.text)
	}
	return o.mask.Document(cell.text)
}

// JSONSize is how many bytes text takes up inside a JSON string. The bounds count
// these, since they are what an agent's host has to take in.
func JSONSize(text string) (size int) {
	for i := range len(text) {
		size += escapedSize(text[i])
	}
	return size
}

func escapedSize(c byte) int {
	switch {
	case c == '"' || c == '\\' || c == '\n' || c == '\r' || c == '\t':
		return len(`\n`)
	case c < ' ':
		return len(`\u001b`)
	}
	return 1
}

// cut returns as much of text as has a [JSONSize] within limit.
func cut(text string, limit int) string {
	for i := range len(text) {
		limit -= escapedSize(text[i])
		if limit < 0 {
			return strings.ToValidUTF8(text[:i], "")
		}
	}
	return text
}
