package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source"
)

func (s *settings) planSchema(env source.Env, name string) source.Plan {
	return source.Plan{
		Risk:   source.Read,
		Action: "describe " + cmp.Or(name, "every table"),
		Run: func(ctx context.Context, out *source.Output) error {
			db, err := s.open(ctx, env.Secret, false)
			if err != nil {
				return err
			}
			defer db.close()
			catalog, err := newCatalog(ctx, db, s.dialect(), env.Sensitive)
			if err != nil {
				return err
			}
			return writeSchema(catalog, name, out)
		},
	}
}

func writeSchema(c *catalog, name string, out *source.Output) error {
	paths, err := c.db.tables(c.ctx)
	if err != nil {
		return err
	}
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
		t, err := c.db.table(c.ctx, path)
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

func writeTable(c *catalog, t *table, out *source.Output) (fits bool) {
	traced := c.traced(t)
	for i, column := range t.columns {
		sensitive := traced[i].Secret != ""
		if !column.implicit && !out.Row(source.Text(t.label), source.Text(column.name), source.Text(column.dataType),
			source.Bool(column.nullable), source.Bool(column.primaryKey), source.Bool(sensitive)) {
			return false
		}
	}
	return true
}

// findSensitive looks at the names and first rows of every table. Views need no
// look: their columns are traced to these.
func findSensitive(ctx context.Context, db database) (sensitive, notes []string, err error) {
	paths, err := db.tables(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, path := range paths {
		t, err := db.table(ctx, path)
		if err != nil {
			return nil, nil, err
		}
		if t == nil || t.view != "" || t.opaque {
			continue
		}
		t.columns = slices.DeleteFunc(t.columns, func(c column) bool { return c.implicit })
		rows, err := db.sample(ctx, t)
		if ctx.Err() != nil {
			return nil, nil, errors.Join(errors.New("sampling the tables took too long"), ctx.Err())
		}
		if err != nil {
			notes = append(notes,
				fmt.Sprintf("%s could not be sampled (%v); name its sensitive columns with --sensitive", t.label, err))
		}
		for i, c := range t.columns {
			if mask.SensitiveName(c.name) ||
				slices.ContainsFunc(rows, func(row []string) bool { return mask.Detects(row[i]) }) {
				sensitive = append(sensitive, path[1]+"."+c.name)
			}
		}
	}
	if len(paths) == 0 {
		notes = append(notes, "The database shows no tables, so none was sampled.")
	}
	return sensitive, notes, nil
}
