// Package mcpcmd holds "padlock mcp", which sets up the MCP server.
package mcpcmd

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/mcp"
)

// Command returns "padlock mcp".
func Command() *cobra.Command { return cli.Group("mcp", "Set up the MCP server", configCommand()) }

type mcpHost struct {
	id, name, file string
	// key holds the servers in the host's JSON. It is empty for Codex's TOML.
	key string
	// reference is the format in which the host's JSON names a variable of the host's own environment.
	reference string
	// workdir names the open project, for hosts that start servers elsewhere.
	workdir string
	// otherFile is a second place where the host looks for servers.
	otherFile string
	// allowsComments says that the host reads JSON with comments and trailing commas.
	allowsComments bool
}

var mcpHosts = []mcpHost{{
	id: "claude-code", name: "Claude Code", file: ".mcp.json", otherFile: "~/.claude.json",
	key: "mcpServers", reference: "${%s:-}",
}, {
	id: "codex", name: "Codex", file: "~/.codex/config.toml", otherFile: ".codex/config.toml",
}, {
	id: "cursor", name: "Cursor", file: ".cursor/mcp.json", otherFile: "~/.cursor/mcp.json",
	key: "mcpServers", reference: "${env:%s}", workdir: "${workspaceFolder}", allowsComments: true,
}, {
	id: "vscode", name: "VS Code", file: ".vscode/mcp.json",
	key: "servers", reference: "${env:%s}", workdir: "${workspaceFolder}", allowsComments: true,
}}

func configCommand() *cobra.Command {
	var settings mcp.Settings
	cmd := &cobra.Command{
		Use:   "config [claude-code|codex|cursor|vscode]",
		Short: "Print the set-up for Claude Code, Codex, Cursor and VS Code",
		Long: "Print the set-up of lockermcp for each host. Given one host, print only the text for its file.\n" +
			"It holds every setting that your variables and these flags give. Secrets are named, not printed.",
		Example:   "  padlock mcp config claude-code --as worker --accept-from planner --checks 'go test ./...'",
		ValidArgs: []string{"claude-code", "codex", "cursor", "vscode"},
		Args:      cli.Arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			hosts, err := chooseHosts(args)
			if err != nil {
				return err
			}
			server, err := describeServer(cmd, settings)
			if err != nil {
				return err
			}
			for _, host := range hosts {
				if len(hosts) == 1 {
					cli.Note(cmd, "%s: add this to %s", host.name, host.file)
					fmt.Fprintln(cmd.OutOrStdout(), host.render(server))
				} else {
					fmt.Fprintf(cmd.OutOrStdout(), "# %s: %s\n%s\n\n", host.name, host.file, host.render(server))
				}
			}
			return nil
		},
	}
	shared.BindServer(cmd.Flags(), new([]string), &settings)
	return cmd
}

func chooseHosts(args []string) ([]mcpHost, error) {
	if len(args) == 0 {
		return mcpHosts, nil
	}
	id := strings.ToLower(args[0])
	if i := slices.IndexFunc(mcpHosts, func(h mcpHost) bool { return h.id == id || h.id == id+"-code" }); i >= 0 {
		return mcpHosts[i : i+1], nil
	}
	return nil, fmt.Errorf("unknown host %q; choose claude-code, codex, cursor or vscode", args[0])
}

// findLockermcp gives a full path, since hosts started from a desktop have a short PATH.
func findLockermcp() (command string, installed bool) {
	self, _ := os.Executable()
	for _, candidate := range []string{filepath.Join(filepath.Dir(self), "lockermcp"), "lockermcp"} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, true
		}
	}
	return "lockermcp", false
}

func (h mcpHost) render(server mcpServer) string {
	server.Env = maps.Clone(server.Env)
	if h.workdir != "" && server.Env["LOCKER_WORKDIR"] == "" {
		server.Env["LOCKER_WORKDIR"] = h.workdir
	}
	if h.key == "" {
		return renderTOML(server)
	}
	for _, name := range server.borrowed {
		server.Env[name] = fmt.Sprintf(h.reference, name)
	}
	servers := map[string]map[string]mcpServer{h.key: {"padlock": server}}
	text, _ := json.MarshalIndent(servers, "", "  ") // Strings always encode.
	return string(text)
}

// renderTOML writes Codex's form. Codex gives a server almost no variable that env_vars does not list.
func renderTOML(server mcpServer) string {
	var text strings.Builder
	fmt.Fprintf(&text, "[mcp_servers.padlock]\ncommand = %s\nargs = %s\nenv_vars = %s\n\n[mcp_servers.padlock.env]",
		tomlValue(server.Command), tomlValue(server.Args), tomlValue(slices.Concat(server.borrowed, server.unset)))
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		fmt.Fprintf(&text, "\n%s = %s", name, tomlValue(server.Env[name]))
	}
	return text.String()
}

// tomlValue relies on TOML reading JSON's strings and arrays.
func tomlValue[T string | []string](value T) []byte {
	text, _ := json.Marshal(value) // Strings always encode.
	return text
}
