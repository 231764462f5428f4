package console

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/profile"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/pad"
)

const (
	valuesKept   = 50_000
	maxValueKept = 1 << 10
	originsKept  = 8
)

// values remembers what lies behind recent pseudonyms, in memory only.
type values struct {
	mu     sync.Mutex // makes reading and replacing an entry of masked one step
	masked *lru.Cache[valueKey, source.Given]
	// given holds the values whose pseudonyms reached an agent. They are kept
	// apart so that a search through a large log does not push them out.
	given *lru.Cache[givenKey, source.Given]
}

type valueKey struct{ profile, pseudonym string }

type givenKey struct {
	valueKey
	session pad.Digest
}

func newValues() *values {
	// A cache is refused only for a size below one.
	masked, _ := lru.New[valueKey, source.Given](valuesKept)
	given, _ := lru.New[givenKey, source.Given](valuesKept)
	return &values{masked: masked, given: given}
}

func (v *values) recorder(profile string) func(pseudonym, value string) {
	return func(pseudonym, value string) {
		v.mu.Lock()
		defer v.mu.Unlock()
		key := valueKey{profile, pseudonym}
		if known, ok := v.masked.Get(key); len(value) <= maxValueKept && (!ok || known.Value != value) {
			v.masked.Add(key, known.With(strings.Clone(value)))
		}
	}
}

func (v *values) locator(profile string) func(pseudonym, origin string) {
	return func(pseudonym, origin string) {
		v.mu.Lock()
		defer v.mu.Unlock()
		key := valueKey{profile, pseudonym}
		if known, ok := v.masked.Get(key); ok && len(known.Origins) < originsKept &&
			!slices.Contains(known.Origins, origin) {
			known.Origins = append(slices.Clip(known.Origins), strings.Clone(origin))
			v.masked.Add(key, known)
		}
	}
}

// noteGiven records the pseudonyms in a result as given to one agent.
func (v *values) noteGiven(session pad.Digest, profile string, result agent.Result) {
	note := func(text string) {
		for _, rest := range strings.Split(text, "⟦")[1:] {
			inner, _, _ := strings.Cut(rest, "⟧")
			key := valueKey{profile, mask.Bracket(inner)}
			if known, ok := v.masked.Get(key); ok {
				v.given.Add(givenKey{key, session}, known)
			}
		}
	}
	note(result.Text)
	for _, cell := range slices.Concat(result.Rows...) {
		note(string(cell))
	}
	for _, fact := range result.Facts {
		note(string(fact))
	}
}

func (c *Console) newMasker(p profile.Profile) *mask.Masker {
	return mask.New(c.maskKey, mask.Options{
		Credentials: append(c.store.Credentials(), p.Target.Credentials...),
		Names:       p.Rules.Sensitive,
		Cleared:     p.Rules.Cleared,
		Remember:    c.values.recorder(p.Name),
		Locate:      c.values.locator(p.Name),
	})
}

// resolver returns the [source.Env.Resolve] of a request.
func (c *Console) resolver(r checked) func(string) (source.Given, error) {
	return func(pseudonym string) (source.Given, error) {
		given, ok := c.values.given.Get(givenKey{valueKey{r.profile.Name, pseudonym}, r.connection.session})
		if !ok {
			return given, fmt.Errorf("the pseudonym %s is not from a recent result that %s gave you: "+
				"read it again, or use an id; secrets and values over 1 KiB cannot be used", pseudonym, r.profile.Name)
		}
		r.resolved[pseudonym] = true
		return given, nil
	}
}

// errWithheld replaces every error of a target that was given the value behind a
// pseudonym. Taking only the value out would not do: an agent can make an error
// quote a list of guesses, and see which of them is taken out.
var errWithheld = errors.New("the request failed, and the error is withheld since it could quote the value " +
	"behind a pseudonym; to see the error, send the request with an id in place of the pseudonym")

func (c *Console) planReveal(r *checked) error {
	if r.profile.Rules.NeverReveal {
		return errors.New("the policy of " + r.profile.Name + " never reveals a value")
	}
	key := valueKey{r.profile.Name, mask.Bracket(r.request.Pseudonym)}
	known, ok := c.values.given.Get(givenKey{key, r.connection.session})
	if !ok {
		known, ok = c.values.masked.Get(key)
	}
	if !ok {
		return errors.New("the console holds no value for that pseudonym: read it again from this profile, then ask; " +
			"secrets and values over 1 KiB are never revealed")
	}
	r.revealed = known.Value
	r.plan = source.Plan{
		Risk: source.Read, Action: "reveal " + key.pseudonym, Ask: "the agent will see this value in clear",
		Run: func(context.Context, *source.Output) error { return nil },
	}
	if len(known.Origins) > 0 {
		r.plan.Ask += "; it was read from " + strings.Join(known.Origins, ", ")
	}
	return nil
}
