//go:build unix

package file

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"os/exec"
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

func TestSearchCountsShowsContextAndGoesOn(t *testing.T) {
	logs, _ := folder(t, map[string]string{"a": numbered(30), "b/ann@example.org": numbered(12), "c": "none\n"})
	search := agent.Request{Op: agent.FileSearch, Pattern: "line .*2$"}
	counted := search
	counted.Count = true
	logs.Do(counted).Has(t, `"matches":5`, `[["a",3],["b/⟦email:`)
	logs.Do(agent.Request{Op: agent.FileSearch, Path: "a", Pattern: "line [46]$", Context: 1}).Has(t,
		`[["a",3,"line 3",false],["a",4,"line 4",true],["a",5,"line 5",false],["a",6,"line 6",true],`+
			`["a",7,"line 7",false]]`)
	logs.Do(agent.Request{Op: agent.FileSearch, Pattern: "x", From: "12"}).Has(t, "error: from must be")
	logs.Do(agent.Request{Op: agent.FileSearch, Pattern: "x", From: "f00000000_1"}).Has(t, "start again")

	// Whatever stops a search, going on gives each match once.
	for _, limits := range [][3]int{{1, 1000, 0}, {2, 1000, 0}, {200, 100, 0}, {3, 1000, 2}, {200, 200, 3}} {
		logs.Env.Limits.Rows, logs.Env.Limits.Bytes, search.Context = limits[0], limits[1], limits[2]
		var found []string
		for calls := 0; calls == 0 || search.From != "" && calls < 20; calls++ {
			o := logs.Do(search)
			for _, row := range o.Rows {
				if len(row) == 3 || string(row[3]) == "true" {
					found = append(found, string(row[1]))
				}
			}
			search.From = strings.Trim(string(o.Facts["next_from"]), `"`)
		}
		if got := strings.Join(found, " "); got != "2 12 22 2 12" {
			t.Errorf("within %v the matches were %s", limits, got)
		}
	}
}

func TestTableFilesHoweverTheyAreSaved(t *testing.T) {
	const table = "id;Prénom;Salary (EUR)\n1;Zoé;77001\n"
	files := map[string]string{
		"mac.csv": strings.ReplaceAll(table, "\n", "\r"), "excel.csv": strings.ReplaceAll(table, "é", "\xe9"),
		"customers.csv": "id;name;pin\n1;Zoe;77001\n", "bare.csv": "1;Zoe;77001\n1;Zoe;77001\n",
	}
	exports, _ := folder(t, files)
	for name := range files {
		for _, op := range []agent.Op{agent.FileRead, agent.FileTail} {
			exports.Do(agent.Request{Op: op, Path: name}).Has(t, `\n1;⟦field:`).Lacks(t, "Zo", "77001")
		}
	}
	exports.Do(agent.Request{Op: agent.FileSearch, Pattern: "Zo|77001"}).Has(t, `"rows":[]`)
}

func TestAMaskedNameCanBeRead(t *testing.T) {
	logs, _ := folder(t, map[string]string{"lb_10.1.2.3_a.log": "surname=x\n", "x": ""})
	name := strings.Trim(string(logs.Do(agent.Request{Op: agent.FileList}).Lacks(t, "10.1").Rows[0][0]), `"`)
	line := logs.Do(agent.Request{Op: agent.FileRead, Path: name}).Has(t, "surname=⟦field:").Text
	surname := strings.TrimSpace(strings.TrimPrefix(line, "surname="))
	logs.Do(agent.Request{Op: agent.FileRead, Path: surname}).Has(t, "error: a path may hold")
}

func TestTailOfALargeFile(t *testing.T) {
	rows := strings.Repeat(strings.Repeat("x", 1000)+"\tsesame\n", 17<<10)
	logs, _ := folder(t, map[string]string{"log": rows, "dump": "COPY t (a, password) FROM stdin;\n" + rows})
	logs.Do(agent.Request{Op: agent.FileTail, Path: "log", Limit: 2}).Has(t, "sesame").Lacks(t, "truncated")
	logs.Do(agent.Request{Op: agent.FileTail, Path: "dump", Limit: 2}).Has(t, "⟦secret:").Lacks(t, "sesame")
}

// BenchmarkLargeLog times requests on a log of 200 MB, beside grep on the same file.
func BenchmarkLargeLog(b *testing.B) {
	for format, line := range map[string]string{
		"text": "2027-01-02 10:02:01 INFO GET /v1/orders/%[1]d status=200 user=u%[1]d@example.org from 10.1.2.%[2]d\n",
		"json": `{"time":"2027-01-02T10:02:01Z","level":"info","http":{"path":"/v1/orders/%d","status":200},` +
			`"tags":["web"],"client":"10.1.2.%d"}` + "\n",
	} {
		var text strings.Builder
		lines := 0
		for ; text.Len() < 200e6; lines++ {
			fmt.Fprintf(&text, line, lines, lines%256)
		}
		logs, root := folder(b, map[string]string{"big": text.String() + "upstream timeout\n"})
		text.Reset()
		b.Run(format+"/grep", func(b *testing.B) {
			for b.Loop() {
				if _, err := exec.Command("grep", "-n", "upstream timeout", root+"/big").Output(); err != nil {
					b.Fatal(err)
				}
			}
		})
		for name, request := range map[string]agent.Request{
			"search":    {Op: agent.FileSearch, Pattern: "upstream timeout"},
			"any_case":  {Op: agent.FileSearch, Pattern: "(?i)upstream timeout"},
			"mask_all":  {Op: agent.FileSearch, Pattern: "upstream timeout|⟦ip:a{12}⟧"},
			"late_line": {Op: agent.FileRead, Path: "big", Line: lines},
			"tail":      {Op: agent.FileTail, Path: "big"},
		} {
			b.Run(format+"/"+name, func(b *testing.B) {
				for b.Loop() {
					logs.Do(request).Has(b, "upstream timeout")
				}
			})
		}
	}
}
