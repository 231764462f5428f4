package keys

import (
	"crypto"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Prompt asks the user for the passphrase of the key in a file. Where it is
// nil, keys with a passphrase work only through ssh-agent.
type Prompt func(path string) ([]byte, error)

// LoadSigner returns the signer that key names:
//
//   - a private key file, which ssh-agent or prompt unlocks if it has a passphrase;
//   - a public key or certificate file, whose private half is in ssh-agent or beside it;
//   - "SHA256:…", the fingerprint of a key in ssh-agent;
//   - "agent", the only key in ssh-agent.
func LoadSigner(key string, prompt Prompt) (ssh.Signer, error) {
	signer, err := loadSigner(key, prompt)
	if err != nil {
		return nil, fmt.Errorf("signing key: %w", err)
	}
	return signer, nil
}

func loadSigner(key string, prompt Prompt) (ssh.Signer, error) {
	if key == "agent" {
		return findInAgent("")
	}
	if strings.HasPrefix(key, "SHA256:") {
		return findInAgent(key)
	}
	text, err := readText(key)
	if err != nil {
		return nil, err
	}
	if public, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text)); err == nil {
		return signerOfPublicKey(key, public, prompt)
	}
	return signerOfPrivateKey(key, text, prompt)
}

func signerOfPrivateKey(path, text string, prompt Prompt) (ssh.Signer, error) {
	_, err := ssh.ParseRawPrivateKey([]byte(text))
	if locked := new(ssh.PassphraseMissingError); errors.As(err, &locked) && locked.PublicKey != nil {
		if signer, err := findInAgent(Fingerprint(locked.PublicKey)); err == nil {
			return signer, nil
		}
	}
	private, err := parsePrivateKey(path, text, prompt)
	if err != nil {
		return nil, err
	}
	return ssh.NewSignerFromKey(private)
}

func signerOfPublicKey(path string, public ssh.PublicKey, prompt Prompt) (ssh.Signer, error) {
	signer, agentErr := findInAgent(Fingerprint(public))
	if agentErr != nil {
		privatePath := PrivateFile(path)
		text, err := readText(privatePath)
		if err != nil || privatePath == path {
			return nil, fmt.Errorf("%s is a public key, with no private key beside it, and %w", path, agentErr)
		}
		if signer, err = signerOfPrivateKey(privatePath, text, prompt); err != nil {
			return nil, err
		}
		if !sameKey(signer.PublicKey(), bareKey(public)) {
			return nil, fmt.Errorf("%s and %s are not a pair; name the private key", path, privatePath)
		}
	}
	if certificate, ok := public.(*ssh.Certificate); ok {
		return ssh.NewCertSigner(certificate, signer)
	}
	return signer, nil
}

// PrivateFile returns where ssh-keygen puts the private half of a key or certificate.
func PrivateFile(path string) string {
	return strings.TrimSuffix(strings.TrimSuffix(path, "-cert.pub"), ".pub")
}

func parsePrivateKey(path, text string, prompt Prompt) (crypto.PrivateKey, error) {
	private, err := ssh.ParseRawPrivateKey([]byte(text))
	if !errors.As(err, new(*ssh.PassphraseMissingError)) {
		if err != nil {
			return nil, fmt.Errorf("%s is not a usable SSH private key (%w); make one with ssh-keygen -t ed25519",
				path, err)
		}
		return private, nil
	}
	if prompt == nil {
		return nil, fmt.Errorf("%s has a passphrase and there is no terminal to ask at; to sign, "+
			"load it with ssh-add; to decrypt, use a key without one", path)
	}
	passphrase, err := prompt(path)
	if err != nil {
		return nil, err
	}
	if private, err = ssh.ParseRawPrivateKeyWithPassphrase([]byte(text), passphrase); err != nil {
		return nil, fmt.Errorf("unlock %s: %w", path, err)
	}
	return private, nil
}
