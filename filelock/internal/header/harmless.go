package header

import (
	"bytes"
	"path"
	"slices"
	"strings"
)

// unsafeKinds can take a comment by their syntax, yet get no header. Data and markup
// are read by programs that sign, hash, template or display their comments, and the last
// group of extensions is shared by languages that comment in different ways.
var unsafeKinds = strings.Fields(`.yaml .yml .toml .ini .env .properties .sql .graphql .tfvars .hcl
	.md .markdown .html .htm .xhtml .svg .plist .bat
	.cmd .pl .r .fs .hh .scm`)

// verbatimFolders hold files that are compared, hashed or copied byte for byte.
var verbatimFolders = strings.Fields(`testdata test-data test_data fixture fixtures __fixtures__ golden goldens
	snapshots __snapshots__ expected baselines vendor node_modules third_party migration migrations template templates`)

// verbatimMarks show a file that is signed, generated, encrypted, or read by line number.
var verbatimMarks = []string{
	"# SIG # Begin", "SignedSource", "-----BEGIN PGP", "xmldsig#", "ENC[", "@generated", "DO NOT EDIT",
	"tail -n +", "tail -n+", "tail +", "NR>", "NR >", `p" "$0"`, `p' "$0"`, `p' $0`, `d' "$0"`, `d' $0`,
}

// foreignStarts show a template, or another format than the name suggests.
var foreignStarts = []string{
	"{", "<%", "<#", "[%", "%", "$ANSIBLE_VAULT", "#jinja2:", "## template:", "---", "-----", "version https://",
}

// Harmless reports whether a header is sure to leave the file doing what it did.
func Harmless(name string, body []byte) bool {
	lang, at, ok := place(name, body)
	name = strings.ToLower(name)
	if !ok || slices.Contains(unsafeKinds, path.Ext(name)) {
		return false
	}
	for folder := range strings.SplitSeq(path.Dir(name), "/") {
		if slices.Contains(verbatimFolders, folder) {
			return false
		}
	}
	rest := bytes.TrimSpace(body[at:])
	if markup := lang.open == "<!--"; markup != bytes.HasPrefix(rest, []byte("<")) ||
		bytes.HasPrefix(rest, []byte("<?")) {
		return false
	}
	return !slices.ContainsFunc(foreignStarts, func(start string) bool {
		return bytes.HasPrefix(rest, []byte(start))
	}) &&
		!slices.ContainsFunc(verbatimMarks, func(mark string) bool { return bytes.Contains(body, []byte(mark)) })
}
