package attest

import (
	"bytes"
	"cmp"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

// shortestSecret keeps values such as "true" from being taken for secrets wherever they occur.
const shortestSecret = 8

var secretName = regexp.MustCompile(`(?i)(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|(^|_)(API)?KEY|_PASS|_PAT|_AUTH|` +
	`[A-Z]_PWD|CREDENTIALS?|COOKIE|^PADLOCK_MEMBER)$|SECRET_|_(TOKEN|PASSWORD|KEY)_?[0-9]+$`)

// scrubber replaces the value of each secret-looking variable with the variable's name. The password
// in a variable that holds a URL counts too, as does each line of a secret that has several.
func scrubber() *strings.Replacer {
	type variable struct{ name, value string }
	var secrets []variable
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if address, err := url.Parse(value); err == nil && address.User != nil && !secretName.MatchString(name) {
			_, value, _ = strings.Cut(address.User.String(), ":")
			password, _ := address.User.Password()
			value += "\n" + password
		} else if !secretName.MatchString(name) {
			continue
		}
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= shortestSecret {
				secrets = append(secrets, variable{name, line})
			}
		}
	}
	// The longest goes first, in case one secret starts with another.
	slices.SortFunc(secrets, func(a, b variable) int { return cmp.Compare(len(b.value), len(a.value)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret.value, "$"+secret.name)
	}
	return strings.NewReplacer(pairs...)
}

// withoutSecrets scrubs a command. A shell has expanded "$API_TOKEN" before Padlock sees the words.
func withoutSecrets(words []string) []string {
	replacer, scrubbed := scrubber(), make([]string, len(words))
	for i, word := range words {
		scrubbed[i] = replacer.Replace(word)
	}
	return scrubbed
}

// TailBytes is how much of a command's output a result carries.
const TailBytes = 64 << 10

// Tail keeps the end of what is written to it. The zero value is empty.
type Tail struct {
	kept []byte
	cut  bool
}

// Write keeps twice what is needed, so that a secret which straddles the cut is still recognised.
func (t *Tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	if len(t.kept) > 4*TailBytes {
		t.kept, t.cut = append(t.kept[:0], t.kept[len(t.kept)-2*TailBytes:]...), true
	}
	return len(data), nil
}

// Scrubbed returns the end of the output, from the start of a line, with no secret of the environment in it.
func (t *Tail) Scrubbed() []byte {
	text := []byte(scrubber().Replace(string(t.kept)))
	if len(text) <= TailBytes && !t.cut {
		return text
	}
	text = text[max(len(text)-TailBytes, min(len(text), TailBytes/2)):]
	if _, lines, found := bytes.Cut(text, []byte("\n")); found && len(lines) > 0 {
		text = lines
	}
	return append([]byte("[earlier output is left out]\n"), text...)
}
