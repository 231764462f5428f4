package keys

import (
	"crypto/sha256"
	"errors"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// securityKey verifies a FIDO key's signature whether or not the key was touched, as ssh-keygen -Y does.
// The library insists on a touch, which is the rule for logins.
type securityKey struct{ ssh.PublicKey }

func isSecurityKey(key ssh.PublicKey) bool { return strings.HasPrefix(key.Type(), "sk-") }

// Verify follows OpenSSH's PROTOCOL.u2f: an ordinary key has signed the digest of the
// application, the flags, the counter and the digest of the data.
func (k securityKey) Verify(data []byte, signature *ssh.Signature) error {
	const flagsAndCounter = 5
	key := bareKey(k.PublicKey)
	inner, ok := key.(ssh.CryptoPublicKey)
	if !ok || signature.Format != key.Type() || len(signature.Rest) != flagsAndCounter {
		return errors.New("it is not a security key's signature")
	}
	ordinary, err := ssh.NewPublicKey(inner.CryptoPublicKey())
	if err != nil {
		return err
	}
	// Both encodings start with the type's name and go on alike. The security key's then adds its application.
	shared := len(ordinary.Marshal()) - len(ordinary.Type()) + len(key.Type())
	var tail struct{ Application []byte }
	if err := ssh.Unmarshal(key.Marshal()[shared:], &tail); err != nil {
		return err
	}
	application, digest := sha256.Sum256(tail.Application), sha256.Sum256(data)
	return ordinary.Verify(slices.Concat(application[:], signature.Rest, digest[:]),
		&ssh.Signature{Format: ordinary.Type(), Blob: signature.Blob})
}
