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
		source.Int(4111111111111111), source.Int(7).Hidden(), source.Text("\xff"))
	for i, want := range []string{"null", "9007199254740993", "true", `"NaN"`, `"⟦card:`, `"⟦value:`, `"⟦value:`} {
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
