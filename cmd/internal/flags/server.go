package flags

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/shell"
	"github.com/padlock-kit/padlock/mcp"
	"github.com/padlock-kit/padlock/task"
)

// BindServer defines every setting of lockermcp. "padlock mcp config" binds the same
// flags and prints those in force, so a setting that is added here reaches every host.
func BindServer(set *pflag.FlagSet, toolsets *[]string, s *mcp.Settings) {
	set.StringSliceVar(toolsets, "tools", []string{"pads"},
		"toolsets to serve, separated by commas: "+strings.Join(mcp.ToolsetNames(), ", "))
	setting.BindEnv(set, "tools", "LOCKER_TOOLS")
	BindDaemon(set)
	BindCreateToken(set)
	BindWriter(set, &s.Writer)
	BindReader(set, &s.Reader)
	BindAcceptFrom(set, "accept-from", &s.AcceptFrom)
	setting.Define(set, (*checkList)(&s.Checks), "checks", "PADLOCK_CHECKS",
		"tasks: the only commands that a model may name or run as a check, separated by semicolons")
	set.BoolVar(&s.AllowMerge, "allow-merge", false, "tasks: let a model merge a result that has passed its review")
	setting.BindEnv(set, "allow-merge", "PADLOCK_ALLOW_MERGE")
	setting.Define(set, setting.Duration(&s.Lease), "lease", "PADLOCK_LEASE",
		"tasks: how long a claim outlasts the model's last call (default 1h)")
	setting.Define(set, setting.Text(&s.From), "from", "PADLOCK_FROM",
		"the `agent` that a link names as its writer, unless the call names one")
	setting.Define(set, (*linkHosts)(&s.AllowedHosts), "allowed-hosts", "LOCKER_ALLOWED_HOSTS",
		"other daemons whose links may be followed, separated by commas")
	setting.Define(set, setting.Path(&s.Workdir), "workdir", "LOCKER_WORKDIR",
		"the only `folder` whose files may be sent, saved or locked (default: the host's project)")
	setting.Define(set, setting.Path(&s.Project), "project", "PADLOCK_PROJECT",
		"a `folder` in the project whose file locks are meant")
	setting.Define(set, setting.Text(&s.Actor), "actor", "PADLOCK_ACTOR",
		"the `name` in the history of file locks (default: the user's, or an MCP host's and its process id)")
	setting.Define(set, setting.Path(&s.GateSocket), "gate-socket", agent.SocketVariable,
		"the socket of the gate's console (default: the one in $"+agent.DirVariable+")")
}

// checkList is a flag that lists commands, each as its words.
type checkList [][]string

func (c *checkList) Type() string { return "commands" }

func (c *checkList) String() string {
	commands := make([]string, len(*c))
	for i, words := range *c {
		commands[i] = shell.Quote(words...)
	}
	return strings.Join(commands, "; ")
}

// Set ends a command at each semicolon or line end before which it is whole, so one in quotes is part of a word.
func (c *checkList) Set(list string) (err error) {
	start := 0
	for end, r := range list + ";" {
		if r != ';' && r != '\n' {
			continue
		}
		var words []string
		if command := strings.TrimSpace(list[start:end]); command != "" {
			if words, err = task.SplitCheck(command); err != nil {
				continue
			}
			*c = append(*c, words)
		}
		start = end + 1
	}
	return err
}

// linkHosts is a flag that lists the base URLs of daemons.
type linkHosts []string

func (h *linkHosts) String() string { return strings.Join(*h, ",") }
func (h *linkHosts) Type() string   { return "hosts" }

// Set takes base URLs and bare hosts, which stand for HTTPS.
func (h *linkHosts) Set(list string) error {
	for entry := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if strings.Contains(entry, "*") {
			return fmt.Errorf("%q is a pattern; name each host", entry)
		}
		if !strings.Contains(entry, "://") {
			entry = "https://" + entry
		}
		daemon, err := client.NormalizeURL(entry)
		if err != nil {
			return fmt.Errorf("each entry %w", err)
		}
		*h = append(*h, daemon)
	}
	return nil
}
