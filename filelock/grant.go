package filelock

import (
	"context"
	"fmt"
	"strconv"
)

// Decision answers a request to edit.
type Decision struct {
	Granted bool `json:"granted"`
	// Message gives the reason and the next step.
	Message  string `json:"message"`
	Expires  string `json:"expires,omitempty"`
	FilePath string `json:"filePath"`
	State    State  `json:"state"`
	Context  string `json:"context"`
}

// RequestEdit asks to edit a file. confidence, from 0 to 100, is how sure the
// actor is that intent is in line with the file's purpose. A request for a locked
// file is recorded whatever the answer; a denial is not an error.
func (p *Project) RequestEdit(
	ctx context.Context, actor Actor, path, intent string, confidence float64,
) (Decision, error) {
	if inRange := confidence >= 0 && confidence <= 100; !inRange {
		return Decision{}, fmt.Errorf("confidence must be from 0 to 100, not %v", confidence)
	}
	if err := checkText("intent", intent, true); err != nil {
		return Decision{}, err
	}
	var decision Decision
	err := p.transact(ctx, actor, func(tx *transaction) error {
		r, err := p.find(tx.doc, path)
		if err != nil {
			return err
		}
		if decision, err = tx.decide(r, confidence); err != nil || r.State == Unlocked {
			return err
		}
		e := tx.event(ActionDeny, r.State, intent)
		if decision.Granted {
			e.Action, e.Expires = ActionGrant, decision.Expires
		}
		e.Confidence = strconv.FormatFloat(confidence, 'g', -1, 64)
		tx.record(&r, e)
		return nil
	})
	if err != nil {
		return Decision{}, err
	}
	return decision, nil
}

func (tx *transaction) decide(r Record, confidence float64) (Decision, error) {
	d := Decision{FilePath: r.FilePath, State: r.State, Context: r.Context}
	inForce, err := tx.scopeOver(scopeInForce(tx.doc.scopes))
	if err != nil {
		return d, err
	}
	allowed, err := inForce.allows()
	switch {
	case r.State == Locked:
		d.Message = "Denied: the file is final. Leave it as it is, or ask a person to run 'padlock files unlock'."
	case !allowed.Allows(r.FilePath):
		d.Message = "Denied: the file is " + inForce.outside() + "."
	case r.State == Unlocked:
		d.Granted, d.Message = true, "The file is not locked and needs no grant."
	case confidence < MinConfidence:
		d.Message = fmt.Sprintf("Denied: a confidence of %v is below %d. Leave the file as it is, or ask a person.",
			confidence, MinConfidence)
	default:
		d.Granted, d.Expires = true, timestamp(tx.now.Add(GrantLifetime))
		d.Message = "Granted until " + d.Expires +
			". Make the edit, then record it with updateFile ('padlock files update')."
	}
	return d, err
}
