// Package member keeps what a user has as a member of a daemon: the token, the private
// keys, and the public keys of others that were pinned on first contact.
//
// Each membership has a folder of its own in the state folder, which many processes may use at once.
package member

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/internal/keys"
	"github.com/padlock-kit/padlock/internal/state"
	"github.com/padlock-kit/padlock/pad"
)

const (
	version       = 1
	membersFolder = "members"
	memberFile    = "member.json"
	// joiningFile holds the secrets of a join that has not been answered yet.
	joiningFile    = "joining.json"
	replacedPrefix = "replaced-"
	exportPrefix   = "padlock-member."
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
	return m, m.save(joiningFile)
}

func (m *Member) save(name string) error {
	if err := m.MakeFolder(); err != nil {
		return err
	}
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return durable.WriteFile(m.Path(name), text)
}

// Confirm makes a prepared member the one in force. The keys of a membership that it
// replaces are kept under another name, since pads may still be encrypted to them.
func (m *Member) Confirm() error {
	if old, err := read(m.store, m.Path(memberFile)); err == nil {
		kept := fmt.Sprintf(replacedPrefix+"%.4x.json", pad.DigestOf(old.Token))
		if err := os.Rename(m.Path(memberFile), m.Path(kept)); err != nil {
			return err
		}
	}
	members := filepath.Dir(m.Path())
	err := durable.Publish(m.Path(joiningFile), m.Path(memberFile))
	return errors.Join(err, durable.SyncFolder(members), durable.SyncFolder(filepath.Dir(members)))
}

// Replaced returns the earlier memberships of this name and daemon that can still be read.
func (m *Member) Replaced() (earlier []*Member) {
	entries, _ := os.ReadDir(m.Path()) // With no folder there are none.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), replacedPrefix) {
			if old, err := read(m.store, m.Path(entry.Name())); err == nil {
				earlier = append(earlier, old)
			}
		}
	}
	return earlier
}

// Restore puts a membership from [Member.Replaced] in force again.
func (m *Member) Restore() error {
	if err := m.save(joiningFile); err != nil {
		return err
	}
	return m.Confirm()
}

// Abandon forgets a prepared member that the daemon has refused.
func (m *Member) Abandon() {
	_ = os.Remove(m.Path(joiningFile)) // A leftover is used again by the next join.
	_ = os.Remove(m.Path())            // This fails, rightly, if the folder holds anything else.
}

// All returns the memberships in a state folder, by name. If some cannot be read, it returns the others with the error.
func All(store *state.Store) ([]*Member, error) {
	if store.Dir() == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(filepath.Join(store.Dir(), membersFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, err
	}
	var members []*Member
	var unreadable error
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		m, err := read(store, filepath.Join(store.Dir(), membersFolder, entry.Name(), memberFile))
		if err == nil {
			members = append(members, m)
		} else if !errors.Is(err, fs.ErrNotExist) {
			unreadable = errors.Join(unreadable, err)
		}
	}
	return members, unreadable
}

func read(store *state.Store, path string) (*Member, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m, sound := decode(store, text)
	if !sound {
		return nil, fmt.Errorf("%s is damaged or from a later Padlock; restore it or upgrade, or else delete its "+
			"folder, have the daemon's operator remove that name, and join again", path)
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
