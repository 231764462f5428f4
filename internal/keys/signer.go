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
	if err != nil {
		if public := publicHalf(path, err); public != nil {
			if signer, err := findInAgent(Fingerprint(public)); err == nil {
				return signer, nil
			}
		}
	}
	private, err := parsePrivateKey(path, text, prompt)
	if err != nil {
		return nil, err
	}
	return ssh.NewSignerFromKey(private)
}

// publicHalf returns the public key of a private key file that failed to parse, or nil. A locked file in
// OpenSSH's format shows that key. For a PEM file or a security key, the .pub file beside it does.
func publicHalf(path string, failure error) ssh.PublicKey {
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](failure); ok && locked.PublicKey != nil {
		return locked.PublicKey
	}
	text, _ := readText(path + ".pub") // A file that is missing holds no key.
	public, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(text))
	return public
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

// NamesFile reports whether a setting names a file, rather than a key in ssh-agent or a public key itself.
func NamesFile(value string) bool {
	return value != "agent" && !strings.HasPrefix(value, "SHA256:") && !isWrittenOut(value)
}

// PrivateFile returns where ssh-keygen puts the private half of a key or certificate.
// It returns "" for a key that is named by no file.
func PrivateFile(path string) string {
	if !NamesFile(path) {
		return ""
	}
	return strings.TrimSuffix(strings.TrimSuffix(path, "-cert.pub"), ".pub")
}

func parsePrivateKey(path, text string, prompt Prompt) (crypto.PrivateKey, error) {
	private, err := ssh.ParseRawPrivateKey([]byte(text))
	if !errors.As(err, new(*ssh.PassphraseMissingError)) {
		if err != nil {
			return nil, fmt.Errorf("%s is not a usable SSH private key (%w); to sign with it, load it with ssh-add "+
				"and keep its .pub file beside it, or make one with ssh-keygen -t ed25519", path, err)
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
