package payments_test

import (
	"bytes"
	"crypto/ecdsa"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/payments"
)

type account struct {
	key     *ecdsa.PrivateKey
	address common.Address
}

func newAccount(seed byte) account {
	key := crypto.ToECDSAUnsafe(bytes.Repeat([]byte{seed}, 32))
	return account{key, crypto.PubkeyToAddress(key.PublicKey)}
}

func (a account) sends(units int64) paytest.Log { return paytest.Transfer(a.address, units) }

var (
	alice, bob, thief = newAccount(1), newAccount(2), newAccount(3)
	flatPrice         = payments.Terms{Prices: []payments.Price{{Units: 2000}}}
)

func verifier(t *testing.T, node *paytest.Node, config payments.Config) *payments.Verifier {
	t.Helper()
	config.RPCURL, config.Wallet = node.URL, paytest.Wallet
	v, err := payments.NewVerifier(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(v.Close)
	v.SetPatience(0)
	return v
}

// outcome words a result so that a table can state it.
func outcome(payment payments.Payment, err error) string {
	switch {
	case errors.As(err, new(*payments.RefusedError)):
		return "refused: " + err.Error()
	case errors.Is(err, payments.ErrPending):
		return "pending"
	case errors.Is(err, payments.ErrNode):
		return "node failed"
	case err != nil:
		return err.Error()
	}
	names := map[common.Address]string{alice.address: "alice", bob.address: "bob"}
	text := ""
	for _, claim := range payment.Claims {
		text += fmt.Sprintf("%s %d, ", names[claim.Payer], claim.Units)
	}
	return fmt.Sprintf("%sof %d", text, payment.Payers)
}

func expect(t *testing.T, v *payments.Verifier, proof payments.Proof, terms payments.Terms, want string) {
	t.Helper()
	if got := outcome(v.Verify(t.Context(), proof, terms)); !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func bare(hash common.Hash) payments.Proof { return payments.Proof{TxHash: hash} }

func TestWhoMayRedeem(t *testing.T) {
	altered := func(alter func(*paytest.Log)) []paytest.Log {
		log := alice.sends(2000)
		alter(&log)
		return []paytest.Log{log}
	}
	logs := func(logs ...paytest.Log) []paytest.Log { return logs }
	huge := altered(func(l *paytest.Log) { l.Data = bytes.Repeat([]byte{0xff}, 32) })[0]
	const none, needsSignature = "refused: no USDC transfer to the payment wallet found", "refused: signature required"
	node := paytest.Start(t)
	v := verifier(t, node, payments.Config{})
	for name, c := range map[string]struct {
		logs   []paytest.Log
		signer *account
		want   string
	}{
		"the price":           {logs(alice.sends(2000)), nil, "alice 2000, of 1"},
		"more than the price": {logs(alice.sends(2002)), nil, "alice 2002, of 1"},
		"one unit short":      {logs(alice.sends(1999)), nil, "refused: underpaid: 1999 units < 2000 required"},
		"in parts": {
			logs(alice.sends(0), alice.sends(500), alice.sends(1500)), nil, "alice 2000, of 1",
		},
		"parts from two payers": {logs(alice.sends(500), bob.sends(1500)), nil, "refused: underpaid: 1500 units"},
		"a sum past 256 bits": {
			logs(huge, alice.sends(1)), nil,
			"alice 115792089237316195423570985008687907853269984665640564039457584007913129639936,",
		},
		"no logs":                  {nil, nil, none},
		"another token":            {altered(func(l *paytest.Log) { l.Address[0]++ }), nil, none},
		"another recipient":        {altered(func(l *paytest.Log) { l.Topics[2][31]++ }), nil, none},
		"another event":            {altered(func(l *paytest.Log) { l.Topics[0][0]++ }), nil, none},
		"too few topics":           {altered(func(l *paytest.Log) { l.Topics = l.Topics[:2] }), nil, none},
		"a removed log":            {altered(func(l *paytest.Log) { l.Removed = true }), nil, none},
		"no amount":                {altered(func(l *paytest.Log) { l.Data = nil }), nil, "node failed"},
		"the price, signed":        {logs(alice.sends(2000)), &alice, "alice 2000, of 1"},
		"bound, signed":            {logs(alice.sends(2001)), &alice, "alice 2001, of 1"},
		"bound, bare":              {logs(alice.sends(2001)), nil, needsSignature},
		"bound, signed by a thief": {logs(alice.sends(2001), thief.sends(1)), &thief, "refused: underpaid: 1 units"},
		"signed by a stranger":     {logs(alice.sends(2000)), &thief, "refused: the signature is not the payer's"},
		"bound in parts":           {logs(alice.sends(2000), alice.sends(1)), nil, needsSignature},
		"bound and topped up":      {logs(alice.sends(2001), alice.sends(7)), nil, needsSignature},
		"a bundle":                 {logs(alice.sends(2000), bob.sends(3000)), nil, "alice 2000, bob 3000, of 2"},
		"a bundle, signed":         {logs(alice.sends(2000), bob.sends(3000)), &bob, "bob 3000, of 2"},
		"bound in a bundle":        {logs(alice.sends(2001), bob.sends(2000)), nil, "bob 2000, of 2"},
	} {
		t.Run(name, func(t *testing.T) {
			proof := bare(node.Mine(time.Now(), c.logs...))
			if c.signer != nil {
				proof = v.Signed(c.signer.key, proof)
			}
			expect(t, v, proof, flatPrice, c.want)
		})
	}
}

func TestASignatureHoldsForOneChainRecipientAndHash(t *testing.T) {
	node := paytest.Start(t)
	v := verifier(t, node, payments.Config{RequireSignature: true})
	hash, wallet := node.Pay(alice.address, 2000), common.HexToAddress(paytest.Wallet)
	otherChain, _ := payments.SignProof(alice.key, 84532, wallet, hash)
	otherWallet, _ := payments.SignProof(alice.key, 8453, bob.address, hash)
	otherHash, _ := payments.SignProof(alice.key, 8453, wallet, common.Hash{1})
	for _, signature := range [][]byte{nil, otherChain.Signature, otherWallet.Signature, otherHash.Signature,
		make([]byte, 65), {1}} {
		expect(t, v, payments.Proof{TxHash: hash, Signature: signature}, flatPrice, "refused: ")
	}
	good := v.Signed(alice.key, bare(hash))
	expect(t, v, good, flatPrice, "alice 2000")
	good.Signature[64] -= 27 // as some hardware wallets write it
	expect(t, v, good, flatPrice, "alice 2000")
}

func TestPricesAndAge(t *testing.T) {
	const hour, day = 3600, 24 * 3600
	now := time.Now().Unix()
	changed := func(from, to, ago int64) payments.Terms {
		return payments.Terms{
			Prices: []payments.Price{{Since: now - 10*day, Units: from}, {Since: now - ago, Units: to}},
		}
	}
	node := paytest.Start(t)
	v := verifier(t, node, payments.Config{})
	for name, c := range map[string]struct {
		units, ago int64
		terms      payments.Terms
		want       string
	}{
		"mined before a rise": {2000, 2 * hour, changed(2000, 9000, hour), "alice"},
		"mined in the second of a rise": {
			2000, hour, changed(2000, 9000, hour), "refused: underpaid: 2000 units < 9000",
		},
		"mined before a cut": {1000, 2 * hour, changed(2000, 1000, hour), "refused: underpaid"},
		"older than the store": {
			2000, hour, payments.Terms{Prices: []payments.Price{{Since: now, Units: 2000}}}, "alice",
		},
		"bound to a long-gone price":    {2001, 0, changed(2000, 1000, 5*day), "refused: signature required"},
		"bound to a later price":        {9001, 2 * hour, changed(2000, 9000, hour), "refused: signature required"},
		"just after a rise of one unit": {2001, 0, changed(2000, 2001, hour), "refused: signature required"},
		"long after a rise of one unit": {2001, 0, changed(2000, 2001, 2*day), "alice"},
		"before a cut of one unit":      {2000, 2 * hour, changed(2000, 1999, hour), "alice"},
		"nearly a day old":              {2000, day - 60, flatPrice, "alice"},
		"over a day old":                {2000, day + 1, flatPrice, "refused: payment too old"},
		"mined before a restore": {
			2000, 61, payments.Terms{Prices: flatPrice.Prices, NotBefore: now - 60}, "refused: payment too old",
		},
		"mined after a restore": {
			2000, 59, payments.Terms{Prices: flatPrice.Prices, NotBefore: now - 60}, "alice",
		},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, v, bare(node.Mine(time.Unix(now-c.ago, 0), alice.sends(c.units))), c.terms, c.want)
		})
	}
}

func TestABoundPaymentIsNeverRedeemedBare(t *testing.T) {
	node := paytest.Start(t)
	v := verifier(t, node, payments.Config{})
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		// Prices lie close together, so that one's bound amount is often another.
		var terms payments.Terms
		since := time.Now().Unix() - 20_000
		for range 1 + random.IntN(4) {
			since += 1 + random.Int64N(2000)
			terms.Prices = append(terms.Prices, payments.Price{Since: since, Units: 10 + random.Int64N(4)})
		}
		quoted := terms.Prices[random.IntN(len(terms.Prices))]
		logs := []paytest.Log{alice.sends(v.Challenge(quoted.Units).BoundAmountUnits)}
		for range random.IntN(4) {
			logs = append(logs, []account{alice, bob}[random.IntN(2)].sends(random.Int64N(15)))
		}
		random.Shuffle(len(logs), func(i, j int) { logs[i], logs[j] = logs[j], logs[i] })
		minedAt := time.Unix(quoted.Since-10+random.Int64N(10_000), 0)
		if got := outcome(v.Verify(t.Context(), bare(node.Mine(minedAt, logs...)), terms)); strings.Contains(got,
			"alice") {
			t.Fatalf("quoted %v of %v, mined at %d: %s", quoted, terms, minedAt.Unix(), got)
		}
	}
}

func TestTheChallengeNamesTheWalletAsItWasConfigured(t *testing.T) {
	wallet := strings.ToLower(paytest.Wallet)
	v, err := payments.NewVerifier(t.Context(), payments.Config{RPCURL: paytest.Start(t).URL, Wallet: wallet})
	if err != nil {
		t.Fatal(err)
	}
	defer v.Close()
	if c := v.Challenge(2000); c.Recipient != wallet || !strings.Contains(c.Authenticate(), wallet) {
		t.Errorf("got %+v", c)
	}
}
