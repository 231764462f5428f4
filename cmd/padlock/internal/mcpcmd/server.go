package mcpcmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/client"
	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/keys"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/mcp"
	"github.com/padlock-kit/padlock/task"
)

// mcpServer is how a host starts lockermcp.
type mcpServer struct {
	Type    string            `json:"type"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`

	// borrowed names the variables in force whose values the host must take from its own environment.
	borrowed []string
	// unset names the other variables that the server would read.
	unset []string
}

var (
	// secretName matches the variable of a setting that is never printed, unless it names a file.
	secretName = regexp.MustCompile(`TOKEN|SECRET|PASSWORD|KEY|MEMBER`)
	// pathVariables move files that the server uses, and have no flag.
	pathVariables = []string{agent.DirVariable, "XDG_STATE_HOME", "XDG_CONFIG_HOME", "SSL_CERT_FILE"}
	// sessionVariables change from one login to the next, or may hold a password.
	sessionVariables = []string{
		"SSH_AUTH_SOCK", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy",
	}
)

// describeServer returns a server that has the settings of this command.
func describeServer(cmd *cobra.Command, settings mcp.Settings) (mcpServer, error) {
	member, err := shared.Member(cmd.Flags(), settings.Member())
	if err != nil {
		return mcpServer{}, err
	}
	config := member.Client
	daemon, err := client.New(config)
	if err != nil {
		return mcpServer{}, err
	}
	switch mailbox, err := task.OpenMailbox(member); {
	case err == nil:
		daemon = mailbox.Client()
		offerTasks(cmd, settings)
	case errors.Is(err, task.ErrWhichName):
		return mcpServer{}, fmt.Errorf("%w; a server acts under one", err)
	case !errors.Is(err, task.ErrNotJoined):
		return mcpServer{}, err
	}
	command, installed := findLockermcp()
	if !installed {
		cli.Note(cmd, "lockermcp is not installed; in a clone, "+
			"run 'go install ./cmd/lockermcp' and then this command again")
	}
	server := mcpServer{Type: "stdio", Command: command, Args: []string{}, Env: map[string]string{}}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		name := setting.Variable(flag)
		switch {
		case name == "" || flag.Name == "url":
		case !flag.Changed && !isSet(name):
			server.unset = append(server.unset, name)
		case flag.Name == "public-url":
			server.Env[name] = config.PublicURL
		case flag.Value.Type() == "path" || !secretName.MatchString(name):
			server.add(flag)
		case !flag.Changed && !shared.EnvironmentNames(daemon.URL()):
			server.Env[name] = "" // The secret is another daemon's, and the host must not pass it on.
		default:
			server.borrow(cmd, name)
		}
	})
	server.Env["LOCKER_URL"] = daemon.URL()
	if isSet(shared.MemberVariable) {
		server.borrow(cmd, shared.MemberVariable)
	} else {
		server.unset = append(server.unset, shared.MemberVariable)
	}
	if _, err := keys.ParseRecipients(settings.Writer.Recipients); err != nil {
		return mcpServer{}, err // A private key that was given by mistake must not be printed.
	}
	for _, name := range pathVariables {
		if !isSet(name) {
			server.unset = append(server.unset, name)
			continue
		}
		path, err := setting.ExpandPath(os.Getenv(name))
		if err != nil {
			return mcpServer{}, err
		}
		server.Env[name] = absolute(path)
	}
	server.unset = append(server.unset, sessionVariables...)
	return server, nil
}

// offerTasks adds the tasks toolset for a user who has joined, unless that user has chosen the toolsets.
func offerTasks(cmd *cobra.Command, settings mcp.Settings) {
	if tools := cmd.Flags().Lookup("tools"); !tools.Changed && !isSet(setting.Variable(tools)) {
		_ = cmd.Flags().Set(tools.Name, "pads,tasks") // Any list of words is taken.
	}
	if len(settings.AcceptFrom) == 0 && len(settings.Checks) == 0 {
		cli.Note(cmd, "for tasks about code, add --checks 'COMMAND', and --accept-from NAME for a worker "+
			"or --allow-merge for a planner")
	}
}

func (s *mcpServer) borrow(cmd *cobra.Command, secret string) {
	s.borrowed = append(s.borrowed, secret)
	cli.Note(cmd, "%s is a secret and is not printed; set it where the host starts", secret)
}

func isSet(variable string) bool { return strings.TrimSpace(os.Getenv(variable)) != "" }

// add passes a setting on in its variable or, since a variable holds one value, a list as arguments.
func (s *mcpServer) add(flag *pflag.Flag) {
	values := []string{flag.Value.String()}
	list, isList := flag.Value.(interface{ GetSlice() []string })
	if isList {
		values = list.GetSlice()
	}
	switch {
	case flag.Value.Type() == "path" && len(values) == 1:
		s.Env[setting.Variable(flag)] = absolute(values[0])
	case flag.Value.Type() == "path":
		for _, value := range values {
			s.Args = append(s.Args, "--"+flag.Name, absolute(value))
		}
	case isList:
		s.Args = append(s.Args, "--"+flag.Name, strings.Join(values, ","))
	default:
		s.Env[setting.Variable(flag)] = values[0]
	}
}

// absolute makes a path mean the same in the folder where the host starts the server.
func absolute(value string) string {
	if path, err := filepath.Abs(value); err == nil && keys.NamesFile(value) {
		return path
	}
	return value
}
