// Package settings defines the flags and environment variables with which
// padlock and lockermcp sign, encrypt and check handoffs.
package settings

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/handoff/keys"
	"github.com/padlock-kit/padlock/handoff/state"
	"github.com/padlock-kit/padlock/internal/cli"
)

// Writer holds the settings of one who sends.
type Writer struct {
	SignKey    string
	Encrypt    bool
	Recipients []string
	StateDir   string
}

// Bind defines the flags.
func (w *Writer) Bind(flags *pflag.FlagSet) {
	flags.Var((*filled)(&w.SignKey), "sign", "sign with this SSH `key`: a file, or in ssh-agent its .pub file, its fingerprint or \"agent\"")
	flags.BoolVar(&w.Encrypt, "encrypt", false, "encrypt, with a key that travels in the link")
	flags.StringArrayVar(&w.Recipients, "recipient", nil, "encrypt to this age or SSH public `key`, or to a file of them (repeatable)")
	cli.BindEnv(flags, "sign", "PADLOCK_SIGN_KEY")
	cli.BindEnv(flags, "encrypt", "PADLOCK_ENCRYPT")
	cli.BindEnv(flags, "recipient", "PADLOCK_RECIPIENT")
	BindStateDir(flags, &w.StateDir)
}

// BindStateDir defines the one flag of [Writer] that other commands need.
func BindStateDir(flags *pflag.FlagSet, dir *string) {
	flags.StringVar(dir, "state-dir", "", "private `folder` for write keys (default ~/.local/state/padlock)")
	cli.BindEnv(flags, "state-dir", "PADLOCK_STATE_DIR")
}

// Sender loads the keys. prompt may be nil.
func (w Writer) Sender(c *client.Client, prompt keys.Prompt) (sender handoff.Sender, err error) {
	sender = handoff.Sender{Client: c, Protection: handoff.Protection{Encrypt: w.Encrypt}}
	if sender.Protection.Recipients, err = keys.ParseRecipients(w.Recipients); err != nil {
		return handoff.Sender{}, err
	}
	if w.SignKey != "" {
		if sender.Protection.Signer, err = keys.LoadSigner(w.SignKey, prompt); err != nil {
			return handoff.Sender{}, err
		}
	}
	sender.State = state.Open(w.StateDir)
	return sender, nil
}

// Private lists the secrets that these settings name, for [handoff.Collector].
func Private(w Writer, r Reader) []string {
	private := append(slices.Clone(r.Identities), state.Open(w.StateDir).Dir())
	return append(private, keys.PrivateFile(w.SignKey))
}

// IdentityVariable names the private key that decrypts pads.
const IdentityVariable = "PADLOCK_IDENTITY"

// Reader holds the settings of one who receives.
type Reader struct {
	AllowedSigners string
	As             string
	MaxAge         time.Duration
	Identities     []string
}

// Bind defines the flags.
func (r *Reader) Bind(flags *pflag.FlagSet) {
	flags.Var((*filled)(&r.AllowedSigners), "allowed-signers", "require a signature by the envelope's from_agent, with a key from this OpenSSH `file`")
	flags.Var((*filled)(&r.As), "as", "refuse a task that is not addressed to this `agent`")
	flags.Var((*age)(&r.MaxAge), "max-age", "require a signature no older than this, such as 30m, 12h or 7d")
	flags.StringArrayVar(&r.Identities, "identity", nil, "decrypt with the age or SSH private key in this `file` (repeatable)")
	cli.BindEnv(flags, "allowed-signers", "PADLOCK_ALLOWED_SIGNERS")
	cli.BindEnv(flags, "as", "PADLOCK_AS")
	cli.BindEnv(flags, "max-age", "PADLOCK_MAX_AGE")
	cli.BindEnv(flags, "identity", IdentityVariable)
}

// Policy reads the files. A server calls it for each pad, so that a key taken
// out of the allowed signers stops counting at once. prompt may be nil.
func (r Reader) Policy(prompt keys.Prompt) (handoff.Policy, error) {
	policy := handoff.Policy{As: r.As, MaxAge: r.MaxAge}
	var signersErr, identitiesErr error
	if r.AllowedSigners != "" {
		policy.AllowedSigners, signersErr = keys.LoadAllowedSigners(r.AllowedSigners)
	}
	policy.Identities, identitiesErr = keys.LoadIdentities(r.Identities, prompt)
	return policy, errors.Join(signersErr, identitiesErr)
}
