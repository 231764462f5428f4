//go:build unix

package file

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source/internal/sourcetest"
)

func folder(t testing.TB, files map[string]string) (*sourcetest.Profile, string) {
	root := filepath.Join(t.TempDir(), "root")
	for name, content := range files {
		name = filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700),
			os.WriteFile(name, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return sourcetest.Add(t, LogKind(), "--root", root), root
}

func numbered(count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, "line %d\n", i+1)
	}
	return lines.String()
}

func TestReadsAreMaskedHoweverTheFileIsSaved(t *testing.T) {
	const text = "start\nlogin ada@example.com\n"
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	fmt.Fprint(writer, text)
	writer.Close()
	files := map[string]string{
		"plain": text, "old/1.gz": zipped.String(), "windows": "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"utf16": "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
	}
	logs, _ := folder(t, files)
	for name := range files {
		logs.Do(agent.Request{Op: agent.FileRead, Path: name}).Has(t, `"start\nlogin ⟦email:`)
		logs.Do(agent.Request{Op: agent.FileTail, Path: name, Limit: 1}).Has(t, `"login ⟦email:`)
		logs.Do(agent.Request{Op: agent.FileSearch, Pattern: "^login"}).Has(t, `["`+name+`",2,"login ⟦`)
	}
	logs.Do(agent.Request{Op: agent.FileSearch, Pattern: "ada@"}).Has(t, `"rows":[]`)
	logs.Do(agent.Request{Op: agent.FileSearch, Pattern: "("}).Has(t, "RE2")
	logs.Do(agent.Request{Op: agent.FileList}).Has(t, `["old","folder",`, `["plain","file",28,`)
}

func TestColumnsStayMaskedFarFromTheirHeader(t *testing.T) {
	logs, _ := folder(t, map[string]string{"users.csv": "id,password\n" + strings.Repeat("1,hunter2\n", 15_000)})
	logs.Do(agent.Request{Op: agent.FileRead, Path: "users.csv", Line: 9, Limit: 1}).Has(t, `"1,⟦secret:`)
	logs.Do(agent.Request{Op: agent.FileTail, Path: "users.csv", Limit: 1}).Has(t, `"1,⟦secret:`)
	logs.Do(agent.Request{Op: agent.FileSearch, Pattern: "hunter"}).Has(t, `"rows":[]`)
}

func TestNothingLeadsOutOfTheRoot(t *testing.T) {
	logs, root := folder(t, map[string]string{"../outside": "hidden words", "blob": "hidden\x00words"})
	if err := errors.Join(os.Symlink("../outside", root+"/link"), os.Symlink("..", root+"/up"),
		syscall.Mkfifo(root+"/pipe", 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, op := range Kind().Ops {
		for _, path := range []string{"../outside", filepath.Dir(root) + "/outside", "link", "up/outside",
			"up", "pipe", "blob", "missing"} {
			logs.Do(agent.Request{Op: op, Path: path, Pattern: "."}).Has(t, "error: ")
		}
	}
	logs.Do(agent.Request{Op: agent.FileSearch, Pattern: "hidden"}).Has(t, `"rows":[]`, `"not_searched":"blob"`)
}

func TestBounds(t *testing.T) {
	key := "-----BEGIN PRIVATE KEY-----\n" + strings.Repeat("inner\n", 20) + "-----END PRIVATE KEY-----\n"
	logs, _ := folder(t, map[string]string{"big": numbered(30_000), "key": numbered(30_000) + key})
	logs.Do(agent.Request{Op: agent.FileRead, Path: "big", Line: 7, Limit: 2}).Has(t,
		`"line 7\nline 8\n"`, `"next_line":9`)
	logs.Do(agent.Request{Op: agent.FileTail, Path: "big", Limit: 2}).Has(t,
		`"line 29999\nline 30000\n"`).Lacks(t, "truncated")
	logs.Do(agent.Request{Op: agent.FileTail, Path: "key", Limit: 5}).Has(t, "⟦secret:").Lacks(t, "inner")
	logs.Do(agent.Request{Op: agent.FileSearch, Path: "big", Pattern: "9$", Limit: 1}).Has(t,
		`[["big",9,"line 9"]]`, "truncated")
	logs.Env.Limits.Bytes = 25
	logs.Do(agent.Request{Op: agent.FileTail, Path: "big"}).Has(t, `"line 29999\nline 30000\n"`, "truncated")
	logs.Env.Limits.Time = 0
	logs.Do(agent.Request{Op: agent.FileSearch, Pattern: "x"}).Has(t, "timed_out_in")
}

func BenchmarkSearch(b *testing.B) {
	text := numbered(100_000)
	logs, _ := folder(b, map[string]string{"big": text})
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		logs.Do(agent.Request{Op: agent.FileSearch, Pattern: "line 100000"}).Has(b, "big")
	}
}
