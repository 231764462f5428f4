// Package task is the work loop: a task goes to a worker, and an attested result
// comes back and is reviewed. The command line and the MCP server both call it,
// and hold no rule of their own.
package task

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// Spec describes a task that is about to be sent.
type Spec struct {
	handoff.Brief
	// Dir is a folder of the checkout that the task is about. "" is the working directory.
	Dir string
	// Base is the git revision at which the work must start. If it is empty, a task that
	// limits paths records the current commit, and review measures changes from there.
	Base string
}

// Resolve checks the spec, and returns its brief with any commit recorded in it.
func (s Spec) Resolve(ctx context.Context) (handoff.Brief, error) {
	brief := s.Brief
	if _, err := brief.Envelope(); err != nil {
		return brief, err
	}
	if s.Base != "" {
		commit, err := resolve(ctx, s.Dir, s.Base)
		if err != nil {
			return brief, fmt.Errorf("the base: %w", err)
		}
		return withExtra(brief, attest.BaseKey, commit), nil
	}
	if s.AllowedPaths != nil {
		// Outside a checkout there is no commit to record.
		if commit, err := resolve(ctx, s.Dir, "HEAD"); err == nil {
			return withExtra(brief, attest.SentAtKey, commit), nil
		}
	}
	return brief, nil
}

func resolve(ctx context.Context, dir, revision string) (commit string, err error) {
	repo, err := checkout.Open(ctx, dir)
	if err != nil {
		return "", err
	}
	return repo.Resolve(ctx, revision)
}

// withExtra returns a copy of brief whose envelope has one more key.
func withExtra[T any](brief handoff.Brief, key string, value T) handoff.Brief {
	extra := map[string]json.RawMessage{}
	maps.Copy(extra, brief.Extra)
	extra[key], _ = json.Marshal(value) // Every value that this package records can be encoded.
	brief.Extra = extra
	return brief
}
