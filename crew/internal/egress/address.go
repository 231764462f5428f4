package egress

import (
	"net/netip"
	"slices"
)

// isPublic reports whether an address belongs to the open Internet. An IPv6 address that carries an IPv4 address,
// as NAT64, 6to4 and Teredo addresses do, is never public.
func isPublic(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	if !address.IsGlobalUnicast() || address.IsPrivate() {
		return false
	}
	if address.Is6() && !netip.MustParsePrefix("2000::/3").Contains(address) {
		return false
	}
	return !slices.ContainsFunc(specialRanges, func(prefix string) bool {
		return netip.MustParsePrefix(prefix).Contains(address)
	})
}

// specialRanges holds the reserved ranges that package netip counts as global.
var specialRanges = []string{
	"0.0.0.0/8",        // this network
	"100.64.0.0/10",    // carrier-grade NAT, which VPNs use too
	"168.63.129.16/32", // Azure's service for its virtual machines
	"192.0.0.0/24",     // protocol assignments
	"192.0.2.0/24",     // documentation
	"192.88.99.0/24",   // 6to4 relays
	"198.18.0.0/15",    // benchmarks
	"198.51.100.0/24",  // documentation
	"203.0.113.0/24",   // documentation
	"240.0.0.0/4",      // reserved
	"2001::/23",        // protocol assignments, with Teredo
	"2001:db8::/32",    // documentation
	"2002::/16",        // 6to4
	"3fff::/20",        // documentation
}

// worthAsking reports whether a person should be offered the entry. Addresses where clouds serve their credentials
// are left out, so that one careless key press cannot open them.
func worthAsking(entry Entry) bool {
	address, err := netip.ParseAddr(entry.Host)
	return err != nil || isPublic(address) || address.IsLoopback() || address.Is4() && address.IsPrivate()
}

// refusal is the verdict on a connection that the list does not open.
type refusal struct {
	missing Entry // the entry that would open it
	reason  string
}

func (r *refusal) Error() string { return r.reason }

// judge decides on a connection to target. It is called before target is resolved, with the zero address, and again
// with each address that is dialled.
func judge(entries []Entry, target Entry, dialled netip.Addr) error {
	listed := func(wanted Entry) bool {
		return slices.ContainsFunc(entries, func(entry Entry) bool { return entry.covers(wanted) })
	}
	if !listed(target) {
		return &refusal{target.usual(), target.usual().String() + " is not on the egress list"}
	}
	if !dialled.IsValid() || isPublic(dialled) {
		return nil
	}
	address := Entry{dialled.Unmap().WithZone("").String(), target.Port}
	if listed(address) {
		return nil
	}
	return &refusal{address, target.Host + " leads to the private address " + address.String() +
		", which is not on the egress list"}
}
