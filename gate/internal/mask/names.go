package mask

import (
	"hash/maphash"
	"slices"
	"strings"
	"unicode"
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
	t := meaningOf(name).topicIn(context.Parents, func() []string { return context.Siblings })
	if t == nil {
		return Verdict{}
	}
	return Verdict{Sensitive: true, Secret: t.class == secret, Reason: "named like " + t.noun}
}

type owner int

const (
	unknownOwner owner = iota
	aPerson
	aThing
	aRelative     // a person in a table of people, and otherwise a thing: parent_name
	somethingElse // not known to be either: bank_name
)

// meaning is all that a name says by itself.
type meaning struct {
	name, folded string
	words        []string
	last         string // of the words
	term                // that the name ends in, if any
	owner        owner  // as the words before the term say
	lists        owner  // what a table of this name holds
	personal     bool   // only a person has such a column
	vague        bool   // a parent, or the words before it in a sentence, may give it a meaning
}

// longestName bounds the work on text that only looks like a name.
const longestName = 128

// meaningOf keeps recent answers, since a log repeats the same few names.
func meaningOf(name string) *meaning {
	name = name[max(len(name)-longestName, 0):]
	v := known()
	slot := &v.recent[maphash.String(v.seed, name)%uint64(len(v.recent))]
	if m := slot.Load(); m != nil && m.name == name {
		return m
	}
	m := &meaning{name: strings.Clone(name), folded: foldName(name), words: v.split(name)}
	if len(m.words) > 0 {
		m.last, m.lists = m.words[len(m.words)-1], v.listedIn(m.words)
	}
	if len(m.words) == 1 || len(m.words) > 1 && !v.switches[m.words[0]] {
		var before []string
		m.term, before = v.ending(m.words)
		m.owner = v.ownerIn(before)
		if m.topic == nil {
			m.term = v.leading(m.words)
		}
	}
	personal := []*topic{aName, aBirth, anEmail, aPhone, anIdentity, aHealthFact, anIncome, anAddress}
	m.personal = v.traits[m.folded] || m.when != onlyOfPerson && m.owner != aThing && slices.Contains(personal, m.topic)
	m.vague = len(m.words) == 1 && (m.when == onlyOfPerson || v.vague[m.last])
	slot.Store(m)
	return m
}

// foldName keeps the letters and digits of a name, in lower case.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// topicIn returns nil if the name is harmless in this context. The name's own
// words say whose value it is, or else its parents do, or else its siblings.
func (m *meaning) topicIn(parents []string, siblings func() []string) *topic {
	found, whose := m.term, m.owner
	if found.topic == nil && m.vague && len(parents) > 0 {
		found = known().underParent(meaningOf(parents[len(parents)-1]).words, m.last)
	}
	switch {
	case found.topic == aPage:
		return nil
	case found.topic == nil || found.when == always:
		return found.topic
	case whose == somethingElse && found.when == onlyOfPerson && found.class == secret:
		return nil // the hash of something else
	case whose == somethingElse && found.topic == aName && found.when == onlyOfPerson:
		siblings = noSiblings // only a table of people makes an unknown kind of name a person's
	}
	if whose != aPerson && whose != aThing {
		whose = ownerAbove(parents)
	}
	switch {
	case whose == aPerson, found.when == unlessThing && whose != aThing:
		return found.topic
	case whose == aThing, m.owner == aRelative:
		return nil
	case slices.ContainsFunc(siblings(), func(name string) bool { return meaningOf(name).personal }):
		return found.topic
	}
	return nil
}

func ownerAbove(parents []string) owner {
	for _, parent := range slices.Backward(parents) {
		if whose := meaningOf(parent).lists; whose != unknownOwner {
			return whose
		}
	}
	return unknownOwner
}

// KeyValue finds, among the columns of a table, one that holds names and one that
// holds their values, as in a table of settings.
func KeyValue(columns []string) (key, value int, ok bool) {
	key, value = -1, -1
	best := len(keyWords)
	for i, column := range columns {
		m := meaningOf(column)
		if rank := m.keyRank(); value < 0 && m.holdsValues() {
			value = i
		} else if rank >= 0 && rank < best {
			key, best = i, rank
		}
	}
	return key, value, key >= 0 && value >= 0
}

func (m *meaning) holdsValues() bool {
	return strings.HasSuffix(m.last, "value") || m.folded == "val" || m.folded == "v"
}

// keyRank is the place in keyWords of the name's ending, or -1.
func (m *meaning) keyRank() int {
	return slices.IndexFunc(keyWords, func(word string) bool {
		return m.last == word || len(word) > 2 && strings.HasSuffix(m.last, word)
	})
}

// keyWords end the name of a column that holds names, the likeliest first.
var keyWords = []string{
	"key", "k", "setting", "option", "parameter", "param", "property", "attribute", "attr", "variable", "field",
	"name", "path", "label",
}
