// Package jsonedit changes one value of a JSON file that people also edit, and leaves every other byte as it was.
package jsonedit

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const space = " \t\r\n"

// TrimBOM returns a file without the byte order mark that some editors add.
func TrimBOM(file []byte) []byte { return bytes.TrimPrefix(file, []byte("\uFEFF")) }

// Explain turns an error from parsing data into one that names the usual causes, or the line.
func Explain(data []byte, err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case bytes.Contains(data, []byte("\n>>>>>>> ")):
		return errors.New("it holds an unresolved merge conflict")
	case bytes.IndexByte(data, 0) >= 0:
		return errors.New("it holds NUL bytes; it must be saved as UTF-8")
	case isSyntax:
		before := data[:min(int(syntax.ByteOffset), len(data))]
		return fmt.Errorf("line %d: %w", 1+bytes.Count(before, []byte("\n")), syntax.Err)
	}
	return err
}

// Find returns the offsets of the value at a pointer, and of the end of what comes before its name.
func Find(file []byte, at jsontext.Pointer) (previous, start, end int, found bool) {
	bom := len(file) - len(TrimBOM(file))
	decoder := jsontext.NewDecoder(bytes.NewReader(file[bom:]))
	for {
		previous = bom + int(decoder.InputOffset())
		kind, length := decoder.StackIndex(decoder.StackDepth())
		if kind == '{' && length%2 == 0 && decoder.PeekKind() == '"' {
			_, _ = decoder.ReadToken() // An error in the member's name comes again at its value.
		}
		start = len(file) - len(bytes.TrimLeft(file[bom+int(decoder.InputOffset()):], space+",:"))
		token, err := decoder.ReadToken()
		if err != nil {
			return 0, 0, 0, false
		}
		if kind := token.Kind(); kind != '}' && kind != ']' && decoder.StackPointer() == at {
			value, err := jsontext.NewDecoder(bytes.NewReader(file[start:])).ReadValue()
			return previous, start, start + len(value), err == nil
		}
	}
}

// Append adds a value to the end of the array at a pointer or, given a name, to the object there.
func Append(file []byte, container jsontext.Pointer, name string, value jsontext.Value) ([]byte, error) {
	_, start, end, found := Find(file, container)
	opening, label := byte('['), ""
	if name != "" {
		opening, label = '{', fmt.Sprintf("%q: ", name)
	}
	if !found || file[start] != opening {
		return nil, fmt.Errorf("the value at %q does not start with %c", container+"/", opening)
	}
	margin := strings.Repeat("  ", strings.Count(string(container), "/")+1)
	if err := value.Indent(jsontext.WithIndentPrefix(margin), jsontext.WithIndent("  ")); err != nil {
		return nil, err
	}
	text := "\n" + margin + label + string(value)
	head := bytes.TrimRight(file[:end-1], space)
	if len(head) > start+1 {
		text = "," + text
	}
	if len(head) == end-1 {
		text += "\n" + margin[2:]
	}
	return slices.Concat(head, InStyleOf(file, text), file[len(head):]), nil
}

// InStyleOf returns text with the line endings of file.
func InStyleOf(file []byte, text string) []byte {
	if bytes.Contains(file, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return []byte(text)
}

// Remove takes the value at a pointer out of its array or object, and reports whether that is now empty.
func Remove(file []byte, at jsontext.Pointer) (out []byte, emptied bool) {
	previous, _, end, found := Find(file, at)
	if !found {
		return file, false
	}
	head, tail := file[:previous], file[end:]
	if last := head[len(head)-1]; last == '[' || last == '{' {
		var more bool
		tail, more = bytes.CutPrefix(bytes.TrimLeft(tail, space), []byte(","))
		emptied = !more
	}
	return slices.Concat(head, tail), emptied
}
