// Package keys reads the SSH and age keys and the allowed-signers files that
// users already have, and makes and checks SSH signatures as OpenSSH does.
package keys

import (
	"bytes"
	"crypto/rsa"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// Namespace keeps a handoff's signature from serving any other purpose.
const Namespace = "padlock-handoff"

const (
	armourBegin = "-----BEGIN SSH SIGNATURE-----\n"
	armourEnd   = "-----END SSH SIGNATURE-----"
	minRSABits  = 1024 // OpenSSH's floor
)

// Sign returns an armoured SSH signature of message.
func Sign(signer ssh.Signer, message []byte) ([]byte, error) {
	if chooser, ok := signer.(ssh.AlgorithmSigner); ok && bareKey(signer.PublicKey()).Type() == ssh.KeyAlgoRSA {
		signer = rsaSHA512Signer{chooser}
	}
	signature, err := sshsig.Sign(bytes.NewReader(message), signer, sshsig.HashSHA512, Namespace)
	if err == nil {
		err = checkStrength(signature)
	}
	if err != nil {
		return nil, fmt.Errorf("sign with %s: %w", Fingerprint(signer.PublicKey()), err)
	}
	return sshsig.Armor(signature), nil
}

// rsaSHA512Signer keeps an RSA certificate from signing with SHA-1, its default.
type rsaSHA512Signer struct{ ssh.AlgorithmSigner }

func (s rsaSHA512Signer) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return s.SignWithAlgorithm(random, data, ssh.KeyAlgoRSASHA512)
}

// Verify checks an armoured signature of message, and returns the key that
// made it. That says nothing of whose key it is: see [AllowedSigners].
func Verify(message, armoured []byte) (ssh.PublicKey, error) {
	body, begun := strings.CutPrefix(string(armoured), armourBegin)
	body, ended := strings.CutSuffix(strings.TrimSuffix(body, "\n"), armourEnd)
	if !begun || !ended || strings.ContainsAny(body, "-:") {
		return nil, errors.New("it is not one armoured SSH signature")
	}
	signature, err := sshsig.Unarmor(armoured)
	if err != nil {
		return nil, errors.New("it is malformed") // the library's message quotes the pad
	}
	if signature.Namespace != Namespace {
		return nil, errors.New("it was not made in the namespace " + Namespace)
	}
	if err := checkStrength(signature); err != nil {
		return nil, err
	}
	key := signature.PublicKey
	if isSecurityKey(key) {
		key = securityKey{key}
	}
	if sshsig.Verify(bytes.NewReader(message), signature, key, signature.HashAlgorithm, Namespace) != nil {
		return nil, errors.New("it does not match the content")
	}
	return signature.PublicKey, nil
}

// checkStrength refuses what OpenSSH refuses and the library lets through.
func checkStrength(signature *sshsig.Signature) error {
	key := bareKey(signature.PublicKey)
	if format := signature.Signature.Format; format == ssh.KeyAlgoRSA || key.Type() == "ssh-dss" {
		return errors.New("DSA and SHA-1 are too weak; use an Ed25519 key")
	}
	if public, ok := key.(ssh.CryptoPublicKey); ok {
		if rsaKey, ok := public.CryptoPublicKey().(*rsa.PublicKey); ok && rsaKey.N.BitLen() < minRSABits {
			return errors.New("the RSA key is too short; use an Ed25519 key")
		}
	}
	if len(signature.Signature.Rest) > 0 && !isSecurityKey(key) {
		return errors.New("bytes follow the signature")
	}
	return nil
}

// Fingerprint is the key's SHA-256 fingerprint, as ssh-keygen -l prints it.
func Fingerprint(key ssh.PublicKey) string { return ssh.FingerprintSHA256(bareKey(key)) }

// bareKey unwraps a certificate.
func bareKey(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
