package payments_test

import (
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/accounts"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/payments"
)

func TestParseProof(t *testing.T) {
	digits := strings.Repeat("ab", 32)
	hash, signature := "0x"+digits, "0x"+strings.Repeat("cd", 65)
	signed := hash + "." + signature
	for headers, want := range map[[2]string]string{
		{hash, ""}: hash, {" 0x" + strings.ToUpper(digits) + " ", " "}: hash,
		{hash, signature}: signed, {signed, ""}: signed, {signed, signature}: signed,
		{digits, ""}: "", {"0X" + digits, ""}: "", {"0x00" + digits, ""}: "", {hash + "zz", ""}: "",
		{hash[:65] + "g", ""}: "",
		{hash + ".", ""}:      "", {hash, signature[:130]}: "", {signed, signature[:130] + "00"}: "",
		{"", signature}: "",
	} {
		proof, err := payments.ParseProof(headers[0], headers[1])
		if want == "" && (err == nil || !strings.HasPrefix(err.Error(), "invalid transaction format")) ||
			want != "" && proof.Text() != want {
			t.Errorf("%q: got %s, %v", headers, proof.Text(), err)
		}
	}
}

func FuzzParseProof(f *testing.F) {
	f.Add("0x"+strings.Repeat("Ab", 32), "0x"+strings.Repeat("cd", 65))
	f.Fuzz(func(t *testing.T, hash, signature string) {
		proof, err := payments.ParseProof(hash, signature)
		if err != nil {
			return
		}
		again, err := payments.ParseProof(proof.Text(), "")
		if err != nil || again.Text() != proof.Text() ||
			!strings.HasPrefix(strings.ToLower(strings.TrimSpace(hash)), proof.TxHash.Hex()) {
			t.Errorf("read as %s, then as %s, %v", proof.Text(), again.Text(), err)
		}
	})
}

func TestAWalletCanAnswerTheChallenge(t *testing.T) {
	node := paytest.Start(t)
	v := verifier(t, node, payments.Config{})
	challenge := v.Challenge(2000)
	if got, want := challenge.Authenticate(), `Locker-Txid network="base", token="USDC", amount="0.002", recipient="`+
		paytest.Wallet+`"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	const documented = "Padlock payment v1\nChain ID: 8453\nRecipient: 0x5aaeb6053f3e94c9b9a09f33669435e7ef1beaed\n" +
		"Transaction: {tx_hash}"
	if challenge.SignatureMessage != documented || challenge.BoundAmount != "0.002001" {
		t.Errorf("got %+v", challenge)
	}
	hash := node.Pay(alice.address, challenge.BoundAmountUnits)
	signature, _ := crypto.Sign(accounts.TextHash([]byte(strings.Replace(documented, "{tx_hash}", hash.Hex(), 1))),
		alice.key)
	proof, _ := payments.ParseProof(hash.Hex(), hexutil.Encode(signature))
	expect(t, v, proof, flatPrice, "alice 2001")
}

func TestFormatUSDC(t *testing.T) {
	for units, want := range map[int64]string{0: "0", 1: "0.000001", 2000: "0.002", 1_000_000: "1",
		100_500_000: "100.5"} {
		if got := payments.FormatUSDC(units); got != want {
			t.Errorf("%d: got %s, want %s", units, got, want)
		}
	}
}
