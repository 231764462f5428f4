package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/gate/internal/wire"
	"github.com/padlock-kit/padlock/internal/setting"
)

// Status is where a request stands.
type Status string

// Every status but Pending is final.
const (
	Done    Status = "done"
	Pending Status = "pending"
	Denied  Status = "denied" // by the policy, by a person, or for want of a decision; it did not run
	Failed  Status = "failed"
)

// MaxWait is the longest that one call waits.
const MaxWait = 5 * time.Minute

// Reply is the state of a request and, once it is done, its result.
type Reply struct {
	Status  Status `json:"status"`
	Ticket  string `json:"ticket"`
	Message string `json:"message,omitempty"`
	Result
}

// Profile is what an agent may know of a profile.
type Profile struct {
	Name        string `json:"name"`
	Kind        string `json:"kind,omitempty"`
	Description string `json:"description,omitempty"`
	Tools       []Op   `json:"tools,omitempty"`
	ReadOnly    bool   `json:"read_only,omitempty"`
	Problem     string `json:"problem,omitempty"` // why it cannot be used
}

// Submission is the message of [SubmitRoute].
type Submission struct {
	Session string        `json:"session"`
	Request Request       `json:"request"`
	Wait    time.Duration `json:"wait_ns"`
}

// Collection is the message of [CollectRoute].
type Collection struct {
	Ticket string        `json:"ticket"`
	Wait   time.Duration `json:"wait_ns"`
}

// The calls on the console's socket. There are no others.
var (
	SubmitRoute   = wire.Route[Submission, Reply]{Path: "/v1/submit", MaxSize: 128 << 10}
	CollectRoute  = wire.Route[Collection, Reply]{Path: "/v1/collect", MaxSize: 1 << 10}
	ProfilesRoute = wire.Route[struct{}, []Profile]{Path: "/v1/profiles", MaxSize: 1 << 10}
)

// The variables that say where the gate is.
const (
	DirVariable    = "PADLOCK_GATE_DIR"
	SocketVariable = "PADLOCK_GATE_SOCKET"
)

// DefaultDir is the gate's folder when no flag names one.
func DefaultDir() (string, error) {
	if dir := strings.TrimSpace(os.Getenv(DirVariable)); dir != "" {
		return setting.ExpandPath(dir)
	}
	base, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("%w; set %s", err, DirVariable)
	}
	return filepath.Join(base, "padlock", "gate"), nil
}

// SocketIn is the console's socket for the gate in dir, unless the environment moves it.
func SocketIn(dir string) (string, error) {
	if socket := strings.TrimSpace(os.Getenv(SocketVariable)); socket != "" {
		return setting.ExpandPath(socket)
	}
	return filepath.Join(dir, "agent", "gate.sock"), nil
}

// DefaultSocket is the console's socket for the gate that the environment names.
func DefaultSocket() (string, error) {
	dir, err := DefaultDir()
	if err != nil {
		return "", err
	}
	return SocketIn(dir)
}

// Client is one connection to the gate: a person approves its use of each
// profile once. It is safe for concurrent use.
type Client struct{ socket, session string }

// NewClient returns a client of the console on socket, which need not be running yet.
func NewClient(socket string) *Client { return &Client{socket: socket, session: rand.Text()} }

// Submit makes a request and waits for its end, for at most wait. The same
// request, made while the first is still pending, gets the first one's ticket.
func (c *Client) Submit(ctx context.Context, request Request, wait time.Duration) (Reply, error) {
	reply, err := SubmitRoute.Call(ctx, c.socket, Submission{c.session, request, wait})
	return reply, explain(err)
}

// Collect waits for the end of an earlier request, for at most wait.
func (c *Client) Collect(ctx context.Context, ticket string, wait time.Duration) (Reply, error) {
	reply, err := CollectRoute.Call(ctx, c.socket, Collection{ticket, wait})
	return reply, explain(err)
}

// Profiles lists the targets that can be asked for.
func (c *Client) Profiles(ctx context.Context) ([]Profile, error) {
	profiles, err := ProfilesRoute.Call(ctx, c.socket, struct{}{})
	return profiles, explain(err)
}

func explain(err error) error {
	switch {
	case err == nil || errors.As(err, new(wire.Refusal)):
		return err
	case errors.Is(err, wire.ErrUnreachable):
		return fmt.Errorf("the gate is not running: %w; ask a person to start 'padlock gate run', or to set %s",
			err, SocketVariable)
	}
	return fmt.Errorf("the console did not answer (%w); an approved request may have run, "+
		"so check before you repeat a write", err)
}
