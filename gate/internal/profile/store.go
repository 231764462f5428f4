// Package profile reads and writes profiles, each of which names one target and
// its policy, and applies the company's managed policy to them.
package profile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/gate/internal/folder"
	"github.com/padlock-kit/padlock/gate/internal/source"
)

// Store is the profiles of one gate. It reads the files afresh on each call, so
// an edit holds from the next request.
type Store struct {
	Dir   folder.Dir
	Kinds []source.Kind
	// SystemPolicy applies if the file exists. FurtherPolicy, unless blank, must exist.
	SystemPolicy, FurtherPolicy string
}

// Profile is a checked profile, with the managed policy applied to its rules.
type Profile struct {
	Name        string
	Description string
	Kind        source.Kind
	Rules       Rules
	Source      source.Source
	Target      source.Target
	Secret      string
	// Marked is the part of the sensitive names that the profile itself lists.
	Marked []string
	// Locked says that the managed policy asks a person for every request.
	Locked bool
}

// Limits are the bounds on one request.
func (p Profile) Limits() source.Limits {
	return source.Limits{
		Rows: *p.Rules.MaxRows, Bytes: *p.Rules.MaxBytes, Time: time.Duration(*p.Rules.TimeoutSeconds) * time.Second,
	}
}

// Path is the file of a profile.
func (s Store) Path(name string) string { return s.Dir.Path(folder.Console, "profiles/"+name+".toml") }

func (s Store) secretPath(name string) string {
	return s.Dir.Path(folder.Console, "secrets/"+name+".pem")
}

// Names lists the profiles in order.
func (s Store) Names() ([]string, error) {
	entries, err := os.ReadDir(s.Dir.Path(folder.Console, "profiles"))
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".toml"); ok && checkName(name) == nil {
			names = append(names, name)
		}
	}
	return names, err
}

// Load returns a profile that the managed policy allows.
func (s Store) Load(name string) (Profile, error) {
	managed, err := s.Managed()
	if err != nil {
		return Profile{}, err
	}
	profile, err := s.read(name)
	if err != nil {
		return Profile{}, err
	}
	profile.Marked = slices.Clone(profile.Rules.Sensitive)
	if managed.NeverClear {
		// A cleared column may have been marked for its values alone, so no default would mask it.
		profile.Rules.Sensitive, profile.Rules.Cleared = append(profile.Rules.Sensitive, profile.Rules.Cleared...), nil
	}
	profile.Rules, profile.Locked = profile.Rules.Tighten(managed.Rules), managed.Mode == Manual
	return profile, managed.allow(profile.Kind)
}

// ErrForbidden means that the managed policy rules out a kind of profile, or clearing a column.
var ErrForbidden = errors.New("the managed policy forbids")

func (m Managed) allow(kind source.Kind) error {
	if slices.Contains(m.DenyKinds, kind.Name) {
		return fmt.Errorf("%w profiles of the kind %s", ErrForbidden, kind.Name)
	}
	return nil
}

// Credentials returns those of every profile that can be read, since one
// target's log may well hold another's password.
func (s Store) Credentials() []string {
	var credentials []string
	names, _ := s.Names()
	for _, name := range names {
		if profile, err := s.read(name); err == nil {
			credentials = append(credentials, profile.Target.Credentials...)
		}
	}
	return credentials
}

func (s Store) read(name string) (Profile, error) {
	if err := checkName(name); err != nil {
		return Profile{}, err
	}
	text, err := os.ReadFile(s.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return Profile{}, s.unknown(name)
	}
	profile := Profile{Name: name}
	if err == nil {
		err = s.parse(text, &profile)
	}
	if err != nil {
		return Profile{}, fmt.Errorf("the profile %s.toml cannot be used: %w", name, err)
	}
	return profile, nil
}

func (s Store) unknown(name string) error {
	names, _ := s.Names()
	if len(names) == 0 {
		return fmt.Errorf("there is no profile %q, nor any other; a person adds one with 'padlock gate add'", name)
	}
	return fmt.Errorf("there is no profile %q; choose from %s", name, strings.Join(names, ", "))
}

func (s Store) parse(text []byte, profile *Profile) (err error) {
	saved, err := parseFile(text)
	if err != nil {
		return err
	}
	if saved.Kind == "" {
		return errors.New("it names no kind; add a line such as kind = 'sql', or add the profile again")
	}
	if profile.Kind, err = s.kind(saved.Kind); err != nil {
		return err
	}
	profile.Description, profile.Rules, profile.Source = saved.Description, saved.Rules, profile.Kind.New()
	if err := decode(saved.Settings, profile.Source); err != nil {
		return fmt.Errorf("under [settings], %w", err)
	}
	secret, err := folder.ReadPEM(s.secretPath(profile.Name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	profile.Secret = string(secret)
	profile.Target, err = s.checkTarget(profile.Source, profile.Secret)
	return err
}

func (s Store) checkTarget(settings source.Source, secret string) (source.Target, error) {
	target, err := settings.Check(secret)
	if own := string(s.Dir); err == nil && filepath.IsAbs(target.Label) &&
		(holds(target.Label, own) || holds(own, target.Label)) {
		err = fmt.Errorf("%s overlaps the gate's own folder, with its keys and credentials; "+
			"choose a folder apart from %s", target.Label, own)
	}
	return target, err
}

func holds(outer, inner string) bool {
	outer, outerErr := filepath.EvalSymlinks(outer)
	inner, innerErr := filepath.EvalSymlinks(inner)
	relative, err := filepath.Rel(outer, inner)
	return cmp.Or(outerErr, innerErr, err) == nil && filepath.IsLocal(relative)
}

func (s Store) kind(name string) (source.Kind, error) {
	var names []string
	for _, kind := range s.Kinds {
		if strings.EqualFold(kind.Name, strings.TrimSpace(name)) {
			return kind, nil
		}
		names = append(names, kind.Name)
	}
	return source.Kind{}, fmt.Errorf("there is no kind %q; choose from %s", name, strings.Join(names, ", "))
}

func checkName(name string) error {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	if name == "" || len(name) > 64 || strings.Trim(name, alphabet) != "" || name[0] == '.' || name[0] == '-' {
		return errors.New("a profile's name has 1 to 64 letters, digits, dots, dashes and underscores, " +
			"and starts with no dot or dash")
	}
	return nil
}
