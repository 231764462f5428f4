// Package sourcetest drives a kind of source as the console does, for tests.
package sourcetest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source"
)

// Profile is an added source. Tests may change its Env.
type Profile struct {
	Source   source.Source
	Findings source.Findings
	Env      source.Env
}

// TryAdd does what "padlock gate add" does with these flags.
func TryAdd(t testing.TB, kind source.Kind, args ...string) (*Profile, error) {
	t.Helper()
	p := &Profile{Source: kind.New()}
	flags := pflag.NewFlagSet(kind.Name, pflag.ContinueOnError)
	named := flags.StringSlice("sensitive", nil, "")
	cleared := flags.StringSlice("clear", nil, "")
	p.Source.Flags(flags)
	err := flags.Parse(args)
	if err != nil {
		t.Fatal(err)
	}
	p.Findings, err = p.Source.Probe(t.Context())
	if err != nil {
		return nil, err
	}
	target, err := p.Source.Check(p.Findings.Secret)
	sensitive := *named
	for _, mark := range p.Findings.Marked {
		if !slices.Contains(*cleared, mark.Name) {
			sensitive = append(sensitive, mark.Name)
		}
	}
	values := memory{}
	p.Env = source.Env{
		Secret: p.Findings.Secret, Sensitive: sensitive, Cleared: *cleared,
		Limits: source.Limits{Rows: 200, Bytes: 64 << 10, Time: time.Minute},
		Mask: mask.New([]byte("test key"), mask.Options{
			Credentials: target.Credentials, Names: sensitive, Cleared: *cleared,
			Remember: values.remember, Locate: values.locate,
		}),
		Locate: values.locate, Resolve: values.resolve,
	}
	return p, err
}

// memory holds the value behind every pseudonym.
type memory map[string]source.Given

func (m memory) remember(pseudonym, value string) {
	m[pseudonym] = m[pseudonym].With(value)
}

func (m memory) locate(pseudonym, origin string) {
	if given, ok := m[pseudonym]; ok && !slices.Contains(given.Origins, origin) {
		given.Origins = append(given.Origins, origin)
		m[pseudonym] = given
	}
}

func (m memory) resolve(pseudonym string) (source.Given, error) {
	given, ok := m[pseudonym]
	if !ok {
		return given, fmt.Errorf("the pseudonym %s is not from a recent result", pseudonym)
	}
	return given, nil
}

// Add is [TryAdd] for flags that must work.
func Add(t testing.TB, kind source.Kind, args ...string) *Profile {
	t.Helper()
	p, err := TryAdd(t, kind, args...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// Outcome is a request that was approved, by rule or not, and run.
type Outcome struct {
	agent.Result
	Risk source.Risk
	Ask  string
	Err  error
}

// Do plans, inspects and runs a request.
func (p *Profile) Do(request agent.Request) Outcome {
	plan, err := p.Source.Plan(p.Env, request)
	o := Outcome{Risk: plan.Risk, Ask: plan.Ask, Err: err}
	ctx, cancel := context.WithTimeout(context.Background(), p.Env.Limits.Time)
	defer cancel()
	if o.Err == nil && plan.Inspect != nil {
		o.Ask, o.Err = plan.Inspect(ctx)
		o.Ask = cmp.Or(plan.Ask, o.Ask)
	}
	if o.Err == nil {
		out := source.NewOutput(p.Env)
		o.Err = plan.Run(ctx, out)
		if o.Err == nil {
			o.Result = out.Result()
		}
	}
	return o
}

// ByRule reports whether no person would have been asked.
func (o Outcome) ByRule() bool { return o.Risk == source.Read && o.Ask == "" }

// String is the result as JSON, or the error.
func (o Outcome) String() string {
	if o.Err != nil {
		return "error: " + o.Err.Error()
	}
	encoded, _ := json.Marshal(o.Result) // its raw values are valid
	return string(encoded)
}

// Has fails the test unless the outcome holds all of these texts.
func (o Outcome) Has(t testing.TB, texts ...string) Outcome {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.String(), text) {
			t.Errorf("no %q in %.600s", text, o)
		}
	}
	return o
}

// Lacks fails the test if the outcome holds any of these texts.
func (o Outcome) Lacks(t testing.TB, texts ...string) Outcome {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(o.String(), text) {
			t.Errorf("%q is in %.600s", text, o)
		}
	}
	return o
}
