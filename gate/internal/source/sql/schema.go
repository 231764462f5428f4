package sql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
)

func (s *settings) planSchema(env source.Env, p *policy, name string) source.Plan {
	return source.Plan{
		Risk:   source.Read,
		Action: "describe " + cmp.Or(name, "every table"),
		Run: func(ctx context.Context, out *source.Output) error {
			catalog, err := s.connect(ctx, env.Secret, p, false)
			if err != nil {
				return err
			}
			defer catalog.db.Close()
			return writeSchema(catalog, name, out)
		},
	}
}

func writeSchema(c *catalog, name string, out *source.Output) error {
	paths := slices.Clone(c.paths)
	if name != "" {
		paths = slices.DeleteFunc(paths, func(path []string) bool {
			return !strings.EqualFold(path[1], name) && !strings.EqualFold(strings.Join(path, "."), name)
		})
		if len(paths) == 0 {
			return fmt.Errorf("there is no table %q; leave the name out to list them all", name)
		}
	}
	out.Columns("table", "column", "type", "nullable", "primary_key", "sensitive")
	for i, path := range paths {
		t, err := c.listed(path)
		if err != nil {
			return err
		}
		if t != nil && !writeTable(c, t, out) {
			var rest []string
			for _, path := range paths[i:] {
				rest = append(rest, path[1])
			}
			out.Fact("remaining_tables", source.Text(strings.Join(rest, ", ")))
			break
		}
	}
	return nil
}

func writeTable(c *catalog, t *engine.Table, out *source.Output) (fits bool) {
	traced := c.traced(t)
	for i, column := range t.Columns {
		sensitive := traced[i].Sensitive()
		if !column.Implicit && !out.Row(source.Text(t.Label), source.Text(column.Name), source.Text(column.Type),
			source.Bool(column.Nullable), source.Bool(column.PrimaryKey), source.Bool(sensitive)) {
			return false
		}
	}
	return true
}
