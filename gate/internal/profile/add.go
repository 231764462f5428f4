package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/padlock-kit/padlock/gate/internal/folder"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/internal/durable"
)

// The label makes the mask take the file for a key, should a source ever read it.
const secretLabel = "PADLOCK GATE V1 PRIVATE KEY"

// Add probes the target of draft, which has its name, kind, rules and source,
// and saves it. It returns the probe's notes. If the probe fails, nothing changes.
func (s Store) Add(ctx context.Context, draft Profile, replace bool) (notes []string, err error) {
	managed, err := s.Managed()
	if err := cmp.Or(err, checkName(draft.Name), draft.Rules.check(), managed.allow(draft.Kind)); err != nil {
		return nil, err
	}
	if _, err := os.Stat(s.Path(draft.Name)); err == nil && !replace {
		return nil, fmt.Errorf("the profile %s exists; edit %s, or pass --replace", draft.Name, s.Path(draft.Name))
	}
	findings, err := draft.Source.Probe(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := s.checkTarget(draft.Source, findings.Secret); err != nil {
		return nil, err
	}
	rules := draft.Rules.Tighten(Rules{Sensitive: findings.Sensitive})
	text, err := toml.Marshal(file[*source.Source]{version, draft.Kind.Name, draft.Description, rules, &draft.Source})
	if err != nil {
		return nil, err
	}
	// The old profile goes first, or a crash could pair its target with the new secret.
	if err := s.delete(draft.Name); err != nil {
		return nil, err
	}
	if findings.Secret != "" {
		if err := folder.WritePEM(s.secretPath(draft.Name), secretLabel, []byte(findings.Secret)); err != nil {
			return nil, err
		}
	}
	if len(rules.Sensitive) > 0 {
		findings.Notes = append(findings.Notes,
			"Always masked: "+strings.Join(rules.Sensitive, ", ")+". Check the list, and add what it lacks.")
	}
	return findings.Notes, durable.WriteFile(s.Path(draft.Name), text)
}

// Remove deletes a profile and its secret.
func (s Store) Remove(name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if _, err := os.Stat(s.Path(name)); errors.Is(err, fs.ErrNotExist) {
		return s.unknown(name)
	}
	return s.delete(name)
}

func (s Store) delete(name string) error {
	for _, path := range []string{s.Path(name), s.secretPath(name)} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
