package member

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/internal/keys"
	"github.com/padlock-kit/padlock/internal/shell"
)

// Signer loads the member's signing key. prompt may be nil.
func (m *Member) Signer(prompt keys.Prompt) (ssh.Signer, error) {
	if m.SignKeyFile == "" {
		return ssh.ParsePrivateKey([]byte(m.SignKey))
	}
	signer, err := keys.LoadSigner(m.SignKeyFile, prompt)
	if errors.Is(err, fs.ErrNotExist) && m.Card.SignKey != "" {
		err = fmt.Errorf("%w; if it has moved, run 'padlock join %s --key FILE'", err, m.Name())
	}
	return signer, err
}

// Identity returns the key that opens pads which are encrypted to the member.
func (m *Member) Identity() (*age.X25519Identity, error) {
	return age.ParseX25519Identity(m.AgeIdentity)
}

func (m *Member) checkSigner(signer ssh.Signer) error {
	joined, err := Check(m.Card)
	if now := keys.Fingerprint(signer.PublicKey()); err == nil && now != joined.Fingerprint() {
		return fmt.Errorf("that signing key is %s, and %s joined with %s; use that one, or join under another name",
			now, m.Name(), joined.Fingerprint())
	}
	return err
}

// CheckKeys compares the private keys with the card, and looks at who can read them. signer is from [Member.Signer].
func (m *Member) CheckKeys(signer ssh.Signer) error {
	if err := m.checkSigner(signer); err != nil {
		return err
	}
	if identity, err := m.Identity(); err != nil || identity.Recipient().String() != m.Card.AgeKey {
		return fmt.Errorf("the encryption key in %s is damaged; restore that file", m.Path(memberFile))
	}
	// Windows keeps rights elsewhere, and an imported member has no file.
	if info, err := os.Stat(m.Path(memberFile)); err == nil && runtime.GOOS != "windows" && info.Mode()&0o077 != 0 {
		return fmt.Errorf("other users may be able to read the keys; run: %s",
			shell.Quote("chmod", "-R", "go-rwx", m.store.Dir()))
	}
	return nil
}

// MoveKey records where the member's signing key now is. It refuses any other key.
func (m *Member) MoveKey(keyFile string, prompt keys.Prompt) error {
	signer, err := keys.LoadSigner(keyFile, prompt)
	if err == nil {
		err = m.checkSigner(signer)
	}
	if err != nil {
		return err
	}
	m.SignKeyFile = keyFile
	return m.save(memberFile)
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
