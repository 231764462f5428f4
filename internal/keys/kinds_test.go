package keys

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"filippo.io/age/plugin"
	"golang.org/x/crypto/ssh"
)

// untouchedKey is a security key in software, which reports that nobody touched it.
type untouchedKey struct {
	public   ssh.PublicKey
	ordinary ssh.Signer
}

func (k untouchedKey) PublicKey() ssh.PublicKey { return k.public }

func (k untouchedKey) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	application, digest, flagsAndCounter := sha256.Sum256([]byte("ssh:")), sha256.Sum256(data), []byte{0, 0, 0, 0, 7}
	signature, err := k.ordinary.Sign(random, slices.Concat(application[:], flagsAndCounter, digest[:]))
	return &ssh.Signature{Format: k.public.Type(), Blob: signature.Blob, Rest: flagsAndCounter}, err
}

func TestASecurityKeyNeedsNoTouch(t *testing.T) {
	useOpenSSH(t)
	_, edwards, _ := ed25519.GenerateKey(rand.Reader)
	nist, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	for kind, private := range map[string]any{ssh.KeyAlgoSKED25519: edwards, ssh.KeyAlgoSKECDSA256: nist} {
		ordinary, _ := ssh.NewSignerFromKey(private)
		field := func(text string) []byte { return ssh.Marshal(struct{ Text string }{text}) }
		numbers := bytes.TrimPrefix(ordinary.PublicKey().Marshal(), field(ordinary.PublicKey().Type()))
		public, err := ssh.ParsePublicKey(slices.Concat(field(kind), numbers, field("ssh:")))
		if err != nil {
			t.Fatal(err)
		}
		signature, err := Sign(untouchedKey{public, ordinary}, []byte(message))
		if err != nil {
			t.Fatal(err)
		}
		expectBoth(t, true, "planner "+string(ssh.MarshalAuthorizedKey(public)), "planner", signature)
		if _, err := Verify([]byte("another message"), signature); err == nil {
			t.Errorf("%s: the signature fits any message", kind)
		}
	}
}

func TestALockedPEMKeySignsThroughTheAgent(t *testing.T) {
	useOpenSSH(t)
	startAgent(t)
	line := "planner " + newKey(t, "key", "-t", "ecdsa")
	run(t, "ssh-add", "key")
	old := ""
	for _, format := range []string{"PEM", "PKCS8"} {
		run(t, "ssh-keygen", "-p", "-m", format, "-P", old, "-N", "passphrase", "-f", "key")
		old = "passphrase"
		expectBoth(t, true, line, "planner", signWith(t, "key", nil))
	}
}

func TestKeysThatCannotDecryptHereAreNamed(t *testing.T) {
	useOpenSSH(t)
	signsOnly := newKey(t, "ecdsa", "-t", "ecdsa")
	for value, want := range map[string]string{
		plugin.EncodeRecipient("yubikey", make([]byte, 33)): "age-plugin-yubikey",
		signsOnly: "cannot decrypt", "ecdsa.pub": "holds no public key",
	} {
		if _, err := ParseRecipients([]string{value}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	published := write(t, "published", signsOnly+"\n"+newKey(t, "ed25519"))
	if recipients, err := ParseRecipients([]string{published}); len(recipients) != 1 {
		t.Errorf("got %v, %v", recipients, err)
	}
	for content, want := range map[string]string{
		plugin.EncodeIdentity("yubikey", []byte{1}): "needs an age plugin",
		"age-encryption.org/v1\n\x00":               "itself encrypted",
	} {
		if _, err := LoadIdentities([]string{write(t, "id", content)}, nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAKeyInTheAgentNamesNoFile(t *testing.T) {
	for key, want := range map[string]string{"agent": "", "SHA256:abc": "", "./agent": "./agent", "id.pub": "id"} {
		if got := PrivateFile(key); got != want {
			t.Errorf("%s gave %q", key, got)
		}
	}
}
