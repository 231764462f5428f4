package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

// maxEntryBytes bounds the text of one entry, which may be a pasted URL.
const maxEntryBytes = 2048

// Entry is one line of the list. It prints, and appears in JSON, in the form that [ParseEntry] reads.
type Entry struct {
	// Host is an IP address, a name in lower-case ASCII, or "*." and a name, which covers every name below it.
	Host string
	// Port is the only port that the entry opens. Zero opens 80 and 443.
	Port uint16
}

// ParseEntry reads a name, an address, *.name or a URL, each with an optional port.
func ParseEntry(text string) (Entry, error) {
	entry, err := parseEntry(strings.TrimSpace(text))
	if err != nil {
		return Entry{}, fmt.Errorf("%.80q %w; write a host such as example.com, *.example.com or 127.0.0.1:8080",
			text, err)
	}
	return entry, nil
}

var errNotHost = errors.New("is not a host")

func parseEntry(text string) (Entry, error) {
	if len(text) > maxEntryBytes {
		return Entry{}, errors.New("is too long")
	}
	if strings.ContainsFunc(text, unicode.IsSpace) {
		return Entry{}, errors.New("holds more than one word")
	}
	if _, err := netip.ParsePrefix(text); err == nil {
		return Entry{}, errors.New("is a range of addresses, and each address must be named")
	}
	if address, err := netip.ParseAddr(text); err == nil && address.Is6() {
		text = "[" + text + "]"
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	link, err := url.Parse(text)
	// A user name is refused, because a reader takes good.example@bad.example for the wrong host.
	if err != nil || link.User != nil {
		return Entry{}, errNotHost
	}
	if link.Scheme != "http" && link.Scheme != "https" && link.Port() == "" {
		return Entry{}, errors.New("needs a port, since it is not a web address")
	}
	return newEntry(link.Hostname(), link.Port())
}

// newEntry gives a host its one spelling, so that entries and requests can be compared as text.
func newEntry(host, port string) (Entry, error) {
	number, err := strconv.ParseUint(port, 10, 16)
	if port != "" && (err != nil || number == 0) {
		return Entry{}, errors.New("has a port outside 1 to 65535")
	}
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return Entry{address.Unmap().String(), uint16(number)}, nil
	}
	host, wildcard := strings.CutPrefix(host, "*.")
	name, err := toASCII(host)
	name = strings.TrimSuffix(name, ".")
	switch {
	case err != nil || !isName(name):
		return Entry{}, errNotHost
	case wildcard && !strings.Contains(name, "."):
		return Entry{}, errors.New("covers a whole top-level domain")
	case wildcard:
		name = "*." + name
	case name == "localhost":
		name = "127.0.0.1"
	}
	return Entry{name, uint16(number)}, nil
}

// toASCII converts a name as browsers do, which accept underscores and double hyphens.
func toASCII(name string) (string, error) {
	return idna.New(idna.MapForLookup(), idna.BidiRule(), idna.CheckHyphens(false), idna.StrictDomainName(false)).
		ToASCII(name)
}

// isName checks the shape of a DNS name. The last label must start with a letter, because some resolvers read
// 2130706433 and 0x7f.1 as addresses.
func isName(name string) bool {
	if len(name) > 253 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return false
	}
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > 63 {
			return false
		}
	}
	// Text that is not UTF-8 converts to a name that no second conversion accepts.
	again, err := toASCII(name)
	return err == nil && again == name && labels[len(labels)-1][0] >= 'a'
}

func (e Entry) String() string {
	if e.Port == 0 {
		return e.Host
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port)))
}

// MarshalText implements [encoding.TextMarshaler].
func (e Entry) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// covers reports whether e opens everything that other does.
func (e Entry) covers(other Entry) bool {
	if e.Port != other.Port && e.Port != other.usual().Port {
		return false
	}
	suffix, wildcard := strings.CutPrefix(e.Host, "*")
	return e.Host == other.Host || wildcard && strings.HasSuffix(other.Host, suffix)
}

// usual drops a web port, which gives the entry that a person would write.
func (e Entry) usual() Entry {
	if e.Port == 80 || e.Port == 443 {
		e.Port = 0
	}
	return e
}
