package profile_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/padlock-kit/padlock/gate/internal/profile"
	"github.com/padlock-kit/padlock/gate/internal/source"
)

func names(list string) []string { return strings.Fields(list) }

func replace(t *testing.T, store profile.Store, change profile.Change) (profile.Report, error) {
	return store.Add(t.Context(), profile.Draft{
		Name: "app", Kind: store.Kinds[0], Source: &settings{Host: "other"}, Change: change, Replace: true,
	})
}

func wantLists(t *testing.T, store profile.Store, sensitive, cleared string) profile.Profile {
	t.Helper()
	p, err := store.Load("app")
	must(t, err)
	if !slices.Equal(p.Rules.Sensitive, names(sensitive)) || !slices.Equal(p.Rules.Cleared, names(cleared)) {
		t.Errorf("sensitive is %q and cleared is %q, want %q and %q",
			p.Rules.Sensitive, p.Rules.Cleared, sensitive, cleared)
	}
	return p
}

func TestAddSaysWhyItMarkedEachColumn(t *testing.T) {
	store, _ := newStore(t)
	report, err := replace(t, store, profile.Change{Sensitive: names("SALARY")})
	must(t, err)
	want := []source.Mark{
		{Name: "SALARY", Reason: "you named it"},
		{Name: "users.email", Reason: "holds addresses"},
		{Name: "users.salary", Reason: "you named it"},
	}
	if diff := cmp.Diff(want, report.Marked); diff != "" {
		t.Error(diff)
	}
}

func TestABadChangeLeavesTheProfileAlone(t *testing.T) {
	store, saved := newStore(t)
	for want, change := range map[string]profile.Change{
		"users.name, users.salary": {Sensitive: names("users.salery")},
		`no column "alary"`:        {Sensitive: names("alary")},
		`no column "people.name"`:  {Clear: names("people.name")},
		"both marked and cleared":  {Sensitive: names("users.name"), Clear: names("Users.Name")},
		"would stay masked":        {Sensitive: names("name"), Clear: names("products.name")},
		"on its own":               {Clear: names("users.*")},
		"max_rows must be":         {MaxRows: new(0)},
	} {
		_, addErr := replace(t, store, change)
		_, editErr := store.Edit(t.Context(), "app", change)
		for _, err := range []error{addErr, editErr} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		if now, _ := os.ReadFile(store.Path("app")); string(now) != saved {
			t.Fatalf("%q changed the profile to\n%s", want, now)
		}
	}
}

func TestReplaceKeepsThePolicy(t *testing.T) {
	store, _ := newStore(t)
	_, err := store.Edit(t.Context(), "app", profile.Change{
		NeverReveal: new(true), ReadOnly: new(true), Production: new(true), Mode: new(profile.Manual),
		MaxBytes: new(64 << 10), Sensitive: names("users.salary"), Clear: names("users.email"),
	})
	must(t, err)
	want := wantLists(t, store, "users.salary", "users.email").Rules
	_, err = replace(t, store, profile.Change{ReadOnly: new(false)})
	must(t, err)
	p := wantLists(t, store, "users.salary", "users.email")
	want.ReadOnly = false
	if diff := cmp.Diff(want, p.Rules); diff != "" || !p.Rules.NeverReveal || *p.Rules.MaxBytes != 64<<10 ||
		p.Target.Label != "other" || p.Secret != "sesame" {
		t.Errorf("got %+v\n%s", p, diff)
	}
	_, err = store.Edit(t.Context(), "app", profile.Change{Sensitive: names("users.email")})
	must(t, err)
	wantLists(t, store, "users.email users.salary", "")
}

func TestARenamedColumnStaysMarkedUntilItIsCleared(t *testing.T) {
	store, saved := newStore(t)
	must(t, os.WriteFile(store.Path("app"), []byte(strings.Replace(saved, "users.email", "users.pay", 1)), 0o600))
	report, err := replace(t, store, profile.Change{})
	must(t, err)
	if !slices.Equal(report.Missing, names("users.pay")) {
		t.Errorf("missing: %q", report.Missing)
	}
	_, err = store.Edit(t.Context(), "app", profile.Change{Sensitive: names("users.salary"), Clear: names("users.pay")})
	must(t, err)
	wantLists(t, store, "users.email users.salary", "")
}

func TestAManagedPolicyCanForbidClearing(t *testing.T) {
	for policy, sensitive := range map[string]string{
		"never_clear = true": "users.email", "sensitive = ['Email']": "Email",
	} {
		store, _ := newStore(t)
		change := profile.Change{Clear: names("users.email")}
		_, err := store.Edit(t.Context(), "app", change)
		must(t, err)
		store.FurtherPolicy = store.Path("app") + ".managed"
		must(t, os.WriteFile(store.FurtherPolicy, []byte(policy), 0o600))
		wantLists(t, store, sensitive, "")
		if _, err := store.Edit(t.Context(), "app", change); !errors.Is(err, profile.ErrForbidden) {
			t.Errorf("%s: got %v", policy, err)
		}
	}
}
