package pay_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/accounts/keystore"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/payments"
	"github.com/padlock-kit/padlock/payments/pay"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestReadBill(t *testing.T) {
	base, _ := payments.NetworkNamed("base")
	type challenge = *payments.Challenge
	for want, alter := range map[string]func(challenge){
		"2001 true <nil>":     func(challenge) {},
		"2000 false <nil>":    func(c challenge) { c.BoundAmountUnits = 0 },
		"names no price":      func(c challenge) { c.BoundAmountUnits = -1 },
		"(chain 1)":           func(c challenge) { c.ChainID = 1 },
		"is the zero address": func(c challenge) { c.Recipient = common.Address{}.Hex() },
		"worth anything":      func(c challenge) { c.TokenContract = paytest.Wallet },
	} {
		c := payments.Challenge{
			Network: "base", ChainID: 8453, TokenContract: strings.ToLower(base.USDC), Recipient: paytest.Wallet,
			AmountUnits: 2000, BoundAmountUnits: 2001,
		}
		alter(&c)
		body, _ := json.Marshal(c)
		bill, err := pay.ReadBill(body, "")
		if got := fmt.Sprint(bill.Units, bill.Bound, err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestParseUnits(t *testing.T) {
	for text, want := range map[string]string{
		"0.05": "50000", "1": "1000000", ".5": "500000", "010.000001": "10000001",
		"": "<nil>", ".": "<nil>", "-1": "<nil>", "1,5": "<nil>", "1e3": "<nil>", "1.2.3": "<nil>",
		"0.0000001": "<nil>",
	} {
		if units, err := pay.ParseUnits(text, 6); units.String() != want || (units == nil) != (err != nil) {
			t.Errorf("%q: got %v, %v", text, units, err)
		}
	}
}

func TestUnlock(t *testing.T) {
	key, _ := crypto.GenerateKey()
	encrypted, _ := keystore.EncryptKey(&keystore.Key{PrivateKey: key}, " pass word ", 2, 1)
	good, dir := string(encrypted), t.TempDir()
	for _, c := range []struct{ keystore, password, want string }{
		{good, " pass word ", ""},
		{"\ufeff" + good + "\r\n", "\ufeff pass word \r\n\r\n", ""},
		{good, "pass word", "wrong password"},
		{good, " pass word  \n", "ends with a space"},
		{good, "\n pass word ", "is empty"},
		{good, "\xff\xfe \x00p\x00", "not UTF-8"},
		{common.Bytes2Hex(crypto.FromECDSA(key)), "", "not an encrypted keystore"},
		{strings.Replace(good, `"salt"`, `"pepper"`, 1), "", "damaged"},
		{strings.Replace(good, `"n":2`, `"n":1073741824`, 1), "", "scrypt cost"},
		{strings.Repeat(" ", 1<<17), "", "some other file"},
	} {
		got, err := pay.Unlock(write(t, filepath.Join(dir, "key"), c.keystore), func() (string, error) {
			return pay.ReadPassword(write(t, filepath.Join(dir, "password"), c.password))
		})
		if c.want == "" && (err != nil || !got.Equal(key)) || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}

func TestJournal(t *testing.T) {
	journal := pay.Journal{Dir: t.TempDir()}
	unlock, err := journal.Lock()
	if _, second := journal.Lock(); err != nil || second == nil || unlock() != nil {
		t.Errorf("locked with %v, then with %v", err, second)
	}
	path := write(t, filepath.Join(journal.Dir, "proofs.jsonl"), `{"v":1,"proof":"cut sh`)
	for _, transfer := range []pay.Transfer{
		{TxHash: common.Hash{1}, Status: pay.Unfinished},
		{TxHash: common.Hash{2}, Status: pay.Unfinished, Payer: common.Address{9}},
		{TxHash: common.Hash{3}, Status: pay.Unfinished},
		{TxHash: common.Hash{1}, Status: pay.Paid},
	} {
		if err := journal.Save(transfer); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := journal.Unfinished(common.Address{}, pay.Bill{}); got == nil || got.TxHash != (common.Hash{3}) {
		t.Errorf("got %+v, %v", got, err)
	}
	write(t, path, `{"v":2}`)
	if _, err := journal.Transfers(); err == nil {
		t.Error("read a later version")
	}
}
