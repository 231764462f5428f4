package keys

import (
	"crypto/ed25519"
	"crypto/rsa"
	"errors"
	"fmt"
	"os"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/plugin"
	"golang.org/x/crypto/ssh"
)

// ParseRecipients reads age or SSH public keys. Each value is a key, or a file
// with one on each line.
func ParseRecipients(values []string) ([]age.Recipient, error) {
	var recipients []age.Recipient
	for _, value := range values {
		parsed, err := recipientsOf(strings.TrimSpace(value))
		if err != nil {
			return nil, fmt.Errorf("recipient: %w", err)
		}
		recipients = append(recipients, parsed...)
	}
	return recipients, nil
}

// isWrittenOut reports whether a setting holds a key itself, and no file has that name.
func isWrittenOut(value string) bool {
	_, err := os.Stat(value)
	return err != nil && (strings.HasPrefix(value, "age1") || strings.Contains(value, " AAAA") || looksSecret(value))
}

// recipientsOf passes over a file's SSH keys that cannot decrypt, as age does, since
// a person's published keys often include one.
func recipientsOf(value string) (recipients []age.Recipient, err error) {
	if isWrittenOut(value) {
		recipient, err := ParseRecipient(value)
		return []age.Recipient{recipient}, err
	}
	text, err := readText(value)
	if err != nil {
		return nil, err
	}
	for number, line := range entries(text) {
		recipient, err := ParseRecipient(line)
		if errors.Is(err, errSignsOnly) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", value, number, err)
		}
		recipients = append(recipients, recipient)
	}
	if len(recipients) == 0 {
		return nil, fmt.Errorf("%s holds no public key of age, ssh-ed25519 or ssh-rsa", value)
	}
	return recipients, nil
}

var errSignsOnly = errors.New("this SSH key cannot decrypt; give an age1…, ssh-ed25519 or ssh-rsa public key")

// ParseRecipient reads one public key, and never a file. It drops the libraries' errors, which
// quote what may be a secret.
func ParseRecipient(line string) (age.Recipient, error) {
	if looksSecret(line) {
		return nil, errors.New("this is a private key; give the reader's public key")
	}
	if parsed, err := age.ParseRecipients(strings.NewReader(line)); err == nil {
		return parsed[0], nil
	}
	if name, _, err := plugin.ParseRecipient(line); err == nil {
		return nil, fmt.Errorf("this recipient needs the program age-plugin-%.32s, and Padlock runs no age plugin; "+
			"ask the reader for a key from age-keygen, or an SSH key", name)
	}
	if recipient, err := agessh.ParseRecipient(line); err == nil {
		return sshRecipient{recipient, line}, nil
	}
	if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil &&
		key.Type() != ssh.KeyAlgoED25519 && key.Type() != ssh.KeyAlgoRSA {
		return nil, errSignsOnly
	}
	return nil, errors.New("not a whole age1…, ssh-ed25519 or ssh-rsa (2048 bits or more) public key")
}

// sshRecipient has a String method, as age's own recipients do.
type sshRecipient struct {
	age.Recipient
	line string
}

func (r sshRecipient) String() string { return r.line }

// LoadIdentities reads private keys to decrypt with: files of age-keygen's, or
// SSH keys of type Ed25519 or RSA.
func LoadIdentities(paths []string, prompt Prompt) ([]age.Identity, error) {
	var identities []age.Identity
	for _, path := range paths {
		loaded, err := identitiesIn(path, prompt)
		if err != nil {
			return nil, fmt.Errorf("identity: %w", err)
		}
		identities = append(identities, loaded...)
	}
	return identities, nil
}

func identitiesIn(path string, prompt Prompt) ([]age.Identity, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	if strings.Contains(text, "PRIVATE KEY-----") {
		identity, err := sshIdentity(path, text, prompt)
		return []age.Identity{identity}, err
	}
	if strings.Contains(text, "AGE-PLUGIN-") {
		return nil, fmt.Errorf("%s needs an age plugin, and Padlock runs none; use a key from age-keygen", path)
	}
	identities, err := age.ParseIdentities(strings.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s is not an age or SSH private key file (%w); name the private key, "+
			"not the public one", path, err)
	}
	return identities, nil
}

func sshIdentity(path, text string, prompt Prompt) (age.Identity, error) {
	private, err := parsePrivateKey(path, text, prompt)
	if err != nil {
		return nil, err
	}
	switch private := private.(type) {
	case *ed25519.PrivateKey:
		return agessh.NewEd25519Identity(*private)
	case ed25519.PrivateKey:
		return agessh.NewEd25519Identity(private)
	case *rsa.PrivateKey:
		return agessh.NewRSAIdentity(private)
	}
	return nil, fmt.Errorf("%s cannot decrypt: age works with Ed25519 and RSA keys only", path)
}
