package mask

import (
	"iter"
	"strings"
)

// byteSet is a union of the sets below. Detectors pick their candidates with
// loops over these sets, since a regular expression over a whole log is slow.
type byteSet uint32

const (
	digits byteSet = 1 << iota
	letters
	capitals
	hexDigits
	base64Bytes
	dots
	dashes
	colons
	commas
	dollars
	blanks
	newlines
	quotes
	escapes
	tokenMarks
	numberMarks
	nameBytes
	separators
	authorityEnds
	mailboxBytes
	hintStarts
	hintSeconds
	brackets

	alnums = digits | letters
)

var setsOf = func() (table [256]byteSet) {
	const digit, letter = "0123456789", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for set, members := range map[byteSet]string{
		digits: digit, letters: letter, capitals: letter[26:], hexDigits: digit + "abcdefABCDEF",
		base64Bytes: digit + letter + "+/-_",
		dots:        ".", dashes: "-", colons: ":", commas: ",", dollars: "$", blanks: " \t", newlines: "\r\n",
		quotes: `"'`, escapes: "%\\&\x00\x1b", tokenMarks: "=~", numberMarks: " -.+()",
		nameBytes:  digit + letter + "_-",
		separators: "=:>", authorityEnds: " \t\r\n/\"", brackets: "[]{}<>",
		mailboxBytes: digit + letter + ".-_+'",
	} {
		for i := range len(members) {
			table[members[i]] |= set
		}
	}
	for _, hint := range tokenHints {
		table[hint[0]] |= hintStarts
		table[hint[1]] |= hintSeconds
	}
	return table
}()

func is(c byte, set byteSet) bool { return setsOf[c]&set != 0 }
func isDigit(c byte) bool         { return is(c, digits) }
func isLetter(c byte) bool        { return is(c, letters) }
func isUpper(c byte) bool         { return is(c, capitals) }

// skip returns the first offset from at on whose byte is not in the set, or len(text).
func skip(text string, at int, set byteSet) int {
	for at < len(text) && is(text[at], set) {
		at++
	}
	return at
}

// skipBack returns where the bytes of the set that end at end begin.
func skipBack(text string, end int, set byteSet) int {
	for end > 0 && is(text[end-1], set) {
		end--
	}
	return end
}

// next returns the first offset from at on whose byte is in the set, or len(text).
func next(text string, at int, set byteSet) int {
	for at < len(text) && !is(text[at], set) {
		at++
	}
	return at
}

// runs yields the bounds of each stretch of at least shortest bytes of the set.
// Every such stretch holds one of the bytes that lie shortest apart, so only
// those are probed.
func runs(text string, shortest int, set byteSet) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for at := shortest - 1; at < len(text); at += shortest {
			if !is(text[at], set) {
				continue
			}
			start := skipBack(text, at, set)
			at = skip(text, at, set)
			if at-start >= shortest && !yield(start, at) {
				return
			}
		}
	}
}

// occurrences yields the offset of each needle in text.
func occurrences(text, needle string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; ; {
			at := strings.Index(text[from:], needle)
			if at < 0 || !yield(from+at) {
				return
			}
			from += at + len(needle)
		}
	}
}

func digitsOf(text string) string {
	return strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, text)
}
