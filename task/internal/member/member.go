// Package member keeps what a user has as a member of a daemon: the token, the private
// keys, and the public keys of others that were pinned on first contact.
//
// Each membership has a folder of its own in the state folder, which many processes may use at once.
package member

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/internal/keys"
	"github.com/padlock-kit/padlock/internal/shell"
	"github.com/padlock-kit/padlock/internal/state"
	"github.com/padlock-kit/padlock/pad"
)

const (
	version       = 1
	membersFolder = "members"
	memberFile    = "member.json"
	// joiningFile holds the secrets of a join that has not been answered yet.
	joiningFile  = "joining.json"
	exportPrefix = "padlock-member."
)

// Member is one name on one daemon, with its secrets.
type Member struct {
	Version int    `json:"v"`
	Daemon  string `json:"daemon"`
	// PublicURL is the daemon's address in links.
	PublicURL string   `json:"public_url"`
	Card      pad.Card `json:"card"`
	Token     string   `json:"token"`
	// Either SignKey is a private key in PEM, or SignKeyFile names a key of the user's own.
	SignKey     string `json:"sign_key,omitempty"`
	SignKeyFile string `json:"sign_key_file,omitempty"`
	AgeIdentity string `json:"age_identity"`
	// Pinned holds the pins that came with an export.
	Pinned []pad.Card `json:"pinned,omitempty"`

	store *state.Store
}

// Name returns the member's name.
func (m *Member) Name() string { return m.Card.Name }

// Path returns the place of a file in the member's folder, which may not exist yet.
func (m *Member) Path(parts ...string) string {
	return filepath.Join(m.store.Dir(), membersFolder, m.folderName(), filepath.Join(parts...))
}

// MakeFolder makes a folder inside the member's or, with no parts, that folder itself.
func (m *Member) MakeFolder(parts ...string) error {
	_, err := m.store.Folder(append([]string{membersFolder, m.folderName()}, parts...)...)
	return err
}

func (m *Member) folderName() string {
	return fmt.Sprintf("%s@%.4x", m.Name(), pad.DigestOf(m.Daemon))
}

// Prepare returns a new member whose secrets are already on disk, so that nothing is lost if
// the daemon's reply is. If an earlier join is unanswered, it returns that one instead.
// keyFile names an SSH key to sign with, or is empty to have one made.
func Prepare(store *state.Store, daemon, publicURL, name, keyFile string, prompt keys.Prompt) (*Member, error) {
	m := &Member{
		Version: version, Daemon: daemon, PublicURL: publicURL, Card: pad.Card{Name: name},
		Token: pad.NewMemberToken(), SignKeyFile: keyFile, store: store,
	}
	if earlier, err := read(store, m.Path(joiningFile)); err == nil && earlier.SignKeyFile == keyFile {
		return earlier, nil
	}
	if err := m.makeKeys(prompt); err != nil {
		return nil, err
	}
	if err := m.MakeFolder(); err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return nil, err
	}
	return m, durable.WriteFile(m.Path(joiningFile), text)
}

func (m *Member) makeKeys(prompt keys.Prompt) error {
	if m.SignKeyFile == "" {
		_, private, err := ed25519.GenerateKey(nil)
		if err != nil {
			return err
		}
		block, err := ssh.MarshalPrivateKey(private, m.Name())
		if err != nil {
			return err
		}
		m.SignKey = string(pem.EncodeToMemory(block))
	}
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	signer, err := m.Signer(prompt)
	if err != nil {
		return err
	}
	m.AgeIdentity, m.Card.AgeKey = identity.String(), identity.Recipient().String()
	m.Card.SignKey = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	signature, err := keys.Sign(signer, m.Card.Statement())
	m.Card.Signature = string(signature)
	return err
}

// Confirm makes a prepared member the one in force. The keys of a membership that it
// replaces are kept under another name, since pads may still be encrypted to them.
func (m *Member) Confirm() error {
	if old, err := read(m.store, m.Path(memberFile)); err == nil {
		kept := fmt.Sprintf("replaced-%.4x.json", pad.DigestOf(old.Token))
		if err := os.Rename(m.Path(memberFile), m.Path(kept)); err != nil {
			return err
		}
	}
	members := filepath.Dir(m.Path())
	err := durable.Publish(m.Path(joiningFile), m.Path(memberFile))
	return errors.Join(err, durable.SyncFolder(members), durable.SyncFolder(filepath.Dir(members)))
}

// Abandon forgets a prepared member that the daemon has refused.
func (m *Member) Abandon() {
	_ = os.Remove(m.Path(joiningFile)) // A leftover is used again by the next join.
	_ = os.Remove(m.Path())            // This fails, rightly, if the folder holds anything else.
}

// All returns the memberships in a state folder, by name.
func All(store *state.Store) ([]*Member, error) {
	if store.Dir() == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(filepath.Join(store.Dir(), membersFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, err
	}
	var members []*Member
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		m, err := read(store, filepath.Join(store.Dir(), membersFolder, entry.Name(), memberFile))
		if err == nil {
			members = append(members, m)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return members, nil
}

func read(store *state.Store, path string) (*Member, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m, sound := decode(store, text)
	if !sound {
		return nil, fmt.Errorf("%s is damaged or from a later Padlock; restore it, or upgrade", path)
	}
	return m, nil
}

func decode(store *state.Store, text []byte) (m *Member, sound bool) {
	m = &Member{store: store}
	if json.Unmarshal(text, m) != nil {
		return nil, false
	}
	name, err := pad.ParseName(m.Name())
	return m, m.Version == version && err == nil && name == m.Name()
}

// Export returns the membership and its pins as one secret word.
func (m *Member) Export() (string, error) {
	pins, err := m.Pins()
	if err != nil {
		return "", err
	}
	exported := *m
	exported.Pinned = pins
	text, err := json.Marshal(exported)
	return exportPrefix + base64.RawURLEncoding.EncodeToString(text), err
}

// Import reads what [Member.Export] returned. The state folder takes only later pins and records.
func Import(store *state.Store, secret string) (*Member, error) {
	word := strings.Trim(strings.Join(strings.Fields(secret), ""), `"'`)
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(word, exportPrefix))
	if m, sound := decode(store, text); err == nil && sound {
		return m, nil
	}
	return nil, errors.New("the exported membership is cut short or damaged; export it again")
}

// Signer loads the member's signing key. prompt may be nil.
func (m *Member) Signer(prompt keys.Prompt) (ssh.Signer, error) {
	if m.SignKeyFile != "" {
		return keys.LoadSigner(m.SignKeyFile, prompt)
	}
	return ssh.ParsePrivateKey([]byte(m.SignKey))
}

// Identity returns the key that opens pads which are encrypted to the member.
func (m *Member) Identity() (age.Identity, error) { return age.ParseX25519Identity(m.AgeIdentity) }

// CheckKeys compares the private keys with the card, and looks at who can read them. signer is from [Member.Signer].
func (m *Member) CheckKeys(signer ssh.Signer) error {
	joined, err := Check(m.Card)
	if err != nil {
		return err
	}
	if now := keys.Fingerprint(signer.PublicKey()); now != joined.Fingerprint() {
		return fmt.Errorf("the signing key is now %s, and %s joined with %s; put that key back, or join under "+
			"another name", now, m.Name(), joined.Fingerprint())
	}
	if identity, err := age.ParseX25519Identity(m.AgeIdentity); err != nil ||
		identity.Recipient().String() != m.Card.AgeKey {
		return fmt.Errorf("the encryption key in %s is damaged; restore that file", m.Path(memberFile))
	}
	// Windows keeps rights elsewhere, and an imported member has no file.
	if info, err := os.Stat(m.Path(memberFile)); err == nil && runtime.GOOS != "windows" && info.Mode()&0o077 != 0 {
		return fmt.Errorf("other users may be able to read the keys; run: %s",
			shell.Quote("chmod", "-R", "go-rwx", m.store.Dir()))
	}
	return nil
}
