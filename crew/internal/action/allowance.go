package action

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

// DefaultLifetime is how long an allowance lasts unless its grant says otherwise.
const DefaultLifetime = 8 * time.Hour

// Allowance lets the host do one kind of action without asking. Its Branch is a pattern.
type Allowance struct {
	ID string `json:"id"`
	Target
	Expires time.Time `json:"expires"`
}

// Grant describes an allowance to give.
type Grant struct {
	Kind Kind
	// Repo is a folder of the checkout.
	Repo string
	// Branch is a pattern in which * matches slashes too. Empty means the branch that is checked out.
	Branch string
	// Lifetime is [DefaultLifetime] if it is zero.
	Lifetime time.Duration
}

// Allow gives an allowance, which is pinned to the checkout and to its remote's present URL.
func (h *Host) Allow(ctx context.Context, grant Grant) (Allowance, error) {
	if err := grant.check(); err != nil {
		return Allowance{}, err
	}
	at, err := inspect(ctx, grant.Repo)
	if err != nil {
		return Allowance{}, err
	}
	if grant.Kind != Merge && at.remoteErr != nil {
		return Allowance{}, at.remoteErr
	}
	allowance := Allowance{
		ID: strings.ToLower(rand.Text()[:6]), Target: at.target(grant.Kind),
		Expires: h.now().Add(cmp.Or(grant.Lifetime, DefaultLifetime)).UTC().Truncate(time.Second),
	}
	allowance.Branch = cmp.Or(strings.TrimPrefix(grant.Branch, branchPrefix), allowance.Branch)
	if grant.Kind != Issues && allowance.Branch == "" {
		return Allowance{}, at.needBranch()
	}
	return allowance, h.record(allowance.record(Granted))
}

func (g Grant) check() error {
	_, patternErr := path.Match(g.Branch, "")
	switch {
	case !slices.Contains([]Kind{Push, PullRequest, Merge, Issues}, g.Kind):
		return fmt.Errorf("%q cannot be allowed; choose %s, %s, %s or %s", g.Kind, Push, PullRequest, Merge, Issues)
	case g.Kind == Issues && g.Branch != "":
		return errors.New("an issue belongs to no branch; leave the branch out")
	case patternErr != nil || strings.ContainsAny(g.Branch, " \t\r\n~:"):
		return fmt.Errorf("%q is not a pattern of branch names; give one such as main or feature/*", g.Branch)
	case g.Lifetime != 0 && g.Lifetime < time.Second:
		return errors.New("an allowance must last at least a second")
	}
	return nil
}

// ErrNoAllowance means that an allowance has ended, or never existed.
var ErrNoAllowance = errors.New("no allowance in force has the id")

// Revoke ends an allowance. No action starts under it afterwards.
func (h *Host) Revoke(id string) (ended Allowance, err error) {
	err = h.update(func(history History) (Record, error) {
		for _, allowance := range history.inForce(h.now()) {
			if strings.EqualFold(allowance.ID, id) {
				ended = allowance
				return allowance.record(Revoked), nil
			}
		}
		return Record{}, fmt.Errorf("%w %q", ErrNoAllowance, id)
	})
	return ended, err
}

// Allowances returns those in force, oldest first.
func (h *Host) Allowances() ([]Allowance, error) {
	history, err := h.History()
	if err != nil {
		return nil, err
	}
	return history.inForce(h.now()), nil
}

// inForce replays the log, which is the only place where allowances are kept.
func (h History) inForce(now time.Time) []Allowance {
	allowances := []Allowance{}
	for _, record := range h.Records {
		switch {
		case record.Event == Granted && now.Before(record.Expires):
			allowances = append(allowances, Allowance{record.Allowance, record.Target, record.Expires})
		case record.Event == Revoked:
			allowances = slices.DeleteFunc(allowances, func(a Allowance) bool { return a.ID == record.Allowance })
		}
	}
	return allowances
}

func (a Allowance) record(event Event) Record {
	return Record{Event: event, Target: a.Target, Allowance: a.ID, Expires: a.Expires}
}

func (a Allowance) covers(target Target) bool {
	// As in git's own patterns, * matches a slash. No branch name holds a colon.
	matches, _ := path.Match(strings.ReplaceAll(a.Branch, "/", ":"), strings.ReplaceAll(target.Branch, "/", ":"))
	return matches && a.Kind == target.Kind && a.Repo == target.Repo && a.Remote == target.Remote
}
