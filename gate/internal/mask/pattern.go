package mask

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// Pattern is a regular expression for masked lines. Whether a line matches
// depends on its masked form alone, so a search gives no value away.
//
// Masking only replaces parts of a line. A word that every match must hold is
// therefore in the line before masking too, unless it lies in a pseudonym, and
// the lines without it need not be masked at all.
type Pattern struct {
	expression *regexp.Regexp
	needles    []needle // a match holds one of them outside any pseudonym; nil if that is not known
	anywhere   []needle // a match holds one of them, and they are far quicker to find than it is
	quiet      *Masker  // remembers nothing, since a line that is only tried is not given out
	of         *Masker
}

type needle struct {
	text    string
	anyCase bool // then text is ASCII, in lower case
}

// Compile parses an RE2 expression. The result is not safe for concurrent use.
func Compile(expression string) (*Pattern, error) {
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return &Pattern{
		expression: compiled, needles: needlesOf(tree, mayComeFromMasking),
		anywhere: needlesOf(tree, func(string) bool { return false }),
	}, nil
}

// Matches reports whether the masked line matches. A word that a pseudonym's
// random letters spell by chance is no match.
func (p *Pattern) Matches(line *Line) bool {
	if p.needles != nil && len(line.text) <= MaxText && !foundIn(line.text, p.needles) {
		return false
	}
	if p.of != line.masker {
		quiet := *line.masker
		quiet.remember = nil
		p.of, p.quiet = line.masker, &quiet
	}
	masked := line.maskedBy(p.quiet)
	if p.needles != nil && !p.foundOutsidePseudonyms(masked) || p.anywhere != nil && !foundIn(masked, p.anywhere) {
		return false
	}
	return p.expression.MatchString(masked)
}

func foundIn(text string, needles []needle) bool {
	for _, n := range needles {
		if n.anyCase && containsFold(text, n.text) || !n.anyCase && strings.Contains(text, n.text) {
			return true
		}
	}
	return false
}

func (p *Pattern) foundOutsidePseudonyms(masked string) bool {
	done := 0
	for at, pseudonym := range Pseudonyms(masked) {
		if foundIn(masked[done:at], p.needles) {
			return true
		}
		done = at + len(pseudonym)
	}
	return foundIn(masked[done:], p.needles)
}

// containsFold also allows for the two letters beyond ASCII that fold into it.
func containsFold(text, lower string) bool {
	for _, first := range []string{lower[:1], strings.ToUpper(lower[:1])} {
		for at := range occurrences(text, first) {
			if strings.EqualFold(text[at:min(at+len(lower), len(text))], lower) {
				return true
			}
		}
	}
	return strings.Contains(text, "\u017F") || strings.Contains(text, "\u212A")
}

// needlesOf returns texts of which every match holds one, or nil. It passes over texts that are unfit.
func needlesOf(tree *syntax.Regexp, unfit func(string) bool) []needle {
	switch tree.Op {
	case syntax.OpLiteral:
		n := needle{string(tree.Rune), tree.Flags&syntax.FoldCase != 0}
		if n.anyCase {
			n.text = strings.ToLower(n.text)
		}
		if n.anyCase && len(n.text) != len(tree.Rune) || unfit(n.text) {
			return nil
		}
		return []needle{n}
	case syntax.OpCapture, syntax.OpPlus:
		return needlesOf(tree.Sub[0], unfit)
	case syntax.OpAlternate:
		var all []needle
		for _, sub := range tree.Sub {
			some := needlesOf(sub, unfit)
			if some == nil {
				return nil
			}
			all = append(all, some...)
		}
		return all
	case syntax.OpConcat:
		return needlesOfSequence(tree.Sub, unfit)
	}
	return nil
}

// needlesOfSequence picks the part whose shortest needle is longest.
func needlesOfSequence(parts []*syntax.Regexp, unfit func(string) bool) (best []needle) {
	longest := 0
	for _, part := range parts {
		some := needlesOf(part, unfit)
		if some == nil {
			continue
		}
		shortest := len(slices.MinFunc(some, func(a, b needle) int { return len(a.text) - len(b.text) }).text)
		// A short piece of a longer expression may well be meant for a pseudonym's letters.
		if shortest > longest && (shortest >= 4 || !slices.ContainsFunc(some, needle.fitsInID)) {
			best, longest = some, shortest
		}
	}
	return best
}

func (n needle) fitsInID() bool { return strings.Trim(n.text, idAlphabet) == "" }

// mayComeFromMasking reports whether text could be a part of what masking writes:
// a bracket, a class, a whole id, or the mark for bytes that are not UTF-8.
func mayComeFromMasking(text string) bool {
	if strings.ContainsAny(text, opening+closing+string(utf8.RuneError)) {
		return true
	}
	name, id, hasColon := strings.Cut(text, ":")
	if !hasColon {
		return len(text) == idLength && needle{text: text}.fitsInID() ||
			slices.ContainsFunc(classNames[:], func(class string) bool { return strings.Contains(class, text) })
	}
	return len(id) <= idLength && needle{text: id}.fitsInID() &&
		slices.ContainsFunc(classNames[:], func(class string) bool { return strings.HasSuffix(class, name) })
}
