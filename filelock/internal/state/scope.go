package state

import (
	"fmt"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/jsonedit"
	"github.com/padlock-kit/padlock/filelock/internal/record"
)

// OwnScope returns the last event that set or cleared the checkout's scope, or the zero event.
func OwnScope(folder checkout.Folder) (record.ScopeEvent, error) {
	var event record.ScopeEvent
	file := folder.ScopeFile()
	data, err := os.ReadFile(file)
	if checkout.IsAbsent(err) {
		return event, nil
	}
	if err == nil {
		err = json.Unmarshal(jsonedit.TrimBOM(data), &event)
	}
	if err != nil {
		return event, fmt.Errorf("%w in %s: %w. A person must run 'padlock files scope clear'",
			record.ErrDamaged, file, err)
	}
	return event, nil
}

// ScopesIn returns the scopes that hold in a checkout: its own, and one that was committed in locker.json.
func (r *Root) ScopesIn(folder checkout.Folder) ([]record.Scope, error) {
	own, err := OwnScope(folder)
	if err != nil {
		return nil, err
	}
	var scopes []record.Scope
	for _, event := range []record.ScopeEvent{own, r.Scopes.Last()} {
		compiled, err := record.Compile(event)
		if err != nil {
			return nil, err
		}
		if event.InForce() {
			scopes = append(scopes, compiled)
		}
	}
	return scopes, nil
}
