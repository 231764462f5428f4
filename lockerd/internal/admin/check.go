// Package admin holds what an operator does to a whole store: check, back up,
// restore, import and purge.
package admin

import (
	"context"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
	"github.com/padlock-kit/padlock/pad"
)

// padsPerView keeps each snapshot short, so that a running daemon's log stays small.
const padsPerView = 256

// StoreProblem is one thing wrong with a pad, with a member or, if neither is named, with the store's file.
type StoreProblem struct {
	PadID  string `json:"pad_id,omitempty"`
	Member string `json:"member,omitempty"`
	Detail string `json:"detail"`
}

// CheckReport is the result of [Check].
type CheckReport struct {
	OK       bool           `json:"ok"`
	Pads     int            `json:"pads"`
	Blocks   int            `json:"blocks"`
	Bytes    int64          `json:"bytes"`
	Members  int            `json:"members"`
	Tasks    int            `json:"tasks"`
	Problems []StoreProblem `json:"problems"`
}

// fileDamaged reports whether more is wrong than the content of some pads and members.
func (r CheckReport) fileDamaged() bool {
	return len(r.Problems) > 0 && r.Problems[0].PadID == "" && r.Problems[0].Member == ""
}

// Check recomputes every chain, count and head. It writes nothing.
func Check(ctx context.Context, backend store.Store) (CheckReport, error) {
	report := CheckReport{Problems: []StoreProblem{}}
	// The file's structure and the chains are checked side by side.
	var damage []string
	damageDone := make(chan error, 1)
	go func() {
		var err error
		if file, ok := backend.(*sqlite.Store); ok {
			damage, err = file.Damage(ctx)
		}
		damageDone <- err
	}()
	err := eachPad(ctx, backend, report.audit)
	if err == nil {
		err = report.auditInbox(ctx, backend)
	}
	if damageErr := <-damageDone; damageErr != nil {
		return report, damageErr
	}
	if sqlite.IsCorrupt(err) {
		damage, err = append(damage, "not every pad could be read: "+err.Error()), nil
	}
	fileProblems := make([]StoreProblem, len(damage))
	for i, detail := range damage {
		fileProblems[i].Detail = detail
	}
	report.Problems = append(fileProblems, report.Problems...)
	report.OK = err == nil && len(report.Problems) == 0
	return report, err
}

func (r *CheckReport) audit(reader store.Reader, p store.Pad) error {
	problems, err := rules.Audit(reader, p)
	for _, detail := range problems {
		r.Problems = append(r.Problems, StoreProblem{PadID: p.ID, Detail: detail})
	}
	r.Pads++
	if p.State != pad.Purged {
		r.Blocks += p.Blocks
		r.Bytes += p.Bytes
	}
	return err
}

// eachPad visits every pad within the snapshot that it was read from.
func eachPad(ctx context.Context, backend store.Store, visit func(store.Reader, store.Pad) error) error {
	for after, more := int64(0), true; more; {
		err := backend.View(ctx, func(r store.Reader) error {
			pads, err := r.Pads(after, padsPerView)
			more = len(pads) == padsPerView
			for i := 0; err == nil && i < len(pads); i++ {
				after, err = pads[i].Row, visit(r, pads[i])
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
