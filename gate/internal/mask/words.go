package mask

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// underParent judges a word that takes its meaning from its parent, as in credit_cards.number.
func (v *vocabulary) underParent(parent []string, word string) term {
	if len(parent) == 0 || word == "id" {
		return term{}
	}
	words := slices.Clone(parent)
	if last := &words[len(words)-1]; !v.knows(*last) {
		*last = strings.TrimSuffix(*last, "s")
	}
	if word == "key" || word == "code" {
		// Only a table of secrets makes these secret: api_keys.key, and not diagnoses.key.
		if found, _ := v.ending(words); found.topic != nil && found.class == secret {
			return found
		}
	}
	found, _ := v.ending(append(words, word))
	return found
}

var respell = strings.NewReplacer("#", " no", "'s", "", "ß", "ss")

// split returns the words of a name in lower case, with abbreviations spelled
// out, and without accents, digits or a remark in brackets.
func (v *vocabulary) split(name string) (words []string) {
	if at := strings.IndexByte(name, '('); at > 0 {
		name = name[:at]
	}
	letters := []rune(norm.NFD.String(respell.Replace(name)))
	var word []rune
	flush := func() {
		if len(word) > 0 {
			words, word = append(words, v.canonical(string(word))), word[:0]
		}
	}
	for i, r := range letters {
		switch {
		case unicode.IsMark(r):
			continue
		case !unicode.IsLetter(r):
			flush()
			continue
		case i > 0 && unicode.IsUpper(r) &&
			(unicode.IsLower(letters[i-1]) || i+2 < len(letters) && unicode.IsLower(letters[i+1])):
			flush()
		}
		word = append(word, unicode.ToLower(r))
	}
	flush()
	if at := slices.Index(words, "of"); at > 0 && words[0] != "number" {
		return slices.Concat(words[at+1:], words[:at]) // "date of birth" is "birth date"
	}
	return words
}

// canonical spells out an abbreviation, and puts a known word in the singular.
func (v *vocabulary) canonical(word string) string {
	if long, ok := v.synonyms[word]; ok {
		return long
	}
	if v.knows(word) || word == "tokens" || word == "passes" || word == "cards" { // these plurals are mostly counts
		return word
	}
	for _, plural := range [][2]string{{"s", ""}, {"es", ""}, {"ies", "y"}} {
		stem, cut := strings.CutSuffix(word, plural[0])
		if stem += plural[1]; cut && len(stem) > 1 && (v.knows(stem) || v.nouns[stem]) {
			return stem
		}
	}
	return word
}

func (v *vocabulary) knows(word string) bool {
	return v.terms[word].topic != nil || v.people[word] || v.things[word] || v.modifiers[word] || v.fillers[word]
}

// ending returns the term that the words end in, and the words before it.
func (v *vocabulary) ending(words []string) (found term, before []string) {
	if len(words) == 0 {
		return term{}, nil
	}
	last := len(words) - 1
	for start := max(last-3, 0); start < last; start++ {
		if found, ok := v.terms[strings.Join(words[start:], "")]; ok {
			return found, words[:start]
		}
	}
	if v.fillers[words[last]] {
		if found, before := v.ending(words[:last]); found.topic != nil {
			return found, before
		}
	}
	if v.knows(words[last]) {
		return v.terms[words[last]], words[:last]
	}
	return v.gluedEnding(words[:last], words[last])
}

// leading returns a term that unknown words follow, as in phone_biz. In a table of
// people such a column more likely holds the value than describes it.
func (v *vocabulary) leading(words []string) term {
	for end := len(words) - 1; end > 0 && !v.properties[words[end]] && !v.things[words[end]]; end-- {
		if found, _ := v.ending(words[:end]); found.topic != nil && found.topic != aPage && found.when != onlyOfPerson {
			return term{found.topic, onlyOfPerson}
		}
	}
	return term{}
}

// gluedEnding is ending for a last word that may be several, such as billingaddress.
func (v *vocabulary) gluedEnding(words []string, last string) (found term, before []string) {
	for at := 1; at < len(last)-1; at++ {
		head, tail := v.canonical(last[:at]), v.canonical(last[at:])
		// A short term also ends ordinary words: zip, compass, microphone.
		_, isTerm := v.terms[tail]
		distinct := len(last)-at >= 6 && tail != "mobile" ||
			slices.Contains([]string{"email", "token", "pwd"}, last[at:])
		if isTerm && !v.fillers[tail] && (distinct || len(head) > 2 && v.knows(head) || head == "db") {
			return v.ending(append(slices.Clip(words), head, tail))
		}
	}
	for at := max(len(last)-len("encrypted"), 2); at < len(last)-1; at++ {
		if tail := v.canonical(last[at:]); v.fillers[tail] {
			return v.ending(append(slices.Clip(words), v.canonical(last[:at]), tail))
		}
	}
	return term{}, nil
}

// ownerIn says whose value a term is, by the words before it.
func (v *vocabulary) ownerIn(before []string) owner {
	for _, word := range slices.Backward(before) {
		switch {
		case word == "parent" || word == "child" || word == "driver" || word == "profile":
			return aRelative
		case v.people[word]:
			return aPerson
		case v.things[word]:
			return aThing
		case len(word) > 2 && !v.modifiers[word]: // a shorter word is a table's initials, as in c_name
			return somethingElse
		}
	}
	return unknownOwner
}

// listedIn says what a table or key with this name holds.
func (v *vocabulary) listedIn(words []string) owner {
	for _, word := range slices.Backward(words) {
		switch {
		case v.people[word] || word == "address" || word == "by":
			return aPerson
		case v.things[word]:
			return aThing
		case !v.fillers[word] && !v.containers[word]:
			return unknownOwner
		}
	}
	return unknownOwner
}
