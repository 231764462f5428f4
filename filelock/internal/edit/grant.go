package edit

import (
	"fmt"
	"strconv"
	"time"

	"github.com/padlock-kit/padlock/filelock/internal/record"
)

// The rules of a grant.
const (
	MinConfidence = 80
	GrantLifetime = 15 * time.Minute
)

// Decision answers a request to edit.
type Decision struct {
	Granted bool `json:"granted"`
	// Message gives the reason and the next step.
	Message  string       `json:"message"`
	Expires  string       `json:"expires,omitempty"`
	FilePath string       `json:"filePath"`
	State    record.State `json:"state"`
	Context  string       `json:"context"`
}

// RequestEdit decides on a request to edit a file, and records it if the file is locked.
func (tx *Tx) RequestEdit(path, intent string, confidence float64) (Decision, error) {
	l, err := Find(tx.Folder, tx.State, path)
	if err != nil {
		return Decision{}, err
	}
	if l.Kind != "" && l.State != record.Unlocked {
		return Decision{}, fmt.Errorf("%q is a %s; ask for each file that you mean to edit or add", l.Name, l.Kind)
	}
	scopes, err := tx.State.ScopesIn(tx.Folder)
	if err != nil {
		return Decision{}, err
	}
	decision := tx.decide(l, scopes, confidence)
	if l.State == record.Unlocked {
		return decision, nil
	}
	if err := tx.adopt(&l); err != nil {
		return Decision{}, err
	}
	e := tx.Event(record.Deny, l.State, intent)
	if decision.Granted {
		e.Action, e.Expires = record.Grant, decision.Expires
	}
	e.Confidence = strconv.FormatFloat(confidence, 'g', -1, 64)
	tx.Record(&l, e)
	return decision, nil
}

func (tx *Tx) decide(l record.Lock, scopes []record.Scope, confidence float64) Decision {
	d := Decision{FilePath: l.Name, State: l.State, Context: l.Context}
	outside := record.Forbidding(scopes, l.Name)
	switch {
	case l.State == record.Locked:
		d.Message = "Denied: the file is final. Leave it as it is, or ask a person to run 'padlock files unlock'."
	case outside != nil:
		d.Message = "Denied: the file is " + outside.Outside() + "."
	case l.State == record.Unlocked:
		d.Granted, d.Message = true, "The file is not locked and needs no grant."
	case confidence < MinConfidence:
		d.Message = fmt.Sprintf("Denied: a confidence of %v is below %d. Leave the file as it is, or ask a person.",
			confidence, MinConfidence)
	default:
		d.Granted, d.Expires = true, record.Timestamp(tx.now.Add(GrantLifetime))
		d.Message = "Granted until " + d.Expires +
			". Make the edit, then record it with updateFile ('padlock files update')."
	}
	return d
}
