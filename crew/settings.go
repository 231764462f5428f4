package crew

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/padlock-kit/padlock/crew/internal/egress"

	"github.com/padlock-kit/padlock/crew/internal/model"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// The limits of a container whose settings name none.
const (
	DefaultMemoryBytes = 4 << 30
	DefaultProcesses   = 1024
	DefaultTimeout     = time.Hour
	// leastMemoryBytes leaves room for the relay and git.
	leastMemoryBytes = 64 << 20
)

// Settings describe a crew. They hold no secret.
type Settings struct {
	// Name is the member that the crew works as.
	Name string `json:"name"`
	// From names the members whose tasks are run, besides the crew's own.
	From  []string `json:"from"`
	Image string   `json:"image"`
	// Agent is claude, codex, gemini, or a command for sh.
	Agent string `json:"agent"`
	// Repo is the host's checkout that the tower and allowances act on. It also supplies the base of a
	// task that brings no code.
	Repo string `json:"repo,omitempty"`
	// Gate lets agents reach the gate's console.
	Gate bool `json:"gate"`
	// Relay is a padlock that was built for the image's system. If it is empty, that is this program.
	Relay       string `json:"relay,omitempty"`
	MemoryBytes int64  `json:"memory_bytes"`
	Processes   int    `json:"processes"`
	// Timeout, such as "90m", bounds each agent and each check. A tower gets [towerTimeouts] times as long.
	Timeout string         `json:"timeout"`
	Model   model.Settings `json:"model"`
}

const (
	folderName   = "crew"
	settingsFile = "settings.json"
)

// Folder makes the crew's private folder inside a state folder, and returns it. "" is the default state folder.
func Folder(stateDir string) (string, error) { return handoff.OpenState(stateDir).Folder(folderName) }

// ErrNoSettings means that no crew has been set up in this state folder.
var ErrNoSettings = errors.New("no crew has been set up")

// LoadSettings reads the settings in a crew's folder.
func LoadSettings(dir string) (s Settings, err error) {
	name := filepath.Join(dir, settingsFile)
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return s, ErrNoSettings
	} else if err != nil {
		return s, err
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return s, fmt.Errorf("%s is UTF-16 or binary; save it as UTF-8", name)
	}
	err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &s,
		json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true))
	if err == nil {
		err = s.complete()
	}
	if err != nil {
		return s, fmt.Errorf("%s: %w; mend it, or set the crew up again", name, err)
	}
	return s, nil
}

// complete fills in the defaults, and checks what needs no other program.
func (s *Settings) complete() (err error) {
	s.MemoryBytes, s.Processes = cmp.Or(s.MemoryBytes, DefaultMemoryBytes), cmp.Or(s.Processes, DefaultProcesses)
	s.Timeout, s.Agent = cmp.Or(s.Timeout, DefaultTimeout.String()), strings.TrimSpace(s.Agent)
	for i, name := range s.From {
		if s.From[i], err = pad.ParseName(strings.TrimSpace(name)); err != nil {
			return err
		}
	}
	timeout, err := setting.ParseDuration(s.Timeout)
	switch {
	case err != nil:
		return fmt.Errorf("the timeout: %w", err)
	case s.Image == "" || s.Agent == "":
		return errors.New("a crew needs an image and an agent (--image and --agent)")
	case len(s.From) >= pad.MaxTakeFromNames:
		return fmt.Errorf("a crew takes the tasks of at most %d other members", pad.MaxTakeFromNames-1)
	case timeout <= 0 || s.Processes < 32 || s.MemoryBytes < leastMemoryBytes:
		return errors.New("a container needs some time, at least 32 processes and at least 64 MiB of memory")
	}
	return nil
}

func (s Settings) timeout() time.Duration {
	timeout, _ := setting.ParseDuration(s.Timeout) // complete has checked it.
	return timeout
}

// Init pins the members whose tasks are to be run, and saves the settings. It returns those members.
func Init(ctx context.Context, member task.Settings, s Settings) (pinned []task.Colleague, err error) {
	mailbox, err := task.OpenMailbox(member)
	if err != nil {
		return nil, err
	}
	s.Name = mailbox.Name()
	if err := s.complete(); err != nil {
		return nil, err
	}
	if s.Repo != "" {
		top, err := git.Repo{Dir: s.Repo}.Line(ctx, "rev-parse", "--show-toplevel")
		if err != nil {
			return nil, fmt.Errorf("%s is not a git checkout: %w", s.Repo, err)
		}
		s.Repo = filepath.FromSlash(top)
	}
	if s.Relay != "" {
		if s.Relay, err = filepath.Abs(s.Relay); err != nil {
			return nil, err
		}
	}
	for _, name := range s.From {
		colleague, err := mailbox.Meet(ctx, name)
		if err != nil {
			return nil, err
		}
		pinned = append(pinned, colleague)
	}
	dir, err := Folder(member.Writer.StateDir)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(s, jsontext.WithIndent("  "))
	if err != nil {
		return nil, err
	}
	return pinned, durable.WriteFile(filepath.Join(dir, settingsFile), append(text, '\n'))
}

// Egress is the list of hosts that agents may reach, and the record of what they were refused.
type Egress = egress.List

// OpenEgress returns the list of the crew in dir. A change to it acts at once.
func OpenEgress(dir string) *Egress { return egress.Open(dir) }
