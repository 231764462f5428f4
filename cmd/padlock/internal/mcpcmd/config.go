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
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/internal/cli"
)

// Command returns "padlock mcp".
func Command() *cobra.Command { return cli.Group("mcp", "Set up the MCP server", configCommand()) }

// mcpServer is how a host starts lockermcp.
type mcpServer struct {
	Type    string            `json:"type"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
}

type mcpHost struct {
	id, name, file string
	// key holds the servers in the host's JSON. It is empty for Codex's TOML.
	key string
	// workdir names the open project, for hosts that start servers elsewhere.
	workdir string
}

var mcpHosts = []mcpHost{
	{"claude-code", "Claude Code", ".mcp.json", "mcpServers", ""},
	{"codex", "Codex", "~/.codex/config.toml", "", ""},
	{"cursor", "Cursor", ".cursor/mcp.json", "mcpServers", "${workspaceFolder}"},
	{"vscode", "VS Code", ".vscode/mcp.json", "servers", "${workspaceFolder}"},
}

func configCommand() *cobra.Command {
	var tools string
	cmd := &cobra.Command{
		Use:       "config [claude-code|codex|cursor|vscode]",
		Short:     "Print the set-up for Claude Code, Codex, Cursor and VS Code",
		Long:      "Print the set-up of lockermcp for each host. Given one host, print only the text for its file.",
		ValidArgs: []string{"claude-code", "codex", "cursor", "vscode"},
		Args:      cli.Arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			hosts, err := chooseHosts(args)
			if err != nil {
				return err
			}
			server, err := describeServer(cmd, tools)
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
	shared.BindDaemon(cmd.Flags())
	cmd.Flags().StringVar(&tools, "tools", "", "the `list` for lockermcp --tools, such as pads,files")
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

func describeServer(cmd *cobra.Command, tools string) (mcpServer, error) {
	daemon, err := connect.Daemon(cmd)
	if err != nil {
		return mcpServer{}, err
	}
	server := mcpServer{
		Type: "stdio", Command: findLockermcp(cmd), Args: []string{},
		Env: map[string]string{"LOCKER_URL": daemon.URL()},
	}
	if daemon.PublicURL() != daemon.URL() {
		server.Env["LOCKER_PUBLIC_URL"] = daemon.PublicURL()
	}
	if tools != "" {
		server.Args = []string{"--tools", tools}
	}
	if os.Getenv("LOCKER_CREATE_TOKEN") != "" {
		cli.Note(cmd, "LOCKER_CREATE_TOKEN is a secret and is not printed; add it to the server's environment yourself")
	}
	return server, nil
}

// findLockermcp gives a full path, since hosts started from a desktop have a short PATH.
func findLockermcp(cmd *cobra.Command) string {
	self, _ := os.Executable()
	for _, candidate := range []string{filepath.Join(filepath.Dir(self), "lockermcp"), "lockermcp"} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	cli.Note(cmd, "lockermcp is not installed; in a clone, "+
		"run 'go install ./cmd/lockermcp' and then this command again")
	return "lockermcp"
}

func (h mcpHost) render(server mcpServer) string {
	if h.workdir != "" {
		server.Env = maps.Clone(server.Env)
		server.Env["LOCKER_WORKDIR"] = h.workdir
	}
	if h.key != "" {
		// always encodes
		text, _ := json.MarshalIndent(map[string]map[string]mcpServer{h.key: {"padlock": server}}, "", "  ")
		return string(text)
	}
	text := fmt.Sprintf("[mcp_servers.padlock]\ncommand = %s\nargs = %s\n\n[mcp_servers.padlock.env]",
		tomlValue(server.Command), tomlValue(server.Args))
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		text += fmt.Sprintf("\n%s = %s", name, tomlValue(server.Env[name]))
	}
	return text
}

// tomlValue relies on TOML reading JSON's strings and arrays.
func tomlValue[T string | []string](value T) []byte {
	text, _ := json.Marshal(value) // always encodes
	return text
}
