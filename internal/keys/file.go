package keys

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"filippo.io/age/armor"
)

const maxFileBytes = 16 << 20

// readText returns a key file without a byte order mark, carriage returns, or
// space around its lines.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		if looksSecret(path) {
			return "", errors.New("a private key was given where the name of its file belongs")
		}
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxFileBytes:
		return "", fmt.Errorf("%s is larger than %d bytes, so it is not a key file", path, maxFileBytes)
	case strings.HasPrefix(string(data), "age-encryption.org/"), strings.HasPrefix(string(data), armor.Header):
		return "", fmt.Errorf("%s is itself encrypted; give what 'age --decrypt' makes of it", path)
	case strings.ContainsRune(string(data), 0):
		return "", fmt.Errorf("%s is UTF-16 or binary; save it as UTF-8", path)
	}
	lines := strings.Split(strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(string(data)), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return strings.Join(lines, "\n"), nil
}

func looksSecret(text string) bool {
	return strings.Contains(text, "PRIVATE KEY-----") || strings.Contains(strings.ToUpper(text), "AGE-SECRET-KEY-")
}

// entries yields each line that is neither blank nor a comment, with its number.
func entries(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i, line := range strings.Split(text, "\n") {
			if line != "" && line[0] != '#' && !yield(i+1, line) {
				return
			}
		}
	}
}
