package code

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/test/gittest"
)

// packer writes packs by hand, since git would not write most of these.
type packer struct{ objects [][]byte }

var packedKinds = map[string]byte{"commit": 1, "tree": 2, "blob": 3}

// raw adds an object whose header states the given size.
func (p *packer) raw(kind byte, size uint64, baseID, content []byte) {
	object := bytes.NewBuffer(binary.AppendUvarint([]byte{0x80 | kind<<4 | byte(size&15)}, size>>4))
	object.Write(baseID)
	deflater, _ := zlib.NewWriterLevel(object, zlib.BestSpeed)
	_, _ = deflater.Write(content)
	_ = deflater.Close()
	p.objects = append(p.objects, object.Bytes())
}

func (p *packer) add(kind, content string) (id string) {
	p.raw(packedKinds[kind], uint64(len(content)), nil, []byte(content))
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "%s %d\x00%s", kind, len(content), content)))
}

func entry(mode, name, id string) string {
	binaryID, _ := hex.DecodeString(id)
	return mode + " " + name + "\x00" + string(binaryID)
}

func (p *packer) commit(tree, parent string) string {
	const who = " a <a@example.com> 1 +0000\n"
	return p.add("commit", "tree "+tree+"\nparent "+parent+"\nauthor"+who+"committer"+who+"\nwork\n")
}

// nest returns a tree that expands to width to the power of depth files.
func (p *packer) nest(content string, width, depth int) string {
	id, mode := p.add("blob", content), "100644"
	for range depth {
		var entries string
		for i := range width {
			entries += entry(mode, fmt.Sprintf("%03d", i), id)
		}
		id, mode = p.add("tree", entries), "40000"
	}
	return id
}

func (p *packer) bytes() []byte {
	pack := binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(p.objects)))
	pack = append(pack, slices.Concat(p.objects...)...)
	sum := sha1.Sum(pack)
	return append(pack, sum[:]...)
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// importInto sends the pack as a bundle that would like to move the main branch.
func (p *packer) importInto(t *testing.T, repo gittest.Repo, tip, base string) error {
	bundle := append([]byte("# v2 git bundle\n"+tip+" refs/heads/main\n"+tip+" refs/tags/v1\n\n"), p.bytes()...)
	return ImportBundle(t.Context(), git.Repo{Dir: repo.Dir}, section(bundle), tip, base)
}

func filesIn(t *testing.T, dir string) (names []string) {
	if err := filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return names
}

func TestHostileBundlesLeaveNothing(t *testing.T) {
	repo := gittest.New(t)
	base := repo.Commit(map[string]string{"a": "a"})
	folder := func(name string) func(*packer) string {
		return func(p *packer) string { return p.add("tree", entry("40000", name, p.nest("x", 1, 1))) }
	}
	beside := func(add func(*packer)) func(*packer) string {
		return func(p *packer) string { add(p); return p.nest("x", 1, 1) }
	}
	deltas := func(count int, result uint64) func(*packer) string {
		return beside(func(p *packer) {
			delta := binary.AppendUvarint([]byte{1}, result)
			for range count {
				p.raw(deltaByID, uint64(len(delta)), make([]byte, sha1.Size), delta)
			}
		})
	}
	before := filesIn(t, repo.Dir)
	for _, test := range []struct {
		name, want string
		tree       func(*packer) string
	}{
		{".git", "hasDotgit", folder(".git")},
		{".git in other letters", "hasDotgit", folder(".GiT")},
		{"a parent folder", "hasDotdot", folder("..")},
		{"a missing object", "git says", func(p *packer) string {
			return p.add("tree", entry("100644", "a", strings.Repeat("1", 40)))
		}},
		{"a tree bomb", "files and folders", func(p *packer) string { return p.nest("x", 10, 10) }},
		{"deep folders", "nested", func(p *packer) string { return p.nest("x", 1, 200) }},
		{"one file many times", "of files", func(p *packer) string {
			return p.nest(strings.Repeat("x", 1<<20), 50, 2)
		}},
		{"a zip bomb", "an object of more", beside(func(p *packer) { p.raw(3, 1<<40, nil, nil) })},
		{"a false size", "stated size", beside(func(p *packer) { p.raw(3, 1, nil, make([]byte, 1<<20)) })},
		{"a delta bomb", "an object of more", deltas(1, 1<<40)},
		{"many deltas", "unpacks to more", deltas(5, MaxObjectBytes)},
		{"a stray commit", "no part of the work", beside(func(p *packer) { p.commit(p.nest("y", 10, 10), base) })},
	} {
		var p packer
		err := p.importInto(t, repo, p.commit(test.tree(&p), base), base)
		if !errors.Is(err, ErrBadCode) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want a refusal with %q", test.name, err, test.want)
		}
		if after := filesIn(t, repo.Dir); !slices.Equal(before, after) {
			t.Fatalf("%s left files behind: %q", test.name, after)
		}
	}
}

func TestImportSetsNoRefAndAllowsWhatTheBaseHas(t *testing.T) {
	repo := gittest.New(t)
	base := repo.Commit(map[string]string{"a": "a"})
	refs := repo.Git("for-each-ref")
	// Each commit adds over half of the limit, so the second is within it only beside its base.
	var entries string
	for _, name := range []string{"a", "b"} {
		var p packer
		entries += entry("40000", name, p.nest(strings.Repeat(name, 1<<20), 35, 2))
		tip := p.commit(p.add("tree", entries), base)
		if err := p.importInto(t, repo, tip, base); err != nil {
			t.Fatal(err)
		}
		base = tip
	}
	if got := repo.Git("for-each-ref"); got != refs {
		t.Errorf("the refs are now %s", got)
	}
}

func TestScannerPassesWholePacksOnly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		var p packer
		for range 1 + random.IntN(4) {
			content := make([]byte, random.IntN(forwardBytes))
			_, _ = rand.NewChaCha8([32]byte{byte(len(content))}).Read(content)
			p.add("blob", string(content))
		}
		pack := p.bytes()
		var out bytes.Buffer
		if err := forward(&out, section(pack), sha1.Size); err != nil || !bytes.Equal(out.Bytes(), pack) {
			t.Fatalf("passed %d of %d bytes: %v", out.Len(), len(pack), err)
		}
		if err := forward(io.Discard, section(pack[:random.IntN(len(pack))]), sha1.Size); !errors.Is(err, ErrBadCode) {
			t.Fatalf("a pack that was cut short gave %v", err)
		}
	}
}

func FuzzScanner(f *testing.F) {
	var p packer
	p.nest("x", 2, 2)
	p.raw(deltaByOffset, 2, []byte{9}, []byte{1, 1})
	f.Add(p.bytes())
	f.Fuzz(func(t *testing.T, pack []byte) {
		var out bytes.Buffer
		err := forward(&out, section(pack), sha1.Size)
		if !bytes.HasPrefix(pack, out.Bytes()) || err == nil && out.Len() != len(pack) ||
			err != nil && !errors.Is(err, ErrBadCode) {
			t.Fatalf("passed %d of %d bytes: %v", out.Len(), len(pack), err)
		}
	})
}

func count(trees map[string]string, root string) (treeSize, error) {
	counter := treeCounter{known: map[string]treeSize{}, read: func(_, id string) ([]byte, error) {
		return []byte(trees[id]), nil
	}}
	return counter.size(root, 0)
}

func TestTreeCounterAgreesWithExpansion(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	id := func(n int) string { return fmt.Sprintf("%040x", n) }
	for range 100 {
		const last = 6
		trees, paths := map[string]string{}, make([][]string, last+1)
		for n := 1; n <= last; n++ {
			for i := range random.IntN(5) {
				name, child := strings.Repeat("n", i+1), random.IntN(n)
				trees[id(n)] += entry([]string{"100644", "40000"}[min(child, 1)], name, id(child))
				paths[n] = append(paths[n], name)
				for _, below := range paths[child] {
					paths[n] = append(paths[n], name+"/"+below)
				}
			}
		}
		want := treeSize{entries: len(paths[last])}
		for _, path := range paths[last] {
			want.depth, want.pathBytes = max(want.depth, strings.Count(path, "/")+1), want.pathBytes+len(path)+1
		}
		if got, err := count(trees, id(last)); err != nil || got != want {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func FuzzTreeCounter(f *testing.F) {
	a, b := strings.Repeat("61", sha1.Size), strings.Repeat("62", sha1.Size)
	f.Add(entry("40000", "x", b), entry("100644", "y", a))
	f.Add(entry("40000", "x", b), entry("40000", "y", a))
	f.Fuzz(func(t *testing.T, first, second string) {
		size, err := count(map[string]string{a: first, b: second}, a)
		if err == nil && size.entries > MaxEntries || err != nil && !errors.Is(err, ErrBadCode) {
			t.Fatalf("got %+v, %v", size, err)
		}
	})
}
