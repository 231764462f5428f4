// Package shell turns a program's arguments into text that a shell reads back unchanged.
package shell

import "strings"

const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"

// A backslash stays outside the quotes, where fish reads it as other shells do.
var escapes = strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`)

// Quote returns a command line from which sh, bash, zsh and fish each pass on
// exactly these words.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		assigns := i == 0 && strings.Contains(word, "=")
		// Zsh expands a word that starts with "=", and fish one that starts with "%".
		if word == "" || strings.Trim(word, plain) != "" || assigns || word[0] == '=' || word[0] == '%' {
			word = "'" + escapes.Replace(word) + "'"
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}
