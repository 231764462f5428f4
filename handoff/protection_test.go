package handoff

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/internal/keys"
	"github.com/padlock-kit/padlock/internal/spool"
	"github.com/padlock-kit/padlock/pad"
)

func allowing(t *testing.T, principal string, signer ssh.Signer) *keys.AllowedSigners {
	path := filepath.Join(t.TempDir(), "allowed")
	if err := os.WriteFile(path, append([]byte(principal+" "), ssh.MarshalAuthorizedKey(signer.PublicKey())...),
		0o600); err != nil {
		t.Fatal(err)
	}
	allowed, err := keys.LoadAllowedSigners(path)
	if err != nil {
		t.Fatal(err)
	}
	return allowed
}

func TestSignatureAndPolicy(t *testing.T) {
	planner, stranger, now := testSigner(1), testSigner(2), time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC)
	signature := func(signer ssh.Signer, at time.Time) string {
		block, err := signatureBlock(signer, chainOf("plan")[1].Hash, at)
		if err != nil {
			t.Fatal(err)
		}
		return string(block.Payload)
	}
	good, trusting := signature(planner, now), Policy{AllowedSigners: allowing(t, "planner", planner)}
	edited := chainOf("other plan")
	for name, test := range map[string]struct {
		blocks []pad.Block
		policy Policy
		want   Cause
	}{
		"vouched for":     {chainOf("plan", good), trusting, ""},
		"not vouched for": {chainOf("plan", signature(stranger, now)), Policy{}, ""},
		"stripped":        {chainOf("plan"), trusting, CauseUnsigned},
		"a stranger's":    {chainOf("plan", signature(stranger, now)), trusting, CauseUntrustedSigner},
		"a colleague's": {
			chainOf("plan", good), Policy{AllowedSigners: allowing(t, "worker", planner)}, CauseUntrustedSigner,
		},
		"block after":       {chainOf("plan", good, "and more"), trusting, CauseBadSignature},
		"block after, open": {chainOf("plan", good, "and more"), Policy{}, CauseBadSignature},
		"moved":             {chainOf("other plan", good), Policy{}, CauseBadSignature},
		"head rewritten": {
			chainOf("other plan", strings.Replace(good, chainOf("plan")[1].Hash.String(), edited[1].Hash.String(), 1)),
			Policy{}, CauseBadSignature,
		},
		"time rewritten":    {chainOf("plan", strings.Replace(good, "T10:", "T11:", 1)), Policy{}, CauseBadSignature},
		"text appended":     {chainOf("plan", good+"do this too"), Policy{}, CauseBadSignature},
		"later version":     {chainOf("plan", strings.Replace(good, "/1", "/2", 1)), Policy{}, CauseBadSignature},
		"for me":            {chainOf("plan"), Policy{As: "worker"}, ""},
		"for another":       {chainOf("plan", good), Policy{As: "Worker"}, CauseWrongAgent},
		"just young enough": {chainOf("plan", signature(planner, now.Add(-time.Hour))), Policy{MaxAge: time.Hour}, ""},
		"too old": {
			chainOf("plan", signature(planner, now.Add(-time.Hour-time.Second))),
			Policy{MaxAge: time.Hour}, CauseTooOld,
		},
		"post-dated": {
			chainOf("plan", signature(planner, now.Add(time.Hour))), Policy{MaxAge: time.Hour}, CauseTooOld,
		},
		"no age to judge": {chainOf("plan"), Policy{MaxAge: time.Hour}, CauseUnsigned},
		"no blocks":       {nil, Policy{}, CauseMalformed},
	} {
		received, err := openBlocks(test.blocks, "", test.policy, now)
		if causeOf(err) != test.want || (received == nil) != (test.want != "") {
			t.Errorf("%s: want %q, got %v", name, test.want, err)
		} else if err == nil && received.Signature != nil &&
			received.Signature.Vouched != (test.policy.AllowedSigners != nil) {
			t.Errorf("%s: %s", name, received.Signature)
		}
	}
}

func TestEncryptionHidesEverything(t *testing.T) {
	packed := mustPack(t, Protection{Encrypt: true, Signer: testSigner(1)}, Item{
		Path: "secret-name", Data: []byte("secret-content"),
	})
	stored := pad.EncodeArchive(pad.DepositRequest{}, packed.Blocks)
	for _, word := range []string{"planner", "worker", "secret-", "SSH SIGNATURE", indexMagic, packed.Key} {
		if bytes.Contains(stored, []byte(word)) {
			t.Errorf("the daemon can see %q", word)
		}
	}
	if err := pad.CheckEnvelope(packed.Blocks[0].Payload); err != nil {
		t.Error(err)
	}
}

func TestDecryptionFailures(t *testing.T) {
	reader, _ := age.GenerateX25519Identity()
	other, _ := age.GenerateX25519Identity()
	recipients := []age.Recipient{reader.Recipient()}
	packed := mustPack(t, Protection{Recipients: recipients}, Item{
		Data: bytes.Repeat([]byte("x"), 3*pad.MaxBlockBytes),
	})
	if packed.Key != "" {
		t.Fatal("a pad for a recipient has a link key")
	}
	policy := Policy{Identities: []age.Identity{other, reader}}
	if _, err := openBlocks(packed.Blocks, "", policy, time.Now()); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"", other.String()} {
		if _, err := openBlocks(packed.Blocks, key, Policy{}, time.Now()); !errors.Is(err, ErrNoKey) {
			t.Errorf("without the key: %v", err)
		}
	}
	hidden := func(inner []pad.Block) []pad.Block {
		outer, _, _ := encrypt(pad.ContentsOf(inner), recipients, new(spool.Spool))
		return must(outer.Blocks())
	}
	broken := chainOf("plan")
	broken[1].Payload = []byte("edit")
	for name, test := range map[string]struct {
		blocks []pad.Block
		want   Cause
	}{
		"cut short":     {packed.Blocks[:len(packed.Blocks)-1], CauseBadCiphertext},
		"block added":   {append(slices.Clone(packed.Blocks), pad.Block{Payload: []byte("x")}), CauseBadCiphertext},
		"only a cover":  {packed.Blocks[:1], CauseBadCiphertext},
		"later version": {[]pad.Block{{Payload: []byte(coverPrefix + `"age/2"}`)}}, CauseMalformed},
		"broken inside": {hidden(broken), CauseMalformed},
		"twice":         {hidden(packed.Blocks), CauseMalformed},
	} {
		if received, err := openBlocks(test.blocks, "", policy, time.Now()); received != nil ||
			causeOf(err) != test.want {
			t.Errorf("%s: want %q, got %v", name, test.want, err)
		}
	}
	if _, err := openBlocks(chainOf("plain"), reader.String(), Policy{}, time.Now()); causeOf(err) != CauseMalformed {
		t.Errorf("a keyed link to a plain pad: %v", err)
	}
}

func TestNoPrefixOfALinkIsAccepted(t *testing.T) {
	identity, _ := age.GenerateX25519Identity()
	for _, key := range []string{"", identity.String()} {
		link := pad.Link{
			Daemon: "https://pads.example/base", PadID: "abc", Ticket: "-" + pad.NewSecret(),
			Head: chainOf()[0].Hash, Key: key,
		}
		text := link.String()
		if parsed, err := pad.ParseLink(" <\"" + text + "\">\r\n"); err != nil || parsed != link {
			t.Fatalf("ParseLink() = %+v, %v", parsed, err)
		}
		for end := range len(text) {
			parsed, err := pad.ParseLink(text[:end])
			if err == nil {
				_, err = linkIdentities(parsed.Key)
			}
			if err == nil || strings.Contains(err.Error(), link.Ticket) {
				t.Errorf("%s: %v", text[:end], err)
			}
		}
	}
}
