package header

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// syntax says how a kind of file takes a comment.
type syntax struct {
	open, close string
	// spaced puts a blank line under the header, in languages where a plain
	// comment documents whatever it touches.
	spaced bool
	// first matches what must stay above the header, after any shebang.
	first string
	// required means that there is no safe place unless first matches.
	required bool
	// kinds lists extensions, whole file names and, after !, interpreters.
	kinds string
}

const (
	restOfLine  = `[^\n]*(?:\n|\z)`
	lineEnd     = `(?:\r?\n)?`
	frontMatter = `---\r?\n(?s:.*?\n)??(?:---|\.\.\.)[ \t]*(?:\r?\n|\z)|\+\+\+\r?\n(?s:.*?\n)??\+\+\+[ \t]*(?:\r?\n|\z)`
	xmlDecl     = `<\?xml\s[^>]*\?>` + lineEnd
	blockText   = `(?:[^*]|\*+[^*/])*`
)

var syntaxes = []syntax{
	{open: "#", first: `#(?:cloud-config|compdef|autoload|%)` + restOfLine,
		kinds: ".sh .bash .zsh .ksh .fish .py .pyi .pyw .pl .pm .r .jl .ex .exs .yaml .yml .toml .mk .cmake .awk " +
			".nix .bzl .graphql .properties .env " +
			".gitignore .dockerignore makefile gnumakefile cmakelists.txt caddyfile !sh !bash !dash !ash !zsh !ksh " +
			"!fish !python !pypy !perl !awk !gawk !make"},
	{open: "#", spaced: true, kinds: ".rb .rake .ps1 .psm1 .tf .tfvars .hcl gemfile rakefile !ruby !pwsh"},
	{
		open: "#", first: `(?i:[ \t]*#[ \t]*(?:syntax|escape|check)[ \t]*=` + restOfLine + `)+`,
		kinds: ".dockerfile dockerfile containerfile",
	},
	{open: "//", spaced: true, kinds: ".go .proto"},
	{open: "//", first: `\s*/\*` + blockText + `\**@(?:jest-|jsx|flow|format|prettier)` + blockText + `\*+/[ \t]*\r?\n`,
		kinds: ".js .mjs .cjs .jsx .ts .mts .cts .tsx !node !nodejs !deno !bun !tsx !ts-node"},
	{open: "//", first: `// ?swift-tools-version` + restOfLine,
		kinds: ".rs .java .kt .kts .scala .groovy .gradle .swift .cs .fs .dart .zig .sol .cc .cpp .cxx .hh .hpp"},
	{open: "//", first: `<\?php[ \t]*\r?\n`, required: true, kinds: ".php !php"},
	{open: "/*", close: " */", first: `@charset "[^"]*";` + lineEnd, kinds: ".c .h .css .scss .less"},
	{open: "--", kinds: ".sql .lua .hs .elm !lua"},
	{open: ";", kinds: ".ini .el .lisp .clj .scm"},
	{open: "@REM", kinds: ".bat .cmd"},
	{open: "<!--", close: " -->", first: xmlDecl, kinds: ".xml .xsd .xsl .xslt .svg .xhtml .plist .csproj .xaml"},
	{
		open: "<!--", close: " -->", first: `(?:` + frontMatter + `)?(?:` + xmlDecl + `)?(?i:<!doctype[^>\[]*>` +
			lineEnd + `)?`, kinds: ".html .htm .vue .svelte",
	},
	{open: "<!--", close: " -->", first: frontMatter, spaced: true, kinds: ".md .markdown"},
}

type language struct {
	syntax
	prologue func() *regexp.Regexp
}

var languages = sync.OnceValue(func() map[string]language {
	byKind := map[string]language{}
	for _, s := range syntaxes {
		l := language{s, sync.OnceValue(s.compile)}
		for kind := range strings.FieldsSeq(s.kinds) {
			byKind[kind] = l
		}
	}
	return byKind
})

// compile builds the pattern of everything that stays above the header.
func (s syntax) compile() *regexp.Regexp {
	const shebangs = `(?:#![^\[\n]` + restOfLine + `)*` // #![ starts a Rust attribute
	first := `(?:` + s.first + `)`
	if !s.required {
		first += `?`
	}
	// Python, Ruby and Emacs read a coding or mode line on line 1 or 2 only.
	modeLine := ""
	if s.close == "" && !s.required {
		comment := `[ \t\f]*` + regexp.QuoteMeta(s.open)
		modeLine = `(?:(?:` + comment + `[^\n]*\n|[ \t\f\r]*\n)?` + comment +
			`[^\n]*(?:coding[:=]|-\*-)` + restOfLine + `)?`
	}
	return regexp.MustCompile(`\A(?:` + bom + `)?` + shebangs + modeLine + first)
}

// languageOf goes by the file's name or, if that has no extension, its shebang.
func languageOf(name string, content []byte) (language, bool) {
	base := strings.ToLower(path.Base(name))
	kinds := []string{base, path.Ext(base)}
	if line, _, _ := bytes.Cut(bytes.TrimPrefix(content, []byte(bom)), []byte("\n")); path.Ext(base) == "" &&
		bytes.HasPrefix(line, []byte("#!")) {
		for word := range strings.FieldsSeq(string(line[2:])) {
			kinds = append(kinds, "!"+strings.TrimRight(path.Base(word), "0123456789."))
		}
	}
	i := slices.IndexFunc(kinds, func(kind string) bool { return languages()[kind].open != "" })
	if i < 0 {
		return language{}, false
	}
	return languages()[kinds[i]], true
}

// Possible reports whether a file of this name can have a header, given the right content.
func Possible(name string) bool {
	_, known := languageOf(name, nil)
	return known || path.Ext(name) == ""
}
