package profile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Mode says what a rule may approve.
type Mode string

// The modes.
const (
	Auto   Mode = "auto"   // plain reads
	Manual Mode = "manual" // nothing
)

// ParseMode accepts a mode in either letter case.
func ParseMode(text string) (Mode, error) {
	mode := Mode(strings.ToLower(strings.TrimSpace(text)))
	if mode != Auto && mode != Manual {
		return "", fmt.Errorf("the mode must be auto or manual, not %q", text)
	}
	return mode, nil
}

// Rules are the policy of a profile, or the company's. What is left out
// restricts nothing.
type Rules struct {
	Mode Mode `toml:"mode" comment:"auto approves plain reads by rule; manual asks for everything."`

	ReadOnly    bool `toml:"read_only" comment:"Refuse writes without asking."`
	Production  bool `toml:"production" comment:"To approve a write, a person must type the profile's name."`
	NeverReveal bool `toml:"never_reveal" comment:"Refuse to show the value behind a pseudonym."`

	Sensitive []string `toml:"sensitive,multiline" comment:"Always masked: \"column\", \"table.column\" or a field."`
	Cleared   []string `toml:"cleared,multiline" comment:"Not masked for their names. The list above wins."`

	MaxRows        *int `toml:"max_rows" comment:"Bounds on one request."`
	MaxBytes       *int `toml:"max_bytes"`
	TimeoutSeconds *int `toml:"timeout_seconds"`
	TicketSeconds  *int `toml:"ticket_seconds" comment:"How long a ticket waits for its decision."`
}

// DefaultRules are those of a new profile. Some MCP hosts cut the middle out of a
// reply of over 40 KB, so a result stays well below that.
func DefaultRules() Rules {
	return Rules{
		Mode: Auto, MaxRows: new(200), MaxBytes: new(32 << 10), TimeoutSeconds: new(30), TicketSeconds: new(3600),
	}
}

// check validates the rules and brings them to their usual spelling.
func (r *Rules) check() (err error) {
	if r.Mode, err = ParseMode(string(r.Mode)); err != nil {
		return err
	}
	if err := cmp.Or(checkNames("sensitive", r.Sensitive), checkNames("cleared", r.Cleared)); err != nil {
		return err
	}
	for _, name := range r.Cleared {
		if slices.ContainsFunc(r.Sensitive, sameName(name)) {
			return fmt.Errorf("%q is both sensitive and cleared; take it out of one list", name)
		}
	}
	return cmp.Or(
		within("max_rows", r.MaxRows, 100_000), within("max_bytes", r.MaxBytes, 4<<20),
		within("timeout_seconds", r.TimeoutSeconds, 3600), within("ticket_seconds", r.TicketSeconds, 24*3600))
}

// checkNames validates the names in a list, and trims them.
func checkNames(list string, names []string) error {
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
		if names[i] == "" || strings.ContainsAny(name, "*,") {
			return fmt.Errorf("%s has %q; give each name on its own, as \"column\" or \"table.column\"", list, name)
		}
	}
	return nil
}

func within(name string, value *int, highest int) error {
	if value != nil && (*value < 1 || *value > highest) {
		return fmt.Errorf("%s must be from 1 to %d, not %d", name, highest, *value)
	}
	return nil
}

// Tighten returns the stricter of r and other, rule by rule.
func (r Rules) Tighten(other Rules) Rules {
	if other.Mode == Manual {
		r.Mode = Manual
	}
	r.ReadOnly = r.ReadOnly || other.ReadOnly
	r.NeverReveal = r.NeverReveal || other.NeverReveal
	r.Production = r.Production || other.Production
	r.Sensitive = sortedNames(slices.Concat(r.Sensitive, other.Sensitive))
	r.Cleared = sortedNames(slices.DeleteFunc(slices.Clone(r.Cleared), func(name string) bool {
		return coveredBy(name, r.Sensitive) != ""
	}))
	r.MaxRows, r.MaxBytes = lower(r.MaxRows, other.MaxRows), lower(r.MaxBytes, other.MaxBytes)
	r.TimeoutSeconds, r.TicketSeconds = lower(r.TimeoutSeconds, other.TimeoutSeconds),
		lower(r.TicketSeconds, other.TicketSeconds)
	return r
}

func lower(a, b *int) *int {
	if a == nil || b != nil && *b < *a {
		return b
	}
	return a
}

// Managed is the company's policy. It applies on top of every profile.
type Managed struct {
	Version int `toml:"version"`
	Rules
	DenyKinds []string `toml:"deny_kinds"`
	// NeverClear keeps every column masked that a profile has cleared.
	NeverClear bool `toml:"never_clear"`
}

// SystemPolicy is the managed.toml that always applies. No setting moves it.
func SystemPolicy() string {
	if runtime.GOOS == "windows" {
		return `C:\ProgramData\padlock\managed.toml`
	}
	return filepath.Join("/etc", "padlock", "managed.toml")
}

// Managed reads the system's policy, if there is one, tightened by the store's
// further one. A file that cannot be understood is an error, never "no rules".
func (s Store) Managed() (Managed, error) {
	var all Managed
	for _, path := range []string{s.SystemPolicy, s.FurtherPolicy} {
		text, err := os.ReadFile(path)
		if path == "" || errors.Is(err, fs.ErrNotExist) && path != s.FurtherPolicy {
			continue
		}
		one := Managed{Rules: Rules{Mode: Auto}}
		if err == nil {
			err = s.parseManaged(text, &one)
		}
		if err != nil {
			return Managed{}, fmt.Errorf("the managed policy %s cannot be used, so nothing runs: %w", path, err)
		}
		all.Rules, all.DenyKinds = all.Tighten(one.Rules), append(all.DenyKinds, one.DenyKinds...)
		all.NeverClear = all.NeverClear || one.NeverClear
	}
	return all, nil
}

func (s Store) parseManaged(text []byte, managed *Managed) error {
	if strings.TrimSpace(strings.TrimPrefix(string(text), "\uFEFF")) == "" {
		return errors.New("it is empty, as a failed copy would be; a policy with no rules needs the line 'version = 1'")
	}
	if err := decode(text, managed); err != nil {
		return err
	}
	if len(managed.Cleared) > 0 {
		return errors.New("it can only tighten profiles, so it cannot have a cleared list")
	}
	for i, name := range managed.DenyKinds {
		kind, err := s.kind(name)
		if err != nil {
			return fmt.Errorf("deny_kinds: %w", err)
		}
		managed.DenyKinds[i] = kind.Name
	}
	return cmp.Or(checkVersion(managed.Version), managed.check())
}
