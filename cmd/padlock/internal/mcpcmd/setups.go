package mcpcmd

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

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
	Host, File string
	// Member is the name under which the server's task tools act. It is empty if the server has none.
	Member string
	// AcceptFrom lists the names whose tasks it takes.
	AcceptFrom []string
	// Unchecked says that only the command could be checked, and not its settings.
	Unchecked bool
	// Fault says why the server would not work, and what to change.
	Fault error
}

// SetUps finds and checks the entries for lockermcp that apply to a host started in any of these folders. A
// project's files may be anyone's, so it runs no command and reaches no address that they name.
func SetUps(folders ...string) (found []SetUp) {
	read := map[string]bool{}
	for _, host := range mcpHosts {
		for _, name := range []string{host.file, host.otherFile} {
			for _, folder := range folders {
				file, err := setting.ExpandPath(name)
				if !filepath.IsAbs(file) {
					file = filepath.Join(folder, file)
				}
				if err == nil && !read[file] { // The host may have no second file, and the user no home.
					found, read[file] = append(found, host.setUpsIn(file, folder, folders)...), true
				}
			}
		}
	}
	return found
}

func (h mcpHost) setUpsIn(file, project string, folders []string) (found []SetUp) {
	document, err := h.read(file)
	if err != nil {
		return []SetUp{{Host: h.name, File: file, Fault: fmt.Errorf("the file cannot be read (%w); correct it", err)}}
	}
	// Claude Code keeps a project's private servers in the user's file.
	projects, _ := document["projects"].(map[string]any)
	holders := []map[string]any{document}
	for _, folder := range slices.Compact(slices.Clone(folders)) {
		private, _ := projects[folder].(map[string]any)
		holders = append(holders, private)
	}
	ownKey := cmp.Or(h.key, codexKey)
	for _, holder := range holders {
		for _, key := range []string{"mcpServers", "servers", codexKey} {
			entries, _ := holder[key].(map[string]any)
			for _, name := range slices.Sorted(maps.Keys(entries)) {
				var server mcpServer
				entry, _ := json.Marshal(entries[name]) // A value that cannot be encoded is no entry of ours.
				misshapen := json.Unmarshal(entry, &server)
				setUp := SetUp{Host: h.name, File: file}
				switch {
				case !server.isOurs():
					continue
				case key != ownKey:
					setUp.Fault = fmt.Errorf("the entry is under %q; rename that to %q", key, ownKey)
				case misshapen != nil:
					setUp.Fault = errors.New("write its args as a list of strings, and each value in env as a string")
				default:
					setUp.Fault = server.check(project, &setUp)
				}
				found = append(found, setUp)
			}
		}
	}
	return found
}

const codexKey = "mcp_servers"

// read parses one of the host's files, which need not exist.
func (h mcpHost) read(file string) (document map[string]any, _ error) {
	text, err := os.ReadFile(file)
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return nil, nil
	case err != nil || len(text) == 0:
		return nil, err
	case h.key == "":
		err = toml.Unmarshal(text, &document)
		return document, err
	case h.allowsComments:
		if text, err = hujson.Standardize(append(text, '\n')); err != nil {
			return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
		}
	}
	err = json.Unmarshal(text, &document)
	return document, err
}

// ourName matches the program, and the Python package with any version or extras.
var ourName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^lockermcp(\.exe|[@=<>~\[].*)?$`)
})

func isLockermcp(command string) bool { return ourName().MatchString(filepath.Base(command)) }

// pythonLauncher matches the commands with which the Python package's users started it.
var pythonLauncher = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(uvx?|pipx|python[\d.]*)(\.exe)?$`)
})

// isOurs also matches another program that is told to run lockermcp.
func (s mcpServer) isOurs() bool {
	return isLockermcp(s.Command) || slices.ContainsFunc(s.Args, isLockermcp)
}

// check reads the entry's settings as the server would, and fills in what they say about tasks.
func (s mcpServer) check(project string, setUp *SetUp) error {
	err := s.checkCommand(project)
	// Settings that pass through another program, such as docker or ssh, or that the host fills in, cannot be judged.
	setUp.Unchecked = !isLockermcp(s.Command) || slices.ContainsFunc(s.Args, isReference)
	if err != nil || setUp.Unchecked {
		return err
	}
	var toolsets []string
	var settings mcp.Settings
	flags := pflag.NewFlagSet("lockermcp", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	shared.BindServer(flags, &toolsets, &settings)
	err = cmp.Or(flags.Parse(s.Args), setting.Apply(flags, s.lookUp), s.checkVariables(flags))
	if err := cmp.Or(err, mcp.CheckToolsets(toolsets)); err != nil {
		return err
	}
	if filepath.IsAbs(settings.Workdir) {
		if _, err := task.ProjectDir(settings.Workdir); err != nil {
			return fmt.Errorf("%w; correct LOCKER_WORKDIR in its env", err)
		}
	}
	acting, err := shared.Member(flags, settings.Member())
	isTasks := func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), "tasks") }
	if err != nil || !slices.ContainsFunc(toolsets, isTasks) {
		return err
	}
	mailbox, err := task.OpenMailbox(acting)
	if errors.Is(err, task.ErrWhichName) {
		return fmt.Errorf("%s; set PADLOCK_AS in its env", err.Error())
	} else if err == nil {
		setUp.Member, setUp.AcceptFrom = mailbox.Name(), settings.AcceptFrom
	}
	return err
}

func (s mcpServer) checkCommand(project string) error {
	installed, _ := findLockermcp()
	if pythonLauncher().MatchString(filepath.Base(s.Command)) {
		return fmt.Errorf("it starts lockermcp through %.40q, which runs the Python package; "+
			"set its command to %q, and remove its args", s.Command, installed)
	}
	command := s.Command
	if filepath.Base(command) != command && !filepath.IsAbs(command) {
		command = filepath.Join(project, command)
	}
	if _, err := exec.LookPath(command); err != nil && !isReference(command) {
		return fmt.Errorf("it starts %.200q, which is not installed; set its command to %q", s.Command, installed)
	}
	return nil
}

// checkVariables finds a misspelt variable, which would leave its setting off without a word.
func (s mcpServer) checkVariables(flags *pflag.FlagSet) error {
	known := append([]string{shared.MemberVariable}, pathVariables...)
	flags.VisitAll(func(flag *pflag.Flag) { known = append(known, setting.Variable(flag)) })
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		upper := strings.ToUpper(name)
		if ours := strings.HasPrefix(upper, "PADLOCK_") || strings.HasPrefix(upper, "LOCKER_"); ours &&
			!slices.Contains(known, name) {
			return fmt.Errorf("lockermcp has no setting %.64q; 'lockermcp --help' lists them", name)
		}
	}
	return nil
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
