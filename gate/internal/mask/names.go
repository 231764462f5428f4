package mask

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Context is what surrounds a name. Any part of it may be missing.
type Context struct {
	// Parents are the table and the keys that hold the name, outermost first.
	Parents []string
	// Siblings are the other columns or keys beside it, and may include it.
	Siblings []string
}

// Verdict says what a name holds. The zero value means nothing sensitive.
type Verdict struct {
	Sensitive bool
	// Secret tells a password, key or code, which is never revealed, from personal data.
	Secret bool
	// Reason is a phrase such as "named like a postal address".
	Reason string
}

// Classify judges a column, JSON key or field by its name, in any spelling:
// first_name, FirstName, FIRSTNAME and "First name" are one name. The last noun
// decides, so user_email is sensitive and email_count is not. Where that noun
// fits people and things alike, as "name" does, the context decides.
func Classify(name string, context Context) Verdict {
	t := known().topicOf(name, context)
	if t == nil || t == aPage {
		return Verdict{}
	}
	return Verdict{Sensitive: true, Secret: t.class == secret, Reason: "named like " + t.noun}
}

// SensitiveName is [Classify] with no context.
func SensitiveName(name string) bool { return Classify(name, Context{}).Sensitive }

// longestName bounds the work on text that only looks like a name.
const longestName = 128

func (v *vocabulary) topicOf(name string, context Context) *topic {
	words := v.split(name)
	if len(words) == 0 || len(words) > 1 && v.switches[words[0]] {
		return nil
	}
	found, before := v.ending(words)
	if found.topic == nil && len(context.Parents) > 0 && len(words) == 1 {
		found, before = v.underParent(context.Parents[len(context.Parents)-1], words[0])
	}
	switch {
	case found.topic == nil || found.when == always:
		return found.topic
	case found.when == unlessThing && v.ownerOf(found.topic, before, Context{Parents: context.Parents}) != aThing:
		return found.topic
	case found.when == onlyOfPerson && v.ownerOf(found.topic, before, context) == aPerson:
		return found.topic
	}
	return nil
}

// underParent judges a word that takes its meaning from its parent, as in credit_cards.number.
func (v *vocabulary) underParent(parent, word string) (found term, before []string) {
	words := v.split(parent)
	if len(words) == 0 || !slices.Contains([]string{"number", "value", "hash", "line", "key", "code"}, word) {
		return term{}, nil
	}
	if last := &words[len(words)-1]; !v.knows(*last) {
		*last = strings.TrimSuffix(*last, "s")
	}
	if word == "key" || word == "code" {
		// Only a table of secrets makes these secret: api_keys.key, and not diagnoses.key.
		if found, before = v.ending(words); found.topic != nil && found.class == secret {
			return found, before
		}
	}
	return v.ending(append(words, word))
}

var respell = strings.NewReplacer("#", " no", "'s", "", "ß", "ss")

// split returns the words of a name in lower case, with abbreviations spelled
// out, and without accents, digits or a remark in brackets.
func (v *vocabulary) split(name string) (words []string) {
	name = name[max(len(name)-longestName, 0):]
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
		if stem += plural[1]; cut && (v.knows(stem) || stem == "code" || stem == "key" || stem == "note") {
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
		if found, before = v.ending(words[:last]); found.topic != nil {
			return found, before
		}
	}
	if v.knows(words[last]) {
		return v.terms[words[last]], words[:last]
	}
	return v.gluedEnding(words[:last], words[last])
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

type owner int

const (
	unknownOwner owner = iota
	aPerson
	aThing
)

// ownerOf says whose value a term names. The words before the term decide, or
// else its parents, or else its siblings.
func (v *vocabulary) ownerOf(t *topic, before []string, context Context) owner {
	for _, word := range slices.Backward(before) {
		switch {
		case v.people[word]:
			return v.personUnlessNested(word, context)
		case v.things[word]:
			return aThing
		case len(word) > 2 && !v.modifiers[word] && word != "full" && (t == aName || t == aPassword):
			return unknownOwner // the name of something else, as in customers.bank_name
		}
	}
	for _, parent := range slices.Backward(context.Parents) {
		if found := v.listedIn(parent); found != unknownOwner {
			return found
		}
	}
	if slices.ContainsFunc(context.Siblings, v.describesPerson) {
		return aPerson
	}
	return unknownOwner
}

// personUnlessNested allows for words that name a thing's relatives too, as in categories.parent_name.
func (v *vocabulary) personUnlessNested(word string, context Context) owner {
	if (word == "parent" || word == "child" || word == "driver" || word == "profile") &&
		!slices.ContainsFunc(context.Parents, func(parent string) bool { return v.listedIn(parent) == aPerson }) {
		return unknownOwner
	}
	return aPerson
}

// listedIn says what a table or key with this name holds.
func (v *vocabulary) listedIn(parent string) owner {
	for _, word := range slices.Backward(v.split(parent)) {
		switch {
		case v.people[word] || word == "address":
			return aPerson
		case v.things[word] || word == "type" || word == "types":
			return aThing
		case !v.fillers[word] && !v.containers[word]:
			return unknownOwner
		}
	}
	return unknownOwner
}

// describesPerson reports whether only a person has a column of this name.
func (v *vocabulary) describesPerson(name string) bool {
	words := v.split(name)
	found, _ := v.ending(words)
	personal := []*topic{aName, aBirth, anEmail, aPhone, anIdentity, aHealthFact, anIncome, anAddress}
	return v.traits[strings.Join(words, "")] || found.when != onlyOfPerson && slices.Contains(personal, found.topic)
}

// KeyValue finds, among the columns of a table, one that holds names and one that
// holds their values, as in a table of settings.
func KeyValue(columns []string) (key, value int, ok bool) {
	key, value = -1, -1
	best := len(keyWords)
	for i, column := range columns {
		words := known().split(column)
		if len(words) == 0 {
			continue
		}
		last := words[len(words)-1]
		if value < 0 && (strings.HasSuffix(last, "value") || last == "val" || last == "v") {
			value = i
		} else if rank := slices.IndexFunc(keyWords, func(word string) bool {
			return last == word || len(word) > 2 && strings.HasSuffix(last, word)
		}); rank >= 0 && rank < best {
			key, best = i, rank
		}
	}
	return key, value, key >= 0 && value >= 0
}

// keyWords end the name of a column that holds names, the likeliest first.
var keyWords = []string{
	"key", "k", "setting", "option", "parameter", "param", "property", "attribute", "attr", "variable", "field",
	"name", "path", "label",
}
