package ssh

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

const further = "..."

func checkPattern(pattern string) error {
	words := strings.Fields(pattern)
	if len(words) == 0 || words[0] == further || strings.ContainsAny(words[0], "*?[") {
		return fmt.Errorf("the pattern %q must start with the exact name of a program", pattern)
	}
	for i, word := range words {
		if _, err := path.Match(word, ""); err != nil || strings.ContainsAny(word, `'"`) ||
			word == further && i < len(words)-1 {
			return fmt.Errorf("the pattern %q is not valid; write unquoted words, with ... only as the last", pattern)
		}
	}
	return nil
}

// matches compares an argument list with a pattern, word by word. A wildcard
// matches no option, no slash and no "..", so that it cannot change what the
// program does or lead out of a folder.
func matches(pattern string, argv []string) bool {
	words := strings.Fields(pattern)
	if last := len(words) - 1; words[last] == further {
		words = append(words[:last], slices.Repeat([]string{"*"}, max(len(argv)-last, 0))...)
	}
	return slices.EqualFunc(words, argv, func(word, argument string) bool {
		if word == argument {
			return true
		}
		matched, _ := path.Match(word, argument)
		return matched && isOption(word) == isOption(argument) && !slices.Contains(strings.Split(argument, "/"), "..")
	})
}

func isOption(word string) bool { return strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+") }
