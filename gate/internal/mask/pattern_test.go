package mask_test

import (
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/padlock-kit/padlock/gate/internal/mask"
)

var fragments = []string{
	"\n", "\n", "\n", "\r\n", "\n  ", "\n\n", " ", " ", ",", "\t", "|", "ann@example.org", "10.1.2.3",
	"timeout", "ERROR",
	"error", "password", "name", "email", "value", "key", "customer", "=", ": ", ":", `"`, "'", "{",
	"}", "[", "]", "(", ")",
	"<", ">", "- ", "\\", "%40", "\xff", "é", "\u212A", "id,salary\n", "\n----\n", "hunter2", "4111111111111111",
	"\nINSERT INTO t (a, pin) VALUES (", "\nCOPY t (a, pin) FROM stdin;\n", "\n\\.\n", "\nCREATE TABLE t (", ";",
	"-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", credential,
}

func randomText(random *rand.Rand, pieces int) string {
	var text strings.Builder
	for range random.IntN(pieces) {
		text.WriteString(fragments[random.IntN(len(fragments))])
	}
	return text.String()
}

func maskedLines(r io.Reader) (masked []string) {
	for lines := masker.Lines(r); lines.Next(); {
		masked = append(masked, lines.Line().Masked())
	}
	return masked
}

// A search masks few lines, and must find what masking all of them first would.
func TestSearchEqualsMaskingEveryLineFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	matched := 0
	for range 200 {
		text := randomText(random, 120)
		masked := maskedLines(strings.NewReader(text))
		expressions := []string{
			"timeout", "(?i)error", "(?i)k\\b", "hunter2|example", "time.*ERROR", "email", "t:", "\uFFFD",
		}
		for _, from := range []string{text, strings.Join(masked, "\n")} {
			for range 6 {
				letters := []rune(from)
				start := random.IntN(len(letters) + 1)
				expressions = append(expressions,
					regexp.QuoteMeta(string(letters[start:min(start+1+random.IntN(14), len(letters))])))
			}
		}
		for _, expression := range expressions {
			pattern, err := mask.Compile(expression)
			if err != nil {
				t.Fatal(err)
			}
			plain := regexp.MustCompile(expression)
			for lines := masker.Lines(strings.NewReader(text)); lines.Next(); {
				line := masked[lines.Line().Number-1]
				got := pattern.Matches(lines.Line())
				if got {
					matched++
				}
				if got != plain.MatchString(line) && (got || !onlyByChance(plain, line)) {
					t.Fatalf("%q on the line %q of %q gave %t", expression, line, text, got)
				}
			}
		}
	}
	if matched < 1000 {
		t.Errorf("only %d lines matched", matched)
	}
}

// onlyByChance reports whether every match is a fragment of a pseudonym's random letters.
func onlyByChance(pattern *regexp.Regexp, line string) bool {
	ids := regexp.MustCompile(`:[a-z2-7]{12}⟧`).FindAllStringIndex(line, -1)
	return !slices.ContainsFunc(pattern.FindAllStringIndex(line, -1), func(match []int) bool {
		return match[1]-match[0] >= 12 ||
			!slices.ContainsFunc(ids, func(id []int) bool { return id[0] < match[0] && match[1] <= id[1]-len("⟧") })
	})
}

func TestLinesDoNotDependOnHowReadsFall(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 30 {
		text := randomText(random, 1500)
		want := maskedLines(strings.NewReader(text))
		if got := maskedLines(iotest.OneByteReader(strings.NewReader(text))); !slices.Equal(got, want) {
			t.Fatalf("%q gave %q, want %q", text, got, want)
		}
	}
}

func FuzzDocument(f *testing.F) {
	random := rand.New(rand.NewPCG(9, 10))
	for range 200 {
		f.Add(randomText(random, 40), randomText(random, 40))
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		text := before + credential + after
		masked := masker.Within("export.csv").Document(text)
		if strings.Contains(masked, credential) || strings.Count(masked, "\n") != strings.Count(text, "\n") {
			t.Errorf("got %q", masked)
		}
	})
}
