// Package scope defines what a handoff's allowed_paths permits.
package scope

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Limits on allowed_paths. Each {a,b} group multiplies the work of a match.
const (
	MaxPatterns     = 10_000
	MaxPatternBytes = 4096
	MaxAlternatives = 256
)

// Scope is a checked allowed_paths. The zero Scope allows everything.
type Scope struct {
	restricted bool
	patterns   []string
}

// New checks allowed_paths: doublestar globs from the repository's root, where
// a folder covers what is under it. A nil slice (null or absent in JSON) allows
// everything, and an empty one allows nothing.
func New(allowedPaths []string) (Scope, error) {
	if len(allowedPaths) > MaxPatterns {
		return Scope{}, fmt.Errorf("allowed_paths has %d patterns and the limit is %d; name folders instead of files",
			len(allowedPaths), MaxPatterns)
	}
	s := Scope{restricted: allowedPaths != nil}
	for _, pattern := range allowedPaths {
		if problem := problemWith(pattern); problem != "" {
			return Scope{}, fmt.Errorf("allowed_paths entry %.200q %s", pattern, problem)
		}
		cleaned := path.Clean(pattern)
		if strings.HasSuffix(pattern, "/") && strings.ContainsAny(path.Base(cleaned), "*?") {
			cleaned += "/*/**" // packages/*/ names folders, not the files beside them
		}
		s.patterns = append(s.patterns, cleaned)
	}
	return s, nil
}

func problemWith(pattern string) string {
	switch {
	case strings.TrimSpace(pattern) == "":
		return `is blank; write "." for the whole repository`
	case len(pattern) > MaxPatternBytes:
		return fmt.Sprintf("is longer than %d bytes", MaxPatternBytes)
	case path.IsAbs(pattern):
		return "is absolute; write it from the repository's root, as in src/**"
	case slices.Contains(strings.Split(pattern, "/"), ".."):
		return `contains ".."; write it from the repository's root, as in src/**`
	case !doublestar.ValidatePattern(pattern):
		return `is not a valid glob; put \ before a literal [ or {`
	case alternatives(pattern) > MaxAlternatives:
		return "has too many {a,b} or ** parts; write several simpler patterns"
	}
	return ""
}

// alternatives bounds from above the number of ways a match can branch.
func alternatives(pattern string) int {
	count := 1 << min(strings.Count(pattern, "**"), 16)
	for _, group := range strings.Split(pattern, "{")[1:] {
		count = min(count*(strings.Count(group, ",")+1), MaxAlternatives+1)
	}
	return count
}

// Restricted reports whether the scope limits anything.
func (s Scope) Restricted() bool { return s.restricted }

// Allows reports whether a slash-separated path from the repository's root may
// be changed. Letter case counts.
func (s Scope) Allows(name string) bool {
	if !s.restricted {
		return true
	}
	name = path.Clean(name)
	if path.IsAbs(name) || name == ".." || strings.HasPrefix(name, "../") {
		return false
	}
	return slices.ContainsFunc(s.patterns, func(pattern string) bool { return covers(pattern, name) })
}

// covers matches the path and the folders above it. A pattern whose last part
// has a wildcard names no folder, so that src/* and *.go stay on one level.
func covers(pattern, name string) bool {
	if pattern == "." || matches(pattern, name) {
		return true
	}
	if strings.ContainsAny(path.Base(pattern), "*?") {
		return false
	}
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		if matches(pattern, folder) {
			return true
		}
	}
	return false
}

// matches also takes the pattern literally, for names such as app/[id].
func matches(pattern, name string) bool {
	return pattern == name || doublestar.MatchUnvalidated(pattern, name)
}

// Covers reports whether a pattern is plainly no wider than the scope: it is one of the scope's own,
// or names an allowed file, or stays inside a folder that is wholly allowed.
func (s Scope) Covers(pattern string) bool {
	asked, err := New([]string{pattern})
	if err != nil {
		return false
	}
	pattern = asked.patterns[0]
	wildcard := strings.IndexAny(pattern, `*?[{\`)
	if !s.restricted || slices.Contains(s.patterns, pattern) || wildcard < 0 && pattern != "." && s.Allows(pattern) {
		return true
	}
	folder := pattern
	if wildcard >= 0 {
		folder = path.Dir(pattern[:wildcard] + "x")
	}
	// Only a pattern that takes every name matches one that no file has.
	return s.Allows(folder+"/\x00") && s.Allows(folder+"/\x00/\x00/\x00")
}
