package attest

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
)

// shortestSecret keeps values such as "true" from being taken for secrets wherever they occur.
const shortestSecret = 8

var secretName = regexp.MustCompile(`(?i)(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|(^|_)(API)?KEY|_PASS)$|SECRET_`)

// withoutSecrets replaces the value of each secret-looking variable with the variable's name.
// A shell has expanded "$API_TOKEN" before Padlock sees the command that it is to record.
func withoutSecrets(words []string) []string {
	type variable struct{ name, value string }
	var secrets []variable
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); len(value) >= shortestSecret && secretName.MatchString(name) {
			secrets = append(secrets, variable{name, value})
		}
	}
	// The longest goes first, in case one secret starts with another.
	slices.SortFunc(secrets, func(a, b variable) int { return cmp.Compare(len(b.value), len(a.value)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret.value, "$"+secret.name)
	}
	replacer, scrubbed := strings.NewReplacer(pairs...), make([]string, len(words))
	for i, word := range words {
		scrubbed[i] = replacer.Replace(word)
	}
	return scrubbed
}
