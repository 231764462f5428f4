package sql

import (
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
)

// policy decides which names are sensitive. It serves one request, and keeps what
// was learned of the stored values from one connection to the next.
type policy struct {
	sensitive, marked, cleared []string
	// unlinked masks what the agent may have made up. Its pseudonyms match no others.
	unlinked *mask.Masker
	surveys  map[string]survey
}

func newPolicy(env source.Env) *policy {
	return &policy{
		sensitive: env.Sensitive, marked: env.Marked, cleared: env.Cleared,
		unlinked: env.Mask.Unlinked(), surveys: map[string]survey{},
	}
}

// names reports whether a list has a column, or a key inside one, of one of these
// tables. An entry may leave out the start of the name, and may add a schema.
func names(list, tables []string, path ...string) bool {
	end := "." + strings.ToLower(strings.Join(path, "."))
	return slices.ContainsFunc(list, func(entry string) bool {
		entry = "." + strings.ToLower(entry)
		return entry == end || len(path) > 1 && strings.HasSuffix(end, entry) ||
			slices.ContainsFunc(tables, func(table string) bool {
				return strings.HasSuffix(entry, "."+strings.ToLower(table)+end)
			})
	})
}

// judgeColumn applies the profile's lists, and then the defaults. The defaults are
// applied at each request, so they also cover a column that is newer than the profile.
func (p *policy) judgeColumn(t *engine.Table, column engine.Column) mask.Verdict {
	verdict := mask.Classify(column.Name, mask.Context{Parents: t.Path[1:], Siblings: t.ColumnNames()})
	for _, parent := range t.Family {
		if !verdict.Sensitive && parent != t.Path[1] {
			verdict = mask.Classify(column.Name, mask.Context{Parents: []string{parent}})
		}
	}
	switch {
	case names(p.sensitive, t.Family, column.Name):
		verdict.Sensitive = true
	case names(p.cleared, t.Family, column.Name):
		return mask.Verdict{}
	case t.View != "" && slices.ContainsFunc(p.cleared, func(entry string) bool {
		return strings.EqualFold(afterDot(entry), column.Name)
	}):
		return mask.Verdict{} // It may pass on the cleared column. If not, the trace finds what it holds.
	case verdict.Sensitive:
	case column.Binary:
		return mask.Verdict{Sensitive: true, Reason: "holds bytes, which cannot be checked"}
	case p.judgeKeys(t, column.Name, column.Keys).Sensitive:
		return mask.Verdict{Sensitive: true, Reason: "generated from a sensitive key"}
	}
	return verdict
}

// judgeKeys judges a path into a JSON column. What lies under a sensitive key is sensitive.
func (p *policy) judgeKeys(t *engine.Table, column string, keys []string) (verdict mask.Verdict) {
	path := []string{column}
	for _, key := range keys {
		byName := mask.Classify(key, mask.Context{Parents: slices.Concat(t.Path[1:], path)})
		path = append(path, key)
		if names(p.sensitive, t.Family, path...) || byName.Sensitive && !names(p.cleared, t.Family, path...) {
			verdict.Sensitive, verdict.Secret = true, verdict.Secret || byName.Secret
		}
	}
	return verdict
}

// mayBeSensitive judges a name whose table is not known.
func (p *policy) mayBeSensitive(name string) bool {
	return mask.Classify(name, mask.Context{}).Sensitive || slices.ContainsFunc(p.sensitive, func(entry string) bool {
		return strings.HasSuffix("."+strings.ToLower(entry), "."+strings.ToLower(name))
	})
}
