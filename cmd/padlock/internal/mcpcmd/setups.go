package mcpcmd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/pflag"
	"github.com/tailscale/hujson"

	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/mcp"
	"github.com/padlock-kit/padlock/task"
)

// SetUp is a host's entry for lockermcp, or a file of the host's that cannot be read.
type SetUp struct {
	// Host is the host's name, and HostID is the argument that "padlock mcp config" takes for it.
	Host, HostID, File string
	// Member is the name under which the server's task tools act. It is empty if the server has none.
	Member string
	// Fault says why the server would not work.
	Fault error
}

// SetUps finds and checks the entries for lockermcp that apply to a project. A project's files may
// be anyone's, so it runs no command and reaches no address that they name.
func SetUps(project string) (found []SetUp) {
	for _, host := range mcpHosts {
		for _, name := range []string{host.file, host.otherFile} {
			file, err := setting.ExpandPath(name)
			if err != nil {
				continue // The host has no second file, or the user has no home.
			} else if !filepath.IsAbs(file) {
				file = filepath.Join(project, file)
			}
			if slices.ContainsFunc(found, func(s SetUp) bool { return s.File == file }) {
				continue // The project is the home folder.
			}
			servers, err := host.serversIn(file, project)
			setUp := SetUp{Host: host.name, HostID: host.id, File: file, Fault: err}
			if err != nil {
				found = append(found, setUp)
			}
			for _, server := range slices.DeleteFunc(servers, func(s mcpServer) bool { return !s.isOurs() }) {
				setUp.Member, setUp.Fault = server.check(project)
				found = append(found, setUp)
			}
		}
	}
	return found
}

// serversIn reads one of the host's files, which need not exist. It passes over entries of any other shape.
func (h mcpHost) serversIn(file, project string) (servers []mcpServer, _ error) {
	text, err := os.ReadFile(file)
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		return nil, nil
	}
	var document map[string]any
	key := h.key
	if err == nil && key == "" {
		key, err = "mcp_servers", toml.Unmarshal(text, &document)
	} else if err == nil {
		if text, err = hujson.Standardize(append(text, '\n')); err == nil { // VS Code allows comments.
			err = json.Unmarshal(text, &document)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the file cannot be read (%w)", err)
	}
	// Claude Code keeps a project's private servers in the user's file.
	projects, _ := document["projects"].(map[string]any)
	private, _ := projects[project].(map[string]any)
	for _, holder := range []map[string]any{document, private} {
		entries, _ := holder[key].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			var server mcpServer
			entry, _ := json.Marshal(entries[name]) // A value that cannot be encoded is no entry of ours.
			if json.Unmarshal(entry, &server) == nil || server.isOurs() {
				servers = append(servers, server)
			}
		}
	}
	return servers, nil
}

func isLockermcp(command string) bool {
	return strings.TrimSuffix(strings.ToLower(filepath.Base(command)), ".exe") == "lockermcp"
}

// isOurs also matches a launcher that is told to run lockermcp, as the Python package's users wrote it.
func (s mcpServer) isOurs() bool {
	return isLockermcp(s.Command) || slices.ContainsFunc(s.Args, isLockermcp)
}

// check reads the entry's settings as the server would, and returns the name under which it takes tasks.
func (s mcpServer) check(project string) (member string, _ error) {
	if !isLockermcp(s.Command) {
		return "", fmt.Errorf("it starts lockermcp through %.40q, which may be the Python package", s.Command)
	}
	command := s.Command
	if filepath.Base(command) != command && !filepath.IsAbs(command) {
		command = filepath.Join(project, command)
	}
	if _, err := exec.LookPath(command); err != nil && !isReference(command) {
		return "", fmt.Errorf("it starts %.200q, which is not installed", s.Command)
	}
	if slices.ContainsFunc(s.Args, isReference) {
		return "", nil
	}
	var toolsets []string
	var settings mcp.Settings
	flags := pflag.NewFlagSet("lockermcp", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	shared.BindServer(flags, &toolsets, &settings)
	if err := errors.Join(flags.Parse(s.Args), setting.Apply(flags, s.lookUp)); err != nil {
		return "", err
	}
	if err := mcp.CheckToolsets(toolsets); err != nil {
		return "", err
	}
	acting, err := shared.Member(flags, settings.Member())
	isTasks := func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), "tasks") }
	if err != nil || !slices.ContainsFunc(toolsets, isTasks) {
		return "", err
	}
	mailbox, err := task.OpenMailbox(acting)
	if err != nil {
		return "", err
	}
	return mailbox.Name(), nil
}

// lookUp gives a variable as the entry sets it, or else as a host that was started from here would pass it on.
func (s mcpServer) lookUp(variable string) string {
	if value, set := s.Env[variable]; set && !isReference(value) {
		return value
	}
	return os.Getenv(variable)
}

// isReference reports whether a value holds one of the host's own variables, which only the host can fill in.
func isReference(value string) bool { return strings.Contains(value, "${") }
