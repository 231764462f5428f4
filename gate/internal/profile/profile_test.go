package profile_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/padlock-kit/padlock/gate/internal/folder"
	"github.com/padlock-kit/padlock/gate/internal/profile"
	"github.com/padlock-kit/padlock/gate/internal/source"
)

type settings struct {
	source.Source `toml:"-"`
	Host          string   `toml:"host"`
	Allow         []string `toml:"allow"`
}

func (*settings) Probe(context.Context) (source.Findings, error) {
	marked := []source.Mark{{Name: "users.email", Reason: "holds addresses"}}
	return source.Findings{Secret: "sesame", Marked: marked, Columns: columns}, nil
}

var columns = []string{"users.email", "users.name", "users.salary", "products.name"}

func (*settings) Columns(context.Context, string) ([]string, error) { return columns, nil }

func (s *settings) Check(string) (source.Target, error) { return source.Target{Label: s.Host}, nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) (store profile.Store, saved string) {
	kind := source.Kind{Name: "test", New: func() source.Source { return new(settings) }}
	store = profile.Store{Dir: folder.Dir(t.TempDir()), Kinds: []source.Kind{kind}}
	_, err := store.Dir.Init()
	must(t, err)
	draft := profile.Draft{Name: "app", Kind: kind, Source: &settings{Host: "db", Allow: []string{"a", "b"}}}
	_, err = store.Add(t.Context(), draft)
	must(t, err)
	if _, err := store.Add(t.Context(), draft); err == nil {
		t.Error("a profile was replaced unasked")
	}
	text, err := os.ReadFile(store.Path("app"))
	must(t, err)
	return store, string(text)
}

func TestAProfileAsPeopleSaveIt(t *testing.T) {
	store, saved := newStore(t)
	if strings.Contains(saved, "sesame") {
		t.Error("the profile holds its secret")
	}
	for _, text := range []string{saved, "\uFEFF" + strings.ReplaceAll(saved, "\n", "\r\n\r\n"),
		strings.NewReplacer("'auto'", "'Auto'", "'test'", "'TEST'").Replace(saved)} {
		must(t, os.WriteFile(store.Path("app"), []byte(text), 0o600))
		p, err := store.Load("app")
		must(t, err)
		want := profile.DefaultRules()
		want.Sensitive = []string{"users.email"}
		if diff := cmp.Diff(want, p.Rules) +
			cmp.Diff(&settings{Host: "db", Allow: []string{"a", "b"}}, p.Source); diff != "" || p.Secret != "sesame" {
			t.Errorf("%q\n%s", text, diff)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	store, saved := newStore(t)
	for want, text := range map[string]string{
		`no setting "readonly"`:   "readonly = true\n" + saved,
		`no setting "password"`:   saved + "password = 'sesame'\n",
		"auto or manual":          strings.Replace(saved, "'auto'", "'ask'", 1),
		"max_rows must be from":   strings.Replace(saved, "max_rows = 200", "max_rows = 0", 1),
		"upgrade Padlock":         strings.Replace(saved, "version = 1", "version = 2\nnovelty = 1", 1),
		"read_only has the wrong": "read_only = 'true'",
		"line 2":                  "kind = 'test'\nmode = manual",
		"non-breaking space":      "kind =\u00A0'test'",
		"names no kind":           "",
		"both sensitive and":      strings.Replace(saved, "cleared = []", "cleared = ['Users.Email']", 1),
		"save it as UTF-8":        "\xff\xfek\x00",
		"give each name on its ":  "kind = 'test'\nsensitive = ['a, b']",
	} {
		must(t, os.WriteFile(store.Path("app"), []byte(text), 0o600))
		if _, err := store.Load("app"); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "sesame") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := store.Load("../profiles/app"); err == nil {
		t.Error("a path passed for a name")
	}
}

func TestManagedPolicyOnlyTightens(t *testing.T) {
	store, _ := newStore(t)
	store.SystemPolicy, store.FurtherPolicy = filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	if _, err := store.Load("app"); err == nil {
		t.Error("a policy that was named and is missing passed")
	}
	must(t, os.WriteFile(store.SystemPolicy,
		[]byte("mode='manual'\nread_only=true\nmax_rows=5\ntimeout_seconds=99\nsensitive=['ssn']"), 0o600))
	must(t, os.WriteFile(store.FurtherPolicy,
		[]byte("mode='auto'\nread_only=false\nmax_rows=50\nmax_bytes=10\nsensitive=[]"), 0o600))
	p, err := store.Load("app")
	must(t, err)
	r := p.Rules
	if r.Mode != profile.Manual || !r.ReadOnly || *r.MaxRows != 5 || *r.MaxBytes != 10 || *r.TimeoutSeconds != 30 ||
		!slices.Equal(r.Sensitive, []string{"ssn", "users.email"}) {
		t.Errorf("got %+v with %+v", r, p.Limits())
	}
}
