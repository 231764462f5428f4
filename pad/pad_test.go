package pad_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/padlock-kit/padlock/pad"
)

func ExampleChain() {
	blocks, _ := pad.Demo()
	var chain pad.Chain
	for _, block := range blocks {
		fmt.Println(chain.Add(block.Payload))
	}
	// Output:
	// f71d0bad52603d552b94e201c9513820ff571aaac3a36b0d80ee5876ddc01463
	// d1c3b9a9c4f79f47980c86c5f2b4a9fb31b2da43beaf164d211630253f1f6e5f
	// 5f77fb573937fa35d50e36ad944a8bd500343bf808d2035b7c4c29a3de5b512b
}

func TestParseHashIsStrict(t *testing.T) {
	good := strings.Repeat("ab", 32)
	if hash, err := pad.ParseHash(good); err != nil || hash.String() != good {
		t.Errorf("got %v, %v", hash, err)
	}
	for _, bad := range []string{"", good[1:], good + "0", strings.ToUpper(good), "g" + good[1:], "0x" + good[2:]} {
		if _, err := pad.ParseHash(bad); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}

func randomChain(random *rand.Rand) ([]pad.Block, pad.Manifest) {
	blocks := make([]pad.Block, 1+random.IntN(6))
	for i := range blocks {
		blocks[i] = pad.Block{Payload: make([]byte, 1+random.IntN(200)), CreatedAt: random.Int64()}
		blocks[i].ContentType = []string{"", "a/b; c=d e", " \xff\t"}[random.IntN(3)]
		for j := range blocks[i].Payload {
			blocks[i].Payload[j] = "\n\r 1a\x00\xff"[random.IntN(7)]
		}
	}
	chain := pad.Stamp(blocks)
	return blocks, pad.Manifest{PadID: "p", BlockCount: chain.Blocks, TotalBytes: chain.Bytes, HeadHash: chain.Head}
}

func TestVerifyNamesTheAlteredBlock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		blocks, manifest := randomChain(random)
		if chain, err := pad.Verify(blocks); err != nil || chain.Head != manifest.HeadHash {
			t.Fatalf("sound chain: %v, %v", chain, err)
		}
		seq := random.IntN(len(blocks))
		blocks[seq].Payload[random.IntN(len(blocks[seq].Payload))] ^= 1 << random.IntN(8)
		_, err := pad.Verify(blocks)
		if broken, ok := errors.AsType[*pad.BrokenChainError](err); !ok || broken.Seq != seq {
			t.Fatalf("altered block %d: got %v", seq, err)
		}
	}
}

func TestArchiveRoundTripsAndNoPrefixParses(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 30 {
		blocks, manifest := randomChain(random)
		archive := pad.EncodeArchive(manifest, blocks)
		gotManifest, gotBlocks, err := pad.ParseArchive[pad.Manifest](archive)
		if diff := cmp.Diff(blocks, gotBlocks) + cmp.Diff(manifest, gotManifest); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
		for cut := range archive {
			if _, _, err := pad.ParseArchive[pad.Manifest](archive[:cut]); err == nil {
				t.Fatalf("accepted %d of %d bytes", cut, len(archive))
			}
		}
		if _, _, err := pad.ParseArchive[pad.Manifest](append(archive, 'x')); err == nil {
			t.Fatal("accepted trailing bytes")
		}
	}
}

func FuzzParseArchive(f *testing.F) {
	blocks, _ := pad.Demo()
	f.Add(pad.EncodeArchive(pad.DepositRequest{BlockCount: len(blocks)}, blocks))
	f.Fuzz(func(t *testing.T, data []byte) {
		header, blocks, err := pad.ParseArchive[pad.DepositRequest](data)
		if err != nil {
			return
		}
		header.TicketType = "" // escaping could take it past the header's limit
		_, again, err := pad.ParseArchive[pad.DepositRequest](pad.EncodeArchive(header, blocks))
		if diff := cmp.Diff(blocks, again); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	})
}

func TestVerifyChecksEveryBlockOfALongChain(t *testing.T) {
	blocks := make([]pad.Block, 35)
	for i := range blocks {
		blocks[i].Payload = make([]byte, pad.MaxBlockBytes)
	}
	want := pad.Stamp(blocks)
	if chain, err := pad.Verify(blocks); err != nil || chain != want {
		t.Fatalf("sound chain: %v, %v", chain, err)
	}
	for seq := len(blocks) - 1; seq >= 0; seq-- { // later blocks stay altered
		blocks[seq].Payload[0]++
		_, err := pad.Verify(blocks)
		if broken, ok := errors.AsType[*pad.BrokenChainError](err); !ok || broken.Seq != seq {
			t.Fatalf("altered block %d: got %v", seq, err)
		}
	}
}

// An archive is written and checked one block at a time.
func ExampleStreamArchive() {
	blocks := []pad.Block{{Payload: []byte("first")}, {Payload: []byte("second")}}
	chain := pad.Stamp(blocks)
	archive, _ := pad.StreamArchive(pad.DepositRequest{BlockCount: chain.Blocks}, pad.ContentsOf(blocks))

	_, reader, err := pad.OpenArchive[pad.DepositRequest](bufio.NewReaderSize(archive, pad.ArchiveBufferBytes))
	if err != nil {
		panic(err)
	}
	var payloads bytes.Buffer
	frames, err := reader.Verify(&payloads)
	if err != nil {
		panic(err)
	}
	fmt.Println(frames[1].Hash == chain.Head, payloads.String())
	// Output: true firstsecond
}

func TestAStreamedArchiveIsTheEncodedOne(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 20 {
		blocks := make([]pad.Block, 1+random.IntN(80))
		for seq := range blocks {
			blocks[seq].Payload = bytes.Repeat([]byte{byte(seq)}, 1+random.IntN(pad.MaxBlockBytes))
		}
		header := pad.DepositRequest{BlockCount: pad.Stamp(blocks).Blocks}
		want := pad.EncodeArchive(header, blocks)
		stream, size := pad.StreamArchive(header, pad.ContentsOf(blocks))
		if got, err := io.ReadAll(stream); err != nil || size != int64(len(want)) || !bytes.Equal(got, want) {
			t.Fatalf("%d bytes, stated as %d, for %d: %v", len(got), size, len(want), err)
		}
		verify := func() ([]pad.Frame, error) {
			_, reader, _ := pad.OpenArchive[pad.DepositRequest](
				bufio.NewReaderSize(bytes.NewReader(want), pad.ArchiveBufferBytes))
			return reader.Verify(nil)
		}
		frames, err := verify()
		if err != nil {
			t.Fatal(err)
		}
		seq := random.IntN(len(blocks))
		want[frames[seq].Offset]++
		want[len(want)-2] += 2
		_, err = verify()
		if broken, ok := errors.AsType[*pad.BrokenChainError](err); !ok || broken.Seq != seq {
			t.Fatalf("block %d was the first to change: %v", seq, err)
		}
	}
}

func TestOnlyADatedKeysDigestStartsWithItsTime(t *testing.T) {
	plain := pad.NewSecret()
	if pad.IdempotencyDigest(plain) != pad.DigestOf(plain) {
		t.Error("a store would no longer find the requests that it holds")
	}
	for key, start := range map[string]string{
		"dated.0123456789ab" + plain: "\x01\x23\x45\x67\x89\xab", "dated.no-time-here" + plain: "", "dated.01": "",
	} {
		got, hash := pad.IdempotencyDigest(key), pad.DigestOf(key)
		if string(got[:]) != start+string(hash[len(start):]) {
			t.Errorf("%s gave %x", key, got)
		}
	}
	before, key := time.Now().UnixMilli(), pad.NewIdempotencyKey()
	digest := pad.IdempotencyDigest(key)
	if made := int64(binary.BigEndian.Uint64(digest[:]) >> 16); made < before || made > time.Now().UnixMilli() ||
		key == pad.NewIdempotencyKey() {
		t.Errorf("the key %s was made at %d, and its digest says %d", key, before, made)
	}
}
