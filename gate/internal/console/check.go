package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/profile"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/pad"
)

// checked is a request with its plan. Of a refused one, only request and
// env.Mask are sure to be set.
type checked struct {
	request    agent.Request
	profile    profile.Profile
	env        source.Env
	plan       source.Plan
	planHash   pad.Hash
	connection connectionKey
	revealed   string // for [agent.Reveal]
	// resolved holds the pseudonyms whose values the plan uses.
	resolved map[string]bool
}

// brief masks text and then shortens it.
func (r checked) brief(text string, limit int) string {
	text = r.env.Mask.Text(text)
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}

// action is the plan's action as the hub and the log may have it, once masked.
func (r checked) action() string {
	if r.plan.Shown != nil {
		return r.plan.Shown()
	}
	return r.plan.Action
}

// loggedRequest stands in the log for a request that got no ticket. SQL that has
// no plan was not analysed, so it is cut where its first value could start.
func (r checked) loggedRequest() string {
	q := r.request
	if r.plan.Shown != nil {
		q.SQL = r.plan.Shown()
	} else {
		q.SQL = fromFirstValue().ReplaceAllString(r.env.Mask.Text(q.SQL), "${1}…")
	}
	return r.brief(sentText(q), 500)
}

// A digit after a letter or a colon is part of a name or a pseudonym.
var fromFirstValue = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)(?:['"$]|(^|[^\w:])\d).*`) })

// sentText is the parts of a request that would reach the target.
func sentText(q agent.Request) string {
	parts := append([]string{q.SQL, q.Table, q.Method, q.Path, q.Queue, q.Exchange, q.RoutingKey, q.Body}, q.Argv...)
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

// check plans a request without contacting its target.
func (c *Console) check(s agent.Submission) (r checked, err error) {
	r.request = s.Request
	r.profile, err = c.store.Load(s.Request.Profile)
	r.env.Mask = c.newMasker(r.profile)
	if errors.Is(err, profile.ErrForbidden) {
		return r, denial(err.Error())
	} else if err != nil {
		return r, err
	}
	r.env.Secret, r.env.Sensitive, r.env.Limits = r.profile.Secret, r.profile.Rules.Sensitive, r.profile.Limits()
	r.env.Marked, r.env.Cleared = r.profile.Marked, r.profile.Rules.Cleared
	r.connection.session, r.resolved = pad.DigestOf(s.Session), map[string]bool{}
	r.env.Locate, r.env.Resolve = c.values.locator(r.profile.Name), c.resolver(r)
	if err := c.makePlan(&r); err != nil {
		return r, denial(err.Error())
	}
	if r.plan.Risk != source.Read && r.profile.Rules.ReadOnly {
		return r, denial("the profile " + r.profile.Name + " is read-only, and this is not known to be a read")
	}
	if r.connection.policy, err = c.policyHash(r.profile); err != nil {
		return r, err
	}
	r.planHash, err = keyedHash(c.hashKey, struct {
		Request agent.Request
		Risk    source.Risk
		Action  string
	}{r.request, r.plan.Risk, r.plan.Action})
	return r, err
}

func (c *Console) makePlan(r *checked) (err error) {
	switch kind := r.profile.Kind; {
	case r.request.Op == agent.Reveal:
		return c.planReveal(r)
	case !slices.Contains(kind.Ops, r.request.Op):
		return fmt.Errorf("the profile %s is of the kind %s, whose tools are %v", r.profile.Name, kind.Name, kind.Ops)
	case r.request.Line < 0 || r.request.Limit < 0 || r.request.Context < 0:
		return errors.New("line, limit and context cannot be negative")
	}
	if r.plan, err = r.profile.Source.Plan(r.env, r.request); err != nil {
		return err
	}
	unresolved := sentText(r.request)
	for pseudonym := range r.resolved {
		unresolved = strings.ReplaceAll(unresolved, pseudonym, "")
	}
	if mask.HoldsPseudonym(unresolved) {
		// A filter would match nothing, and a write would store the pseudonym in place of the value.
		return errors.New("the request holds a pseudonym, which the target does not know; use an id instead, " +
			"or ask for the value with gate_reveal")
	}
	return nil
}

// policyHash covers all that decides where a plan goes and what bounds it.
func (c *Console) policyHash(p profile.Profile) (pad.Hash, error) {
	return keyedHash(c.hashKey, struct {
		Name, Kind string
		Secret     []byte
		Rules      profile.Rules
		Settings   source.Source
	}{p.Name, p.Kind.Name, []byte(p.Secret), p.Rules, p.Source})
}

func keyedHash[T any](key []byte, value T) (pad.Hash, error) {
	mac := hmac.New(sha256.New, key)
	err := json.NewEncoder(mac).Encode(value)
	return pad.Hash(mac.Sum(nil)), err
}
