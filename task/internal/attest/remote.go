package attest

import (
	"net/url"
	"strings"
)

// publicRemote returns a remote's address without its user, password, query or
// fragment. It returns "" where it cannot tell those from the rest, as when a
// password holds a slash or the address is a helper's command line.
func publicRemote(remote string) string {
	if strings.Contains(remote, "://") {
		address, err := url.Parse(remote)
		if err != nil || address.Opaque != "" || strings.Contains(address.Path+address.RawQuery+address.Fragment, "@") {
			return ""
		}
		return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
	}
	if strings.Contains(remote, "::") || strings.ContainsAny(remote, "?#") {
		return ""
	}
	return remote[strings.LastIndexByte(remote, '@')+1:] // user@host:path, or a folder
}
