// Package source defines what the console needs from a kind of target. Each kind
// is a sub-package with a function that returns its [Kind].
//
// "padlock gate add KIND NAME" calls New, Flags, Probe and Check. It then saves
// the Source as the [settings] table of the profile, and the secret apart.
//
// For each request the console decodes the profile into a new Source and calls
// Check, Plan and the plan's Inspect. Only with a signed decision does it call
// the plan's Run. A Source thus serves one request, on one goroutine, and keeps
// no connection open between calls.
//
// The console masks every string that a kind hands it: errors, the plan and all
// that is written to an [Output]. It also enforces the mode, read_only, the
// approval of connections, and that the operation belongs to the kind.
package source

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/mask"
)

// Kind describes one kind of target.
type Kind struct {
	Name    string // the KIND of "padlock gate add"
	Summary string // one line of help
	Example string // a whole "padlock gate add" command
	Ops     []agent.Op
	// New returns a pointer to a settings struct that holds its defaults. Every
	// padlock command calls New and Flags, so they must be cheap.
	New func() Source
}

// Source is the settings of one profile. Its exported fields, with toml and
// comment tags in the manner of go-toml, are the profile's [settings] table and
// never hold a secret. Flags that carry one are bound to unexported fields.
type Source interface {
	// Flags defines the kind's flags of "add". A flag that carries a secret also
	// gets a PADLOCK_GATE_* variable, through setting.BindEnv. These names are taken:
	// dir, managed, description, mode, read-only, never-reveal, production, sensitive, clear,
	// max-rows, max-bytes, timeout, replace.
	Flags(flags *pflag.FlagSet)

	// Probe runs once, in "add", with the flags parsed. It contacts the target
	// to prove that the settings work, and completes them: it makes paths
	// absolute and pins the host key. Its errors are shown as they are, so they
	// must not quote a secret.
	Probe(ctx context.Context) (Findings, error)

	// Check validates the settings, which a person may have edited, without
	// contacting the target. The secret is that of [Findings].
	Check(secret string) (Target, error)

	// Plan turns a request into a plan without contacting the target. An error
	// refuses the request, and nobody is asked; it should name the next step.
	// The request's Line and Limit are not negative.
	Plan(env Env, request agent.Request) (Plan, error)
}

// Lister is a [Source] that can list the columns of a saved profile's target, in
// the form of [Findings.Columns], so that an edit can refuse a misspelt name.
type Lister interface {
	Columns(ctx context.Context, secret string) ([]string, error)
}

// Findings is what Probe learned.
type Findings struct {
	// Secret is kept in a file that only the console reads. Its form is the
	// kind's own (a DSN, a token, a private key), and it may be blank.
	Secret string
	// Marked lists the columns to mask, each with its reason. "add" prints them
	// and saves their names, except those that the person cleared.
	Marked []Mark
	// Columns lists every column of the target as "table.column", and may list
	// the keys seen inside one as "table.column.key". "add" refuses a --sensitive
	// or --clear name that is neither an entry nor the dotted end of one. A kind
	// whose fields are not known in advance leaves it nil, and any name is taken.
	Columns []string
	// Notes are printed for the person, such as the fingerprint of a pinned key.
	Notes []string
}

// Mark is a column that is masked, and why.
type Mark struct {
	Name string // "table.column"
	// Reason is a short phrase that quotes no value: "named like a birth date",
	// or "48 of 50 sampled values are email addresses".
	Reason string
}

// Target describes checked settings.
type Target struct {
	// Label tells the approver where a request goes. It holds no secret. An
	// absolute path is refused if the gate's own folder overlaps it.
	Label string
	// Credentials are the parts of the secret that grant access, such as the
	// password of a DSN. They are scrubbed from everything, encoded or not.
	Credentials []string
}

// Env is what a request is planned and run with.
type Env struct {
	Secret string
	// Sensitive holds "column" (of any table) and "table.column" names, from the
	// profile and the managed policy. Compare them without regard to case. A
	// column that [mask.Classify] finds sensitive is sensitive even if unlisted.
	Sensitive []string
	// Marked is the part of Sensitive that the profile itself lists. Unlike a name
	// from the managed policy, each was in the target when it was marked.
	Marked []string
	// Cleared holds names of the same forms, which a person has unmarked. No
	// default makes a cleared column sensitive, but an entry of Sensitive does.
	// Values in it that have a known shape are still masked.
	Cleared []string
	Limits  Limits
	// Mask knows the credentials and the sensitive names. A kind needs it only
	// to filter: match patterns with a [mask.Pattern], and never
	// against clear text, or the matches would give values away.
	Mask *mask.Masker
	// Locate, unless nil, records the column or field that a pseudonym came from,
	// so that a ticket to reveal it can say so. [Output] calls it for [Cell.From].
	Locate func(pseudonym, origin string)
	// Resolve returns the value behind a pseudonym that this profile gave to this
	// agent in a result, or else an error to pass on. Call it in Plan, for each
	// pseudonym that the kind will replace: the console refuses a request that
	// holds any other. Keep the pseudonym in the plan's Action, and use the value
	// only where it cannot come back in clear, such as in a test for equality.
	// The console then withholds the errors of Inspect and Run, which could quote it.
	Resolve func(pseudonym string) (Given, error)
}

// Given is the value behind a pseudonym.
type Given struct {
	Value string
	// Origins are the columns or fields that it was read from. There are none if
	// it was found only by its shape, perhaps in text that the agent wrote.
	Origins []string
	// Spellings are earlier values with the same pseudonym, such as an email
	// address in another letter case.
	Spellings []string
}

// With returns g with value as the one most recently seen.
func (g Given) With(value string) Given {
	const kept = 8
	if g.Value != "" && g.Value != value && len(g.Spellings) < kept && !slices.Contains(g.Spellings, g.Value) {
		g.Spellings = append(slices.Clip(g.Spellings), g.Value)
	}
	g.Value = value
	return g
}

// Limits bound one request. All are positive. [Output] enforces Rows and Bytes;
// the contexts of Inspect and Run each end after Time, and both must then return.
type Limits struct {
	Rows  int
	Bytes int
	Time  time.Duration
}

// Risk is the class of a plan.
type Risk string

// Only a Read with no reason to ask can be approved by rule.
const (
	Read  Risk = "read"
	Write Risk = "write" // also whatever is not known to be a read
	DDL   Risk = "ddl"
)

// MayConfirmAGuess is the [Plan.Ask] of a read in which the agent wrote personal data.
const MayConfirmAGuess = "it holds personal data that the agent wrote, so its answer could confirm a guess"

// Plan is a checked request, ready to run.
type Plan struct {
	Risk Risk
	// Action is exactly what will happen, for the approver: the statement, the
	// method, path and body, or the quoted command. Never shorten it.
	Action string
	// Shown, unless nil, gives Action with pseudonyms for the values that only the
	// kind can tell to be sensitive. It may know more once Inspect has run.
	Shown func() string
	// Ask, unless blank, says why a person must decide even a read, as a clause:
	// "it filters by the sensitive column users.email". A person can allow, for a
	// while, every read with the same clauses, here and from Inspect. So a clause
	// names all the sensitive columns concerned, and quotes no value.
	Ask string
	// Inspect, which may be nil, is the part of the check that needs the target,
	// such as reading its catalogue. It must change nothing. It runs before Run,
	// once the connection is approved, and returns a further reason to ask or "".
	// An error fails the request.
	Inspect func(ctx context.Context) (ask string, err error)
	// Estimate, which may be nil, says how many rows a write will change. It
	// returns what Inspect learned without running the write, or nil if unknown.
	// A plan that has it is inspected even before its connection is approved.
	Estimate func() *Estimate
	// Run carries out the plan, at most once and perhaps minutes after Inspect.
	// If it returns an error, the agent gets that and none of the output.
	Run func(ctx context.Context, out *Output) error
}

// Estimate is the number of rows that a write is expected to change.
type Estimate struct {
	Rows int64 `json:"rows"`
	// AtMost says that Rows is only an upper bound, such as the size of the table.
	AtMost bool `json:"at_most,omitempty"`
}
