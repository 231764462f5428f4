// Package clitest holds a program's help and its part of the manual to its commands and flags.
package clitest

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/shell"
	"github.com/padlock-kit/padlock/internal/test/testbin"
)

var generate = flag.Bool("generate", false, "write the tables of docs/settings.md")

// commands lists a command and all below it, parents first.
func commands(root *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{root}
	for _, child := range root.Commands() {
		all = append(all, commands(child)...)
	}
	return all
}

// afterTheCall matches the shell's syntax from which a line no longer holds the call's own words.
var afterTheCall = regexp.MustCompile(`\s+(#|\||&&|>|<)\s.*|\)$`)

// CheckExamples requires an example of each command that does work, and requires that the program
// accept each call in it. newRoot builds the program's commands.
func CheckExamples(t *testing.T, newRoot func() *cobra.Command) {
	root := newRoot()
	for _, cmd := range commands(root) {
		if cmd.Hidden || cmd.HasSubCommands() && cmd.Example == "" {
			continue
		}
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of its own", cmd.CommandPath())
		}
		for line := range strings.Lines(strings.ReplaceAll(cmd.Example, "\\\n", "")) {
			if _, call, found := strings.Cut(" "+line, " "+root.Name()+" "); found {
				if err := accepts(newRoot(), afterTheCall.ReplaceAllString(strings.TrimSpace(call), "")); err != nil {
					t.Errorf("the example %q: %v", strings.TrimSpace(line), err)
				}
			}
		}
	}
}

func accepts(root *cobra.Command, call string) error {
	words, err := shell.Split(strings.NewReplacer("$", "", "~", "home").Replace(call))
	if err != nil {
		return err
	}
	cmd, words, err := root.Find(words)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(words); err != nil {
		return err
	}
	return cmp.Or(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateFlagGroups(), cmd.ValidateRequiredFlags())
}

// CheckSettings compares the program's table in docs/settings.md with its flags or, given -generate, writes it.
func CheckSettings(t *testing.T, root *cobra.Command) {
	name := filepath.Join(testbin.Root(), "docs", "settings.md")
	page, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	opening := "<!-- Generated from the flags of " + root.Name() + ". -->\n"
	before, rest, found := strings.Cut(string(page), opening)
	if !found {
		t.Fatalf("docs/settings.md lacks the line %s", opening)
	}
	printed, after, _ := strings.Cut(rest, "\n\n")
	table := settingsTable(root)
	if *generate {
		if err := os.WriteFile(name, []byte(before+opening+table+"\n\n"+after), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if printed != table {
		t.Errorf("docs/settings.md is out of date; run: go test ./cmd/%s -run Settings -generate", root.Name())
	}
}

// server is how the table names "padlock mcp config", which takes the flags of lockermcp in order to pass them on.
var server = strings.NewReplacer("padlock mcp config", "lockermcp")

// settingsTable has a row for each variable, in the words of lockermcp or else of the first command that reads it.
func settingsTable(root *cobra.Command) string {
	type row struct {
		flag         *pflag.Flag
		users, names []string
	}
	var variables []string
	rows := map[string]*row{}
	for _, cmd := range commands(root) {
		user := server.Replace(cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			variable := setting.Variable(f)
			if variable == "" {
				return
			} else if rows[variable] == nil {
				variables, rows[variable] = append(variables, variable), &row{flag: f}
			}
			r := rows[variable]
			r.users, r.names = append(r.users, user), append(r.names, "--"+f.Name)
			if user == "lockermcp" {
				r.flag = f
			}
		})
	}
	lines := []string{"| Variable | Flag | Meaning |", "|---|---|---|"}
	for _, variable := range variables {
		r := rows[variable]
		names, meaning := slices.Compact(slices.Sorted(slices.Values(r.names))), setting.Meaning(r.flag)
		if len(r.users) == 1 && r.users[0] != root.Name() {
			names[0] = strings.TrimPrefix(r.users[0], root.Name()+" ") + " " + names[0]
		}
		if !slices.Contains([]string{"", "0", "false", "[]"}, r.flag.DefValue) {
			meaning += " (default " + strings.Trim(r.flag.DefValue, "[]") + ")"
		}
		meaning = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`, "~", `\~`, "$", `\$`).Replace(meaning)
		lines = append(lines, fmt.Sprintf("| `%s` | `%s` | %s |", variable, strings.Join(names, "`, `"), meaning))
	}
	return strings.Join(lines, "\n")
}
