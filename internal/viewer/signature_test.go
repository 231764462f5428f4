package viewer_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/pad"
)

var note = handoff.Item{Path: "note.txt", Data: []byte("private words")}

func TestSignaturesAreChecked(t *testing.T) {
	b, h := useTab(t), newHost(t)
	var signed []pad.Block
	for _, key := range []crypto.Signer{
		must(rsa.GenerateKey(rand.Reader, 2048))(t),
		must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t),
		must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))(t),
		must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader))(t),
		ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)),
	} {
		signer := must(ssh.NewSignerFromSigner(key))(t)
		signed = pack(t, handoff.Protection{Signer: signer}, note)
		b.open(h.linkTo(signed).String(), "verified", "")
		if facts := b.text("#verdict"); !strings.Contains(facts, ssh.FingerprintSHA256(signer.PublicKey())) ||
			!strings.Contains(facts, "not vouched for") {
			t.Errorf("%s: the page says %q", signer.PublicKey().Type(), facts)
		}
	}
	last := len(signed) - 1
	redated := slices.Clone(signed)
	redated[last].Payload = bytes.Replace(signed[last].Payload, []byte("time 2"), []byte("time 3"), 1)
	for cause, blocks := range map[string][]pad.Block{
		"signature is wrong":   redated,
		"made for another pad": append(blocksOf(plainEnvelope, "other words"), signed[last]),
		"after it was signed":  append(slices.Clone(signed), pad.Block{Payload: []byte("and one more thing")}),
	} {
		b.open(h.linkTo(blocks).String(), "refused", cause)
		b.expectNoContent()
	}
}

func TestASignatureThatThePageCannotCheckIsNotPresentedAsOne(t *testing.T) {
	b, h := useTab(t), newHost(t)
	key := must(ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))(t)
	certificate := &ssh.Certificate{Key: key.PublicKey(), CertType: ssh.UserCert, ValidBefore: ssh.CertTimeInfinity}
	check(t, certificate.SignCert(rand.Reader, key))
	b.open(h.linkTo(pack(t, handoff.Protection{Signer: must(ssh.NewCertSigner(certificate, key))(t)}, note)).String(),
		"verified", "")
	if facts := b.text("#verdict"); !strings.Contains(facts, "Treat the pad as unsigned") ||
		strings.Contains(facts, "SHA256:") {
		t.Errorf("the page says %q", facts)
	}
}

func TestAnEncryptedPadIsNamedAsSuch(t *testing.T) {
	b, h := useTab(t), newHost(t)
	link := h.linkTo(pack(t, handoff.Protection{Encrypt: true}, note)).String()
	b.open(link, "verified", "")
	if title := b.text("h1"); title != "Encrypted handoff" || b.count(".items") > 0 {
		t.Errorf("the page shows %q and %d lists of items", title, b.count(".items"))
	}
	if command := b.text("#content pre"); command != "padlock open '"+link+"'" {
		t.Errorf("the page offers the command %q", command)
	}
	b.checkLayouts("encrypted")
}
