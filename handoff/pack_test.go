package handoff

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/crypto/ssh"
	"pgregory.net/rapid"

	"github.com/padlock-kit/padlock/pad"
)

const testEnvelope = `{"schema":"locker.handoff.v1","task_id":"t","from_agent":"planner","to_agent":"worker",` +
	`"constraints":[],"artifacts":[],"budget_usd":null}`

func testSigner(seed byte) ssh.Signer {
	signer, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize)))
	return signer
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openBlocks(blocks []pad.Block, key string, policy Policy, now time.Time) (*Received, error) {
	return open(pad.ContentsOf(blocks), key, policy, now)
}

func mustPack(t rapid.TB, protection Protection, items ...Item) Packed {
	t.Helper()
	packed, err := Pack(Draft{Envelope: []byte(testEnvelope), Items: items}, protection)
	if err != nil {
		t.Fatal(err)
	}
	return packed
}

// chainOf returns the test envelope and then these payloads.
func chainOf(payloads ...string) []pad.Block {
	blocks := []pad.Block{{Payload: []byte(testEnvelope)}}
	for _, payload := range payloads {
		blocks = append(blocks, pad.Block{Payload: []byte(payload)})
	}
	pad.Stamp(blocks)
	return blocks
}

func causeOf(err error) Cause {
	if refusal, ok := errors.AsType[*RefusalError](err); ok {
		return refusal.Cause
	}
	return ""
}

func sameItem(a, b Item) bool {
	return a.Path == b.Path && a.Executable == b.Executable &&
		bytes.Equal(must(a.Bytes(a.Size())), must(b.Bytes(b.Size())))
}

// checkRoundTrip also holds the blocks to the daemon's rules.
func checkRoundTrip(t rapid.TB, protection Protection, items []Item) *Received {
	t.Helper()
	packed := mustPack(t, protection, items...)
	if chain, err := pad.Verify(packed.Blocks); err != nil || chain != packed.Chain || chain.Blocks > pad.MaxBlocks {
		t.Fatalf("chain %+v, %v; Pack said %+v", chain, err, packed.Chain)
	}
	for seq, block := range packed.Blocks {
		if size := len(block.Payload); size == 0 || size > pad.MaxBlockBytes {
			t.Fatalf("block %d has %d bytes", seq, size)
		}
		packed.Blocks[seq].ContentType = "changed/by-the-daemon"
	}
	received, err := openBlocks(packed.Blocks, packed.Key, Policy{}, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	if !slices.EqualFunc(items, received.Items, sameItem) || string(received.RawEnvelope) != testEnvelope {
		t.Fatalf("%d items came back as %d others", len(items), len(received.Items))
	}
	if received.Encrypted != protection.Encrypt || (received.Signature != nil) != (protection.Signer != nil) {
		t.Fatalf("encrypted %v, %s", received.Encrypted, received.Signature)
	}
	if blocks, labels := Outline(nil, received); len(labels) != len(blocks) || slices.Contains(labels, "") {
		t.Fatalf("%d blocks are outlined as %q", len(blocks), labels)
	}
	return received
}

func drawItem(t *rapid.T, i int) Item {
	opening := rapid.SampledFrom([]string{"", "", "", indexHeader + "1\n", signatureMagic + "1\n", cover,
		"\xff\x00"}).Draw(t, "opening")
	unit := rapid.SampledFrom([]string{"a", "é", "€", "😀", "\x80", "\r\n"}).Draw(t, "unit")
	size := rapid.SampledFrom([]int{0, 0, 1, 7, 300, pad.MaxBlockBytes - 1, pad.MaxBlockBytes,
		pad.MaxBlockBytes + 4}).Draw(t, "size")
	item := Item{Data: []byte(opening + strings.Repeat(unit, size/len(unit)))}
	if rapid.Bool().Draw(t, "file") {
		item.Path = fmt.Sprintf(rapid.SampledFrom([]string{"%d", " a b/%d ", "ü/名前/%d",
			`back\slash%d`, "text-%d.txt"}).Draw(t, "path"), i)
		item.Executable = rapid.Bool().Draw(t, "executable")
	}
	return item
}

func TestAnyItemsComeBackUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := make([]Item, rapid.IntRange(0, 4).Draw(t, "count"))
		for i := range items {
			items[i] = drawItem(t, i)
		}
		protection := Protection{Encrypt: rapid.Bool().Draw(t, "encrypt")}
		if rapid.Bool().Draw(t, "sign") {
			protection.Signer = testSigner(1)
		}
		received := checkRoundTrip(t, protection, items)
		if names := Names(received.Items); len(slices.Compact(slices.Sorted(slices.Values(names)))) != len(items) {
			t.Fatalf("names collide: %q", names)
		}
	})
}

func TestThousandsOfFilesShareBlocks(t *testing.T) {
	items := []Item{{Data: []byte("first")}}
	for i := range 20_000 {
		items = append(items, Item{
			Path: fmt.Sprintf("src/package%d/file%d.go", i/50, i), Data: bytes.Repeat([]byte{byte(i)}, i%9),
		})
	}
	received := checkRoundTrip(t, Protection{Signer: testSigner(1)}, items)
	if len(received.chain.Frames) > 20 || received.indexBlocks < 2 ||
		string(must(received.chain.Block(1)).Payload) != "first" {
		t.Errorf("%d blocks, %d of them the index; block 1 is %.20q",
			len(received.chain.Frames), received.indexBlocks, must(received.chain.Block(1)).Payload)
	}
	if described := Describe(items); len(described) != 1 || !strings.Contains(string(described[0]), `"count":20001`) {
		t.Errorf("Describe() = %.200s", described)
	}
}

func TestSmallTextsAreOneBlockEachUntilBlocksRunOut(t *testing.T) {
	for count, plain := range map[int]bool{1: true, pad.MaxBlocks - 2: true, pad.MaxBlocks - 1: false} {
		received := checkRoundTrip(t, Protection{Signer: testSigner(1)},
			slices.Repeat([]Item{{Data: []byte("x")}}, count))
		if got := len(received.chain.Frames) == count+2 && received.indexBlocks == 0; got != plain {
			t.Errorf("%d texts took %d blocks", count, len(received.chain.Frames))
		}
	}
}

func TestTextIsCutBetweenCharacters(t *testing.T) {
	for seq, block := range mustPack(t, Protection{}, Item{Data: []byte(strings.Repeat("€", 60_000))}).Blocks {
		if !utf8.Valid(block.Payload) {
			t.Errorf("block %d is not UTF-8", seq)
		}
	}
}

// Stored pads must open for ever, so these bytes never change.
func TestLayoutVector(t *testing.T) {
	packed := mustPack(t, Protection{}, Item{Data: []byte("note")}, Item{Path: "a b/é", Data: []byte("1")},
		Item{Path: "empty"}, Item{Path: "run", Executable: true, Data: []byte("#!")})
	want := chainOf("note", "1", "#!", "padlock-index/1 1\ntext 4\nfile 1 a b/é\nfile 0 empty\nexec 2 run\n")
	if packed.Chain.Head != want[len(want)-1].Hash {
		t.Errorf("blocks: %q", pad.EncodeArchive(pad.DepositRequest{}, packed.Blocks))
	}
}

func TestMalformedIndexIsRefused(t *testing.T) {
	indexes := []string{
		"padlock-index/2 1\ntext 2\n", "padlock-index/1 0\n", "padlock-index/1 2\ntext 0\n", "padlock-index/1 3\n",
		"padlock-index/1 01\ntext 2\n",
	}
	for _, lines := range []string{
		"", "text 1\n", "text 3\n", "text 2", "text 02\n", "text +2\n", "text -1\ntext 3\n", "text 2 name\n",
		"text 2\n\n", "text 2\r\n", "link 2 a\n",
		"file 2\n", "file 2 \n", "file 2 /etc/x\n", "file 2 ../x\n", "file 2 a/../../x\n", "file 2 a//b\n",
		"file 2 a/\n", "file 2 ./a\n",
		"file 2 a\x1b[2J\n", "file 2 a\u009b\n", "file 2 \xff\n", "file 2 " + strings.Repeat("a", 256) + "\n",
		"file 2 " + strings.Repeat("a/", 128) + "a\n",
		"file 1 a\nfile 1 a\n", "file 1 a\nfile 1 a/b/c\n", "file 1 a/b/c\nfile 1 a\n", "text 99999999999999999999\n",
	} {
		indexes = append(indexes, indexHeader+"1\n"+lines)
	}
	for _, index := range indexes {
		if received, err := openBlocks(chainOf("ab", index), "", Policy{}, time.Now()); received != nil ||
			causeOf(err) != CauseMalformed {
			t.Errorf("%.60q: %v", index, err)
		}
	}
}

func TestPackRefuses(t *testing.T) {
	signed := mustPack(t, Protection{Signer: testSigner(1)})
	deep := make([]Item, 1001)
	for i := range deep {
		deep[i].Path = fmt.Sprint(i) + strings.Repeat("/a", 100)
	}
	for want, draft := range map[string]Draft{
		"100000 folders":         {Envelope: []byte(testEnvelope), Items: deep},
		"missing required field": {Envelope: []byte(`{"schema":"locker.handoff.v1"}`)},
		"cover":                  {Envelope: []byte(cover)},
		"control character":      {Envelope: []byte(testEnvelope), Items: []Item{{Path: "a\nfile 0 b"}}},
		"limit is 100000":        {Envelope: []byte(testEnvelope), Items: make([]Item, MaxItems+1)},
		"signature block":        {Envelope: []byte(testEnvelope), Items: []Item{{Data: signed.Blocks[1].Payload}}},
	} {
		if _, err := Pack(draft, Protection{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add("ab", "c", "padlock-index/1 1\ntext 1\nexec 2 a/b\n")
	f.Add("ab", "padlock-index/1 2\nfile 2 a\n", "padlock-index/1 2\nfile 0 b\n")
	signed := mustPack(f, Protection{Signer: testSigner(1)}, Item{Data: []byte("a")}, Item{Data: []byte("b")})
	f.Add("a", "b", string(signed.Blocks[3].Payload))
	f.Fuzz(func(t *testing.T, first, second, last string) {
		received, err := openBlocks(chainOf(first, second, last), "", Policy{}, time.Now())
		if err != nil {
			if causeOf(err) == "" {
				t.Fatalf("not a refusal: %v", err)
			}
			return
		}
		if received.Signature != nil && (first != "a" || second != "b") {
			t.Fatal("a signature held for other content")
		}
		checkRoundTrip(t, Protection{}, received.Items)
	})
}

func BenchmarkPackAndOpen50MiB(b *testing.B) {
	data := make([]byte, 50<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for name, protection := range map[string]Protection{"plain": {},
		"signed and encrypted": {Signer: testSigner(1), Encrypt: true}} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				packed := mustPack(b, protection, Item{Path: "big", Data: data})
				if _, err := openBlocks(packed.Blocks, packed.Key, Policy{}, time.Now()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
