package mcp

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/padlock-kit/padlock/client"
)

// linkHosts are the base URLs of the other daemons that the user trusts this
// server to contact. A link is written by someone else, and could otherwise
// aim a request at any address on the user's network.
type linkHosts []string

func (h *linkHosts) String() string { return strings.Join(*h, ",") }
func (h *linkHosts) Type() string   { return "hosts" }

// Set takes base URLs and bare hosts, which stand for HTTPS.
func (h *linkHosts) Set(list string) error {
	for entry := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if strings.Contains(entry, "*") {
			return fmt.Errorf("%q is a pattern; name each host", entry)
		}
		if !strings.Contains(entry, "://") {
			entry = "https://" + entry
		}
		daemon, err := client.NormalizeURL(entry)
		if err != nil {
			return fmt.Errorf("each entry %w", err)
		}
		*h = append(*h, daemon)
	}
	return nil
}

func (p *padTools) checkLinkHost(daemon string) error {
	if normal, err := client.NormalizeURL(daemon); err == nil && (p.client.Serves(normal) || slices.Contains(p.hosts, normal)) {
		return nil
	}
	return Problem{Kind: kindRefusedBySettings, Cause: "host_not_allowed", Detail: fmt.Sprintf(
		"the link names the daemon %q, and this server follows links only to %s and to LOCKER_ALLOWED_HOSTS; "+
			"if the user trusts that daemon, they can add its address there", clipped(daemon), p.client.PublicURL())}.Err()
}
