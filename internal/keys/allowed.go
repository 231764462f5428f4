package keys

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// AllowedSigners says whose keys are whose. Its file format is that of
// ssh-keygen(1), "ALLOWED SIGNERS".
type AllowedSigners struct {
	source  string
	entries []allowedSigner
	// unknown holds the numbers of the lines whose type of key is not known.
	unknown []int
}

type allowedSigner struct {
	line                    int
	principals, namespaces  string // pattern lists
	authority               bool
	validAfter, validBefore time.Time
	key                     ssh.PublicKey
}

// LoadAllowedSigners reads a file. A line with an unknown type of key grants nothing, and any other
// bad line fails the file, so that a mistake is seen at once. An empty file allows nobody.
func LoadAllowedSigners(path string) (*AllowedSigners, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("allowed signers: %w", err)
	}
	return parseAllowedSigners(path, text)
}

func parseAllowedSigners(source, text string) (*AllowedSigners, error) {
	allowed := &AllowedSigners{source: source}
	for number, line := range entries(text) {
		entry, err := parseAllowedSigner(line)
		if err != nil && hasUnknownKey(line) {
			allowed.unknown = append(allowed.unknown, number)
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("allowed signers: %s, line %d: %w", source, number, err)
		}
		entry.line = number
		allowed.entries = append(allowed.entries, entry)
	}
	return allowed, nil
}

// hasUnknownKey reports whether a line has a name, a type and a key, and the library lacks that type.
func hasUnknownKey(line string) bool {
	fields := strings.Fields(line)
	at := slices.IndexFunc(fields, func(field string) bool { return strings.HasPrefix(field, "AAAA") })
	known := slices.Concat(ssh.SupportedAlgorithms().PublicKeyAuths, ssh.InsecureAlgorithms().PublicKeyAuths)
	return at >= 2 && !slices.Contains(known, fields[at-1])
}

func parseAllowedSigner(line string) (allowedSigner, error) {
	entry := allowedSigner{namespaces: "*"}
	var rest string
	if quoted, found := strings.CutPrefix(line, `"`); found {
		entry.principals, rest, _ = strings.Cut(quoted, `"`)
	} else if end := strings.IndexAny(line, " \t"); end >= 0 {
		entry.principals, rest = line[:end], line[end:]
	}
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(rest))
	if err != nil {
		return entry, errors.New(`expected the agent's name and then its public key, as in "planner ssh-ed25519 AAAA…"`)
	}
	entry.key = key
	seen := map[string]bool{}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		name = strings.ToLower(name)
		if seen[name] {
			return entry, fmt.Errorf("the option %q is given twice", name)
		}
		seen[name] = true
		if err := entry.setOption(name, value); err != nil {
			return entry, err
		}
	}
	return entry, nil
}

func (e *allowedSigner) setOption(name, value string) (err error) {
	unquoted := strings.Trim(value, `"`)
	switch {
	case name == "cert-authority" && value == "":
		e.authority = true
	case value != `"`+unquoted+`"`:
		err = fmt.Errorf(
			"%.40q is not an option, or its value lacks quotes; separate names by commas alone, "+
				"and put a name with spaces in quotes", name)
	case name == "namespaces":
		e.namespaces = unquoted
	case name == "valid-after":
		e.validAfter, err = parseTime(unquoted)
	case name == "valid-before":
		e.validBefore, err = parseTime(unquoted)
	default:
		err = fmt.Errorf("unknown option %.40q; there are cert-authority, namespaces, valid-after and valid-before",
			name)
	}
	return err
}

// parseTime reads YYYYMMDD[HHMM[SS]], in local time unless Z or UTC follows.
func parseTime(text string) (time.Time, error) {
	const layout = "20060102150405"
	zone, digits := time.UTC, strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text), "Z"), "UTC")
	if len(digits) == len(text) {
		zone = time.Local
	}
	if n := len(digits); n == 8 || n == 12 || n == 14 {
		if parsed, err := time.ParseInLocation(layout[:n], digits, zone); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time of the form YYYYMMDD[HHMM[SS]][Z]", text)
}

// Check returns nil if key may sign handoffs as principal at the time now.
func (a *AllowedSigners) Check(principal string, key ssh.PublicKey, now time.Time) error {
	reason := "the key is not listed there; if you know it to be theirs, add it"
	if len(a.unknown) > 0 {
		reason += fmt.Sprintf(" (line %d has an unknown type of key, and grants nothing)", a.unknown[0])
	}
	for _, entry := range a.entries {
		if !entry.covers(key) {
			continue
		}
		objection := entry.objection(principal, key, now)
		if objection == "" {
			return nil
		}
		reason = fmt.Sprintf("line %d %s", entry.line, objection)
	}
	return fmt.Errorf("the pad claims to be from %.64q, but %s does not allow its key, %s, to sign as that agent: %s",
		principal, a.source, Fingerprint(key), reason)
}

func (e allowedSigner) covers(key ssh.PublicKey) bool {
	if !e.authority {
		return sameKey(e.key, key)
	}
	certificate, certified := key.(*ssh.Certificate)
	return certified && sameKey(e.key, certificate.SignatureKey)
}

func (e allowedSigner) objection(principal string, key ssh.PublicKey, now time.Time) string {
	switch {
	case !matchList(e.principals, principal):
		return fmt.Sprintf("lists it for %q", e.principals)
	case !matchList(e.namespaces, Namespace):
		return "does not list the namespace " + Namespace
	case now.Before(e.validAfter):
		return "is not valid until " + e.validAfter.Format(time.RFC3339)
	case !e.validBefore.IsZero() && now.After(e.validBefore):
		return "expired at " + e.validBefore.Format(time.RFC3339)
	case e.authority && !certifies(key.(*ssh.Certificate), principal, now):
		return "lists its authority, but the certificate is not valid now for that name"
	}
	return ""
}

func certifies(certificate *ssh.Certificate, principal string, now time.Time) bool {
	checker := ssh.CertChecker{Clock: func() time.Time { return now }}
	for option := range certificate.CriticalOptions { // they restrict logins, not signatures
		checker.SupportedCriticalOptions = append(checker.SupportedCriticalOptions, option)
	}
	// The checker alone would take an empty list of principals to mean anyone.
	return certificate.CertType == ssh.UserCert && slices.Contains(certificate.ValidPrincipals, principal) &&
		checker.CheckCert(principal, certificate) == nil
}
