package scope_test

import (
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/scope"
)

func TestAllows(t *testing.T) {
	for _, c := range []struct {
		patterns        []string
		allowed, denied string
	}{
		{nil, "a b/c", ""},
		{[]string{}, "", "a b/c"},
		{[]string{"."}, "a b/c", "../a /a"},
		{[]string{"src"}, "src src/a src/b/c ./src/a", "src2/a lib/src/a SRC/a src/../a"},
		{[]string{"./src/"}, "src/a src/b/c", "srcs"},
		{[]string{"src/**"}, "src/a src/.b/c", "a"},
		{[]string{"src/*"}, "src/a", "src/b/c"},
		{[]string{"*.go"}, "a.go", "b/a.go a.go/b"},
		{[]string{"**/*.go", "{docs,site}"}, "a.go b/c/a.go docs/a site/b/c", "a.py"},
		{[]string{"pkg/*/test"}, "pkg/a/test/b", "pkg/a/b"},
		{[]string{"pkg/*/"}, "pkg/a/b pkg/a/b/c", "pkg/a"},
		{[]string{"app/[id]"}, "app/[id]/page.tsx", "app/x/page.tsx"},
	} {
		s, err := scope.New(c.patterns)
		if err != nil {
			t.Fatal(err)
		}
		for want, names := range map[bool]string{true: c.allowed, false: c.denied} {
			for name := range strings.FieldsSeq(names) {
				if s.Allows(name) != want {
					t.Errorf("%q allows %q: want %v", c.patterns, name, want)
				}
			}
		}
	}
}

func TestNewRefusesBadPatterns(t *testing.T) {
	for _, pattern := range []string{"", " ", "/etc", "../a", "a/../../b", "a[", strings.Repeat("{a,b}", 30),
		strings.Repeat("**/a/", 30), strings.Repeat("a", 5000)} {
		if _, err := scope.New([]string{pattern}); err == nil {
			t.Errorf("%.40q was accepted", pattern)
		}
	}
}

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		own, asked string
		want       bool
	}{
		{"doc", "doc", true}, {"doc", "doc/a.md", true}, {"doc", "doc/**/*.md", true}, {"doc/**", "doc/sub", true},
		{"doc", "./doc/", true}, {".", "**", true}, {"*.go", "a.go", true}, {"src/*", "src/*", true},
		{"doc", "doc*", false}, {"doc", ".", false}, {"doc", "**", false}, {"doc", "{doc,src}/a", false},
		{"doc", "doc/../src", false}, {"src/*", "src/**", false}, {"doc/*.md", "doc/*", false}, {"*", ".", false},
		{"doc", "src", false}, {"doc", "", false},
	} {
		allowed, err := scope.New([]string{c.own})
		if err != nil || allowed.Covers(c.asked) != c.want {
			t.Errorf("%q covers %q: want %v (%v)", c.own, c.asked, c.want, err)
		}
	}
}
