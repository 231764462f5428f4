package handoff

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/spool"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/pad"
)

func testSender(t *testing.T, protection Protection) Sender {
	return Sender{Client: must(client.New(client.Config{URL: testdaemon.Start(t).URL})), Protection: protection}
}

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func checksum(content io.Reader) uint32 {
	sum := crc32.NewIEEE()
	must(io.Copy(sum, content))
	return sum.Sum32()
}

// collectNoise writes a large file, and collects it.
func collectNoise(t *testing.T, size int64) (*os.File, *Collector) {
	file, c := must(os.Create(filepath.Join(t.TempDir(), "big"))), new(Collector)
	t.Cleanup(func() { file.Close(); c.Close() })
	must(io.Copy(file, noise(size)))
	if err := c.AddPath(t.Context(), file.Name()); err != nil {
		t.Fatal(err)
	}
	return file, c
}

func TestLargeItemsArriveAndLeaveNothingInTheTemporaryFolder(t *testing.T) {
	const size = 2*spool.MemoryBytes + 12345
	sender, out, temporary := testSender(t, Protection{}), tree{}.root(t), t.TempDir()
	_, c := collectNoise(t, size)
	t.Setenv("TMPDIR", temporary)
	text := strings.Repeat("€", spool.MemoryBytes/2)
	if err := c.AddReader(Item{}, strings.NewReader(text)); err != nil {
		t.Fatal(err)
	}
	for folder, protection := range map[string]Protection{"plain": {}, "both": {Signer: testSigner(1), Encrypt: true}} {
		sender.Protection = protection
		sent := must(sender.Send(t.Context(), Draft{Envelope: []byte(testEnvelope), Items: c.Items}, SendOptions{}))
		received := must(Receive(t.Context(), sender.Client, sent.Link, Policy{}, nil))
		for _, want := range []SaveStatus{Created, Unchanged} {
			if saved := must(Save(t.Context(), out, folder, received.Items, SaveOptions{})); saved[0].Status != want {
				t.Errorf("%s: %v, want %s", folder, saved, want)
			}
		}
		if checksum(bytes.NewReader(must(out.ReadFile(folder+"/big")))) != checksum(noise(size)) ||
			string(must(out.ReadFile(folder+"/text-1.txt"))) != text || received.Items[0].Data != nil {
			t.Errorf("%s: the items changed, or were held in memory", folder)
		}
		if left := must(os.ReadDir(temporary)); len(left) > 0 && runtime.GOOS != "windows" {
			t.Errorf("%s: the temporary folder shows %v", folder, left)
		}
		if err := received.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestOnlyALargePadNeedsTheTemporaryFolder(t *testing.T) {
	sender := testSender(t, Protection{})
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	for size, needs := range map[int]bool{1 << 20: false, spool.MemoryBytes: true} {
		draft := Draft{Envelope: []byte(testEnvelope), Items: []Item{{Data: make([]byte, size)}}}
		_, err := Receive(t.Context(), sender.Client,
			must(sender.Send(t.Context(), draft, SendOptions{})).Link, Policy{}, nil)
		if errors.As(err, new(*spool.Error)) != needs || (err != nil) != needs {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

// fickle gives zeros, but changes its last byte once that has been read a number of times.
type fickle struct {
	size      int64
	readsLeft int
}

func (f *fickle) ReadAt(data []byte, offset int64) (int, error) {
	clear(data)
	if offset+int64(len(data)) == f.size {
		f.readsLeft--
		if f.readsLeft < 0 {
			data[len(data)-1] = 1
		}
	}
	return len(data), nil
}

func TestAnItemThatChangesWhileItIsSentMakesNoPad(t *testing.T) {
	sender := testSender(t, Protection{})
	expectChanged := func(item Item) {
		t.Helper()
		_, err := sender.Send(t.Context(), Draft{Envelope: []byte(testEnvelope), Items: []Item{item}}, SendOptions{})
		if changed, ok := errors.AsType[*ChangedError](err); !ok || changed.Name != "big" ||
			errors.Is(err, client.ErrOutcomeUnknown) {
			t.Errorf("%d bytes, encrypted %v: %v", item.Size(), sender.Protection.Encrypt, err)
		}
	}
	for _, sender.Protection.Encrypt = range []bool{false, true} {
		for _, size := range []int64{10, 1 << 20} {
			// The two reads are the one that finds it to be text, and the one that hashes it.
			expectChanged(Item{Path: "big"}.WithSource(&fickle{size, 2}, size))
		}
		for _, newSize := range []int64{10, spool.MemoryBytes + 2} {
			file, c := collectNoise(t, spool.MemoryBytes+1)
			if err := file.Truncate(newSize); err != nil {
				t.Fatal(err)
			}
			expectChanged(c.Items[0])
		}
	}
	if pads := must(sender.Client.Health(t.Context())).Pads.Total; pads != 1 {
		t.Errorf("there are %d pads, with the demo", pads)
	}
}

func TestTextIsKnownWhereverACharacterMeetsTheEndOfABlock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := bytes.Repeat([]byte("a"), pad.MaxBlockBytes-rapid.IntRange(0, 6).Draw(t, "before"))
		tail := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "é", "€", "😀", "\x80", "\xf0\x9f", "\x00"}), 0, 6)
		data = append(data, strings.Join(tail.Draw(t, "tail"), "")...)
		streamed := Item{}.WithSource(bytes.NewReader(data), int64(len(data)))
		if streamed.IsUTF8() != utf8.Valid(data) || streamed.IsReadable() != (Item{Data: data}).IsReadable() {
			t.Fatalf("IsUTF8() = %v, IsReadable() = %v", streamed.IsUTF8(), streamed.IsReadable())
		}
	})
}

func TestItemsThatWouldWasteTooManyBlocksArePacked(t *testing.T) {
	const size = 15*pad.MaxBlockBytes + 1 // Aligned, each takes 16 blocks.
	items := slices.Repeat([]Item{Item{}.WithSource(&fickle{}, size)}, maxAlignedItems)
	if runs := bodyRuns(items); len(runs) != 3 || runs[1].Size() != (maxAlignedItems-1)*size {
		t.Errorf("%d runs", len(runs))
	}
}
