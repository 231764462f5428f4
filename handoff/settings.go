package handoff

import (
	"errors"
	"slices"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/keys"
	"github.com/padlock-kit/padlock/internal/state"
)

// State is a private folder in which a writer keeps the write key of each pad, and each
// paid request until it has been answered. Many processes may use one at once.
type State = state.Store

// OpenState returns the state folder at dir or, if dir is empty, the user's default one.
func OpenState(dir string) *State { return state.Open(dir) }

// Prompt asks for the passphrase of the key in a file. Where it is nil, a key with a
// passphrase works only through ssh-agent.
type Prompt = keys.Prompt

// WriterSettings name the keys and the state folder of one who sends.
type WriterSettings struct {
	// SignKey is an SSH key's file or, for a key in ssh-agent, its .pub file, its fingerprint or "agent".
	SignKey string
	// Encrypt, with no Recipients, makes a key that travels in the link.
	Encrypt bool
	// Recipients are age or SSH public keys, or files of them.
	Recipients []string
	StateDir   string
}

// Sender loads the keys, and returns a sender that writes through c. prompt may be nil.
func (w WriterSettings) Sender(c *client.Client, prompt Prompt) (Sender, error) {
	recipients, err := keys.ParseRecipients(w.Recipients)
	if err != nil {
		return Sender{}, err
	}
	protection := Protection{Encrypt: w.Encrypt, Recipients: recipients}
	if w.SignKey != "" {
		if protection.Signer, err = keys.LoadSigner(w.SignKey, prompt); err != nil {
			return Sender{}, err
		}
	}
	return Sender{Client: c, State: OpenState(w.StateDir), Protection: protection}, nil
}

// ReaderSettings name what one who receives demands of a pad, and their keys.
type ReaderSettings struct {
	// AllowedSigners is a file in the format of ssh-keygen(1).
	AllowedSigners string
	As             string
	MaxAge         time.Duration
	// Identities are files of age or SSH private keys.
	Identities []string
}

// Policy reads the files. A server calls it for each pad, so that a key which is taken
// out of the allowed signers stops counting at once. prompt may be nil.
func (r ReaderSettings) Policy(prompt Prompt) (Policy, error) {
	policy := Policy{As: r.As, MaxAge: r.MaxAge}
	var signersErr, identitiesErr error
	if r.AllowedSigners != "" {
		policy.AllowedSigners, signersErr = keys.LoadAllowedSigners(r.AllowedSigners)
	}
	policy.Identities, identitiesErr = keys.LoadIdentities(r.Identities, prompt)
	return policy, errors.Join(signersErr, identitiesErr)
}

// PrivateFiles lists the secrets that these settings name, for [Collector.Private].
func PrivateFiles(w WriterSettings, r ReaderSettings) []string {
	return append(slices.Clone(r.Identities), OpenState(w.StateDir).Dir(), OpenState("").Dir(),
		keys.PrivateFile(w.SignKey))
}

// TrustedFiles lists every file that these settings rely on. No received file may replace one.
func TrustedFiles(w WriterSettings, r ReaderSettings) []string {
	named := slices.DeleteFunc(append(slices.Clone(w.Recipients), w.SignKey), func(key string) bool {
		return !keys.NamesFile(key)
	})
	return slices.Concat(PrivateFiles(w, r), named, []string{r.AllowedSigners})
}
