package shell

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	assignment = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*=`)
	lineEnd    = regexp.MustCompile(`[\r\n]\s*$`)
	// A pair of brackets in one word is a glob. A bracket by itself is the command test.
	bracketGlob = regexp.MustCompile(`^\[[^ \t]+\]`)
)

// Split returns the words that a POSIX shell would make of a simple command. It refuses a line
// that only a shell could run as it is meant: one with an operator, a variable or a glob.
func Split(line string) (words []string, err error) {
	// Blanks at the end stay, since the last of them may be escaped.
	line = strings.TrimLeft(lineEnd.ReplaceAllString(line, ""), " \t\r\n")
	if assignment.MatchString(line) {
		return nil, errors.New("it starts by setting a variable; put env before that")
	}
	if strings.HasPrefix(line, "! ") {
		return nil, errors.New("'!' needs a shell, and none is used; write sh -c '...'")
	}
	var word strings.Builder
	var quote byte
	inWord := false
	for i := 0; i < len(line); i++ {
		c := line[i]
		escapes := c == '\\' && i+1 < len(line) &&
			(quote == 0 || quote == '"' && strings.IndexByte("$`\"\\\n", line[i+1]) >= 0)
		switch {
		case escapes && line[i+1] == '\n':
			i++
			continue
		case escapes:
			i++
			word.WriteByte(line[i])
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && (c == ' ' || c == '\t'):
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
			continue
		case needsShell(line[i:], quote, inWord):
			return nil, fmt.Errorf("%q needs a shell, and none is used; quote it, or write sh -c '...'", c)
		default:
			word.WriteByte(c)
		}
		inWord = true
	}
	if quote != 0 {
		return nil, fmt.Errorf("a %c is never closed", quote)
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, nil
}

// needsShell reports whether a shell would give the first byte of rest a meaning.
func needsShell(rest string, quote byte, inWord bool) bool {
	switch {
	case quote == '\'':
		return false
	case rest[0] == '$':
		return len(rest) > 1 && strings.IndexByte(" \t|/", rest[1]) < 0 && (quote == 0 || rest[1] != '"')
	case quote == '"':
		return rest[0] == '`'
	case rest[0] == '[':
		return bracketGlob.MatchString(rest)
	}
	return strings.IndexByte("|&;<>()`*?\n", rest[0]) >= 0 || !inWord && (rest[0] == '#' || rest[0] == '~')
}
