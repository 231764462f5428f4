package pad

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
)

// maxLinkText bounds the text that is searched for a link.
const maxLinkText = 64 << 10

var (
	// lineBreak is a line's end with the frame, quotation marks or shell's backslash around it.
	lineBreak = regexp.MustCompile(`[ \t│┃\\]*[\r\n][\s>│┃]*`)
	// decoration is a terminal's colour code or an invisible character.
	decoration = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]|\p{Cf}`)
	// ampersand is "&" as HTML, JSON or a URL escapes it, once or several times.
	ampersand = regexp.MustCompile(`(?:&|\\u0026|%26)(?:amp;|#38;|#x26;)*`)
	// unescaped undoes Markdown's and JSON's backslashes, a URL's escapes, and a keyboard's "smart" dash.
	unescaped = strings.NewReplacer(`\`, "", "%23", "#", "%3D", "=", "%3d", "=", "—", "--")

	linkStart = regexp.MustCompile(`(?i)(?:padlock\+)?https?://`)
	// wholeLink matches a link as [Link.String] writes it. A chat may have added a tracking query.
	wholeLink = regexp.MustCompile(`^([^#?]+)(?:\?utm_[^#]*)?` +
		`(#(?:t=[\w-]*&)?h=[0-9a-f]{64}(?:&k=AGE-SECRET-KEY-1[0-9A-Z]{58})?)(&k|&[th]=)?`)
)

// findLink returns the one link that text holds, after undoing what chats, terminals and Markdown do to links.
func findLink(text string) (Link, error) {
	if len(text) > maxLinkText {
		return Link{}, errors.New("it is far longer than a link")
	}
	text = lineBreak.ReplaceAllString(decoration.ReplaceAllString(text, ""), " ")
	joined := unescaped.Replace(ampersand.ReplaceAllString(strings.Join(strings.Fields(text), ""), "&"))
	var found Link
	problem := errNotALink
	starts := append(linkStart.FindAllStringIndex(joined, -1), []int{len(joined)})
	for i, start := range starts[:len(starts)-1] {
		link, err := leadingLink(joined[start[0]:starts[i+1][0]], text)
		switch {
		case err != nil:
			problem = err
		case found != Link{} && found != link:
			return Link{}, errors.New("the text holds more than one link")
		default:
			found = link
		}
	}
	if found == (Link{}) {
		return Link{}, problem
	}
	return found, nil
}

// leadingLink reads the link that candidate starts with. Candidate has lost the spaces that spaced still has.
func leadingLink(candidate, spaced string) (Link, error) {
	scheme := linkStart.FindString(candidate)
	candidate = strings.ToLower(scheme) + candidate[len(scheme):]
	match := wholeLink.FindStringSubmatch(candidate)
	if match != nil && match[3] == "" && endsWord(spaced, match[2]) {
		return parseLink(match[1] + match[2])
	}
	if _, err := parseLink(candidate); err != nil {
		return Link{}, err
	}
	return Link{}, errors.New("its ticket (t=) or key (k=) is cut short or altered")
}

// endsWord reports whether the head or key that ends fragment also ends a word of text. If it does
// not, it is too long, or it was cut short and the next word of a sentence has filled it up.
func endsWord(text, fragment string) bool {
	isSeparator := func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	ending := fragment[strings.LastIndexFunc(fragment, isSeparator)+1:]
	var words strings.Builder
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		words.WriteString(word)
		if strings.HasSuffix(words.String(), ending) {
			return true
		}
	}
	return false
}
