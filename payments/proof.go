package payments

import (
	"bytes"
	"crypto/ecdsa"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"
)

// Proof names a transaction, and may show that its payer is the one asking.
type Proof struct {
	TxHash    common.Hash
	Signature []byte // r, s and v; nil in a bare proof
}

// ParseProof reads the values of X-Payment-Proof and X-Payment-Signature. The
// first may also be a whole proof string, so that a client which knows only that
// header can pass a signature on.
func ParseProof(proof, signature string) (Proof, error) {
	var parsed Proof
	hash, joined, isJoined := strings.Cut(strings.TrimSpace(proof), ".")
	if !decodeHex(parsed.TxHash[:], hash) {
		return Proof{}, errors.New("invalid transaction format: a transaction hash is 0x and 64 hex digits")
	}
	signature = strings.TrimSpace(signature)
	switch {
	case isJoined && signature != "" && !strings.EqualFold(signature, joined):
		return Proof{}, errors.New("invalid transaction format: the two headers hold different signatures")
	case isJoined:
		signature = joined
	case signature == "":
		return parsed, nil
	}
	parsed.Signature = make([]byte, crypto.SignatureLength)
	if !decodeHex(parsed.Signature, signature) {
		return Proof{}, errors.New("invalid transaction format: a signature is 0x and 130 hex digits")
	}
	return parsed, nil
}

// decodeHex fills into from text, which must be 0x and exactly that many bytes.
func decodeHex(into []byte, text string) bool {
	digits, prefixed := strings.CutPrefix(text, "0x")
	if !prefixed || len(digits) != 2*len(into) {
		return false
	}
	_, err := hex.Decode(into, []byte(digits))
	return err == nil
}

// Text returns the proof string, 0xHASH or 0xHASH.0xSIGNATURE. A signed one is a
// secret until it is redeemed.
func (p Proof) Text() string {
	if p.Signature == nil {
		return p.TxHash.Hex()
	}
	return p.TxHash.Hex() + "." + hexutil.Encode(p.Signature)
}

// Wallets write the recovery id, 0 or 1, as 27 or 28.
const recoveryBase = 27

// SignProof returns the proof with which the holder of key redeems a payment.
func SignProof(key *ecdsa.PrivateKey, chainID uint64, recipient common.Address, txHash common.Hash) (Proof, error) {
	signature, err := crypto.Sign(signedDigest(chainID, recipient, txHash), key)
	if err != nil {
		return Proof{}, fmt.Errorf("sign the proof: %w", err)
	}
	signature[crypto.RecoveryIDOffset] += recoveryBase
	return Proof{TxHash: txHash, Signature: signature}, nil
}

// signer returns nil for a bare proof. A signature over another message gives
// some other address, not an error.
func (p Proof) signer(chainID uint64, recipient common.Address) (*common.Address, error) {
	if p.Signature == nil {
		return nil, nil
	}
	signature := bytes.Clone(p.Signature)
	if len(signature) == crypto.SignatureLength && signature[crypto.RecoveryIDOffset] >= recoveryBase {
		signature[crypto.RecoveryIDOffset] -= recoveryBase
	}
	key, err := crypto.SigToPub(signedDigest(chainID, recipient, p.TxHash), signature)
	if err != nil {
		return nil, refuse("invalid signature: sign the challenge's signature_message with personal_sign")
	}
	return new(crypto.PubkeyToAddress(*key)), nil
}

func message(chainID uint64, recipient common.Address, txHash string) string {
	return fmt.Sprintf("Padlock payment v1\nChain ID: %d\nRecipient: %s\nTransaction: %s",
		chainID, hexutil.Encode(recipient[:]), txHash)
}

// signedDigest is the EIP-191 (personal_sign) hash of the message.
func signedDigest(chainID uint64, recipient common.Address, txHash common.Hash) []byte {
	text := message(chainID, recipient, txHash.Hex())
	return crypto.Keccak256(fmt.Appendf(nil, "\x19Ethereum Signed Message:\n%d%s", len(text), text))
}
