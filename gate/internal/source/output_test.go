package source_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source"
)

func newOutput(rows, bytes int) *source.Output {
	return source.NewOutput(source.Env{
		Mask: mask.New(nil, mask.Options{}), Limits: source.Limits{Rows: rows, Bytes: bytes},
	})
}

func TestCellsKeepTheirTypesUnlessMasked(t *testing.T) {
	out := newOutput(1, 1000)
	out.Row(source.Cell{}.Hidden(), source.Int(9007199254740993), source.Bool(true), source.Number("NaN"),
		source.Int(4111111111111111), source.Int(7).Hidden(), source.Text("\xff"),
		source.Int(-1<<53), source.Text("x").Secret(), source.Text("id,pin\n1,1234"),
		source.Text(`{"name":"Ann"}`).From("users.data"))
	for i, want := range []string{"null", `"9007199254740993"`, "true", `"NaN"`, `"⟦card:`, `"⟦value:`, `"⟦value:`,
		"-9007199254740992", `"⟦secret:`, `"id,pin\n1,⟦secret:`, `"{\"name\":\"⟦field:`} {
		if got := out.Result().Rows[0][i]; !strings.HasPrefix(string(got), want) || !json.Valid(got) {
			t.Errorf("cell %d is %s, want %s", i, got, want)
		}
	}
	if out.Result().Truncated {
		t.Error("a result that just fits is marked as truncated")
	}
	if out.Row(source.Int(1)) || !out.Result().Truncated {
		t.Error("a row past the bound was taken")
	}
}

func TestCutsComeAfterMasking(t *testing.T) {
	const text = "write to annabel@example.org about it"
	for limit := 1; limit < len(text); limit++ {
		table, lines := newOutput(5, limit), newOutput(5, limit)
		table.Row(source.Text(text))
		if err := lines.Copy(strings.NewReader(text)); err != nil {
			t.Fatal(err)
		}
		cell, line := string(table.Result().Rows[0][0]), lines.Result().Text
		if strings.Contains(cell+line, "ann") || len(line) > limit || len(cell) > limit+2 ||
			!table.Result().Truncated || !lines.Result().Truncated {
			t.Errorf("at %d bytes: cell %s, text %q", limit, cell, line)
		}
	}
}

// Codex cuts the middle out of a reply of more than about 40 KB.
func TestBoundsCountBytesAsJSONSpellsThem(t *testing.T) {
	const bound = 32 << 10
	for _, piece := range []string{`"a":"b",`, "\x1b[0m", "\n", "é"} {
		text := strings.Repeat(piece, bound)
		table, lines := newOutput(5, bound), newOutput(5, bound)
		table.Row(source.Text(text), source.Text(text))
		if err := lines.Copy(strings.NewReader(text)); err != nil {
			t.Fatal(err)
		}
		for _, out := range []*source.Output{table, lines} {
			for _, fact := range []string{"location", "link", "content_type", "retry_after"} {
				out.Fact(fact, source.Text(text))
			}
			if encoded, err := json.Marshal(out.Result()); err != nil || len(encoded) > 39_000 || len(encoded) < bound {
				t.Errorf("%q gave %d bytes, %v", piece, len(encoded), err)
			}
		}
	}
}
