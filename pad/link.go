package pad

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

// Link is everything that a reader needs, as one string:
//
//	<daemon>/p/<pad id>#t=<ticket>&h=<head>
//
// A link that carries a decryption key ends in "&k=<key>" and starts with
// "padlock+", so that no browser hands it to the daemon's page.
type Link struct {
	Daemon string // base URL, with no trailing slash
	PadID  string
	Ticket string // empty only for the demo pad
	Head   Hash
	Key    string
}

const keyedLinkPrefix = "padlock+"

// String returns the link, credentials included.
func (l Link) String() string {
	text := l.Daemon + "/p/" + url.PathEscape(l.PadID) + "#t=" + url.QueryEscape(l.Ticket) + "&h=" + l.Head.String()
	if l.Key != "" {
		return keyedLinkPrefix + text + "&k=" + url.QueryEscape(l.Key)
	}
	return text
}

var errNotALink = errors.New("it must look like https://host/p/PAD#t=TICKET&h=HEAD")

// ParseLink reads a link as people and models pass it on: inside a sentence, quotes or Markdown, broken
// across lines, or with its "&" escaped. It refuses a link that is cut short, and text that holds two
// different links. Its errors never quote the link.
func ParseLink(text string) (Link, error) {
	link, err := findLink(text)
	if err == nil {
		return link, nil
	}
	// A link that stands alone may also have its fields in another order, or values of other forms.
	text = strings.TrimFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("\"'`<>“”‘’\ufeff", r)
	})
	if link, err := parseLink(text); err == nil && !strings.ContainsFunc(text, unicode.IsSpace) {
		return link, nil
	}
	return Link{}, fmt.Errorf("unusable link: %w; copy the whole link again, in quotes if a shell reads it", err)
}

func parseLink(text string) (Link, error) {
	text, keyed := strings.CutPrefix(text, keyedLinkPrefix)
	location, fragment, _ := strings.Cut(text, "#")
	address, err := url.Parse(location)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" ||
		address.User != nil || strings.Contains(location, "?") {
		return Link{}, errNotALink
	}
	split := strings.LastIndex(address.EscapedPath(), "/p/")
	if split < 0 || !IsID(address.EscapedPath()[split+3:]) {
		return Link{}, errors.New("it names no pad after /p/")
	}
	values, err := url.ParseQuery(fragment)
	if err != nil || len(values["t"]) > 1 || len(values["h"]) > 1 || len(values["k"]) > 1 {
		return Link{}, errors.New("the part after # is malformed")
	}
	link := Link{
		Daemon: address.Scheme + "://" + address.Host + address.EscapedPath()[:split],
		PadID:  address.EscapedPath()[split+3:],
		Ticket: values.Get("t"),
		Key:    values.Get("k"),
	}
	if link.Ticket == "" && link.PadID != DemoID {
		return Link{}, errors.New("its ticket (t=) is missing")
	}
	if link.Head, err = ParseHash(values.Get("h")); err != nil {
		return Link{}, errors.New("its head (h=) is missing, cut short or not 64 lower-case hex digits")
	}
	if keyed && link.Key == "" {
		return Link{}, errors.New("its key (k=) is missing")
	}
	return link, nil
}

// RedactLinks removes the ticket, head and key of every link in text, for a
// message that may quote what a user typed.
func RedactLinks(text string) string {
	parts := strings.Split(text, "#t=")
	for i := 1; i < len(parts); i++ {
		parts[i] = strings.TrimLeftFunc(parts[i], func(r rune) bool {
			return strings.ContainsRune(`&=%;\`, r) || IsID(string(r))
		})
	}
	return strings.Join(parts, "#…")
}

// IsID reports whether text could name a pad: it is safe in a URL's path and
// as a file name.
func IsID(text string) bool {
	return text != "" && len(text) <= 128 && !strings.ContainsFunc(text, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_'
	})
}

// ShortID is the start of a pad's id, by which people and models name it. Pads that are made
// together may share their first four digits, so it has eight more.
func ShortID(id string) string { return id[:min(len(id), 12)] }
