// Package desk is how an agent in one of the crew's containers calls its runner.
//
// A call names a tool and passes a JSON object. The runner knows from the connection which
// container is calling, so no call carries a credential, and none can name another agent's task.
package desk

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

// Address is where the relay listens inside a container.
const Address = "127.0.0.1:7070"

// Path is the start of each tool's URL.
const Path = "/desk/"

// RoleVariable is set in every container of the crew, to the agent's [Role].
const RoleVariable = "PADLOCK_ROLE"

// Role is the part that an agent plays.
type Role string

// The roles. Only a dev's changes leave its container.
const (
	Dev      Role = "dev"
	Reviewer Role = "reviewer"
	Tower    Role = "tower"
)

// Tool names one thing that an agent can ask of its runner.
type Tool string

// The tools. The last three are the tower's alone.
const (
	Read       Tool = "task_read"
	Reply      Tool = "task_reply"
	Status     Tool = "task_status"
	Finish     Tool = "task_finish"
	Permission Tool = "ask_permission"
	Send       Tool = "task_send"
	Review     Tool = "task_review"
	Act        Tool = "crew_act"
)

// MaxWaitSeconds bounds how long a call is held, but for [Permission].
const MaxWaitSeconds = 50

// Pending is the "status" of an answer that is not ready. The same call then goes on waiting for it.
const Pending = "pending"

// ErrOutside means that this process is not in a container of the crew.
var ErrOutside = errors.New("this works only for an agent inside a container of 'padlock crew run'")

// Inside returns the role of the agent that this process belongs to.
func Inside() (Role, error) {
	role := Role(os.Getenv(RoleVariable))
	if role == "" {
		return "", ErrOutside
	}
	return role, nil
}

// Call runs a tool, and returns its answer, which is a JSON object.
func Call(ctx context.Context, tool Tool, arguments json.RawMessage) (json.RawMessage, error) {
	if _, err := Inside(); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+Address+Path+string(tool),
		bytes.NewReader(arguments))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("the runner does not answer: %w", err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(strings.TrimSpace(string(answer)))
	}
	return answer, err
}
