package keys

import "strings"

// matchList applies an OpenSSH pattern list: commas separate patterns, and a
// match with one that starts with "!" overrules the rest.
func matchList(list, name string) bool {
	matched := false
	for pattern := range strings.SplitSeq(list, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if match(pattern, name) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

// match knows only "*" and "?". Unlike in a glob, "/" and "[" are ordinary.
func match(pattern, name string) bool {
	p, n := 0, 0
	star, starredTo := -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, starredTo = p, n
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p, n = p+1, n+1
		case star >= 0:
			starredTo++
			p, n = star+1, starredTo
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}
