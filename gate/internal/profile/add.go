package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/pelletier/go-toml/v2"

	"github.com/padlock-kit/padlock/gate/internal/folder"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/internal/durable"
)

// The label makes the mask take the file for a key, should a source ever read it.
const secretLabel = "PADLOCK GATE V1 PRIVATE KEY"

// ErrExists means that a profile has the name already.
var ErrExists = errors.New("exists")

// Draft is a profile to add.
type Draft struct {
	Name   string
	Kind   source.Kind
	Source source.Source
	Change
	// Replace gives a profile of the same name a new target. The profile keeps its
	// policy, apart from the Change, so that a new password loosens nothing.
	Replace bool
}

// Add probes the draft's target and saves the profile. If the probe fails, nothing changes.
func (s Store) Add(ctx context.Context, draft Draft) (Report, error) {
	managed, err := s.Managed()
	if err := cmp.Or(err, checkName(draft.Name), managed.allow(draft.Kind)); err != nil {
		return Report{}, err
	}
	rules, err := s.policyToKeep(draft)
	if err != nil {
		return Report{}, err
	}
	findings, err := draft.Source.Probe(ctx)
	if err != nil {
		return Report{}, err
	}
	if _, err := s.checkTarget(draft.Source, findings.Secret); err != nil {
		return Report{}, err
	}
	report, err := rules.apply(draft.Change, findings, managed)
	if err != nil {
		return Report{}, err
	}
	// The old secret goes first and the new one comes last, so that a crash never
	// pairs a target with another target's secret, and never loses the policy.
	if err := removeIfThere(s.secretPath(draft.Name)); err != nil {
		return Report{}, err
	}
	if err := s.save(draft.Name, draft.Kind, rules, draft.Source); err != nil || findings.Secret == "" {
		return report, err
	}
	return report, folder.WritePEM(s.secretPath(draft.Name), secretLabel, []byte(findings.Secret))
}

// policyToKeep returns the policy of the profile that draft replaces, or the default one.
func (s Store) policyToKeep(draft Draft) (policy, error) {
	text, err := os.ReadFile(s.Path(draft.Name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return policy{Rules: DefaultRules()}, nil
	case err != nil:
		return policy{}, err
	case !draft.Replace:
		return policy{}, fmt.Errorf("the profile %s %w", draft.Name, ErrExists)
	}
	saved, err := parseFile(text)
	if err != nil {
		return policy{}, fmt.Errorf("the policy in %s cannot be kept: %w; mend the file, or remove the profile first",
			s.Path(draft.Name), err)
	}
	return policy{saved.Description, saved.Rules}, nil
}

// Edit changes a profile's policy and keeps its target. It contacts the target
// only to check the names of columns.
func (s Store) Edit(ctx context.Context, name string, change Change) (Report, error) {
	managed, managedErr := s.Managed()
	p, err := s.read(name)
	if err := cmp.Or(managedErr, err, managed.allow(p.Kind)); err != nil {
		return Report{}, err
	}
	var findings source.Findings
	if lister, ok := p.Source.(source.Lister); ok && len(change.Sensitive)+len(change.Clear) > 0 {
		if findings.Columns, err = lister.Columns(ctx, p.Secret); err != nil {
			return Report{}, fmt.Errorf("the names cannot be checked: %w", err)
		}
	}
	rules := policy{p.Description, p.Rules}
	report, err := rules.apply(change, findings, managed)
	if err != nil {
		return Report{}, err
	}
	return report, s.save(name, p.Kind, rules, p.Source)
}

func (s Store) save(name string, kind source.Kind, p policy, settings source.Source) error {
	text, err := toml.Marshal(file[*source.Source]{version, kind.Name, p.Description, p.Rules, &settings})
	if err != nil {
		return err
	}
	return durable.WriteFile(s.Path(name), text)
}

// Remove deletes a profile and its secret.
func (s Store) Remove(name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if _, err := os.Stat(s.Path(name)); errors.Is(err, fs.ErrNotExist) {
		return s.unknown(name)
	}
	if err := removeIfThere(s.Path(name)); err != nil {
		return err
	}
	return removeIfThere(s.secretPath(name))
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
