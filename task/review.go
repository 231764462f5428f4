package task

import (
	"context"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/review"
)

// The parts of a review.
type (
	// ReviewOptions are the reviewer's own choices.
	ReviewOptions = review.Options
	// ReviewReport is the outcome of every check, and what the checks found on the way.
	ReviewReport = review.Report
	// Outcome is how one check ended.
	Outcome = review.Outcome
	// CheckReason tells programs why a check did not pass.
	CheckReason = review.Reason
)

// The outcomes of a check.
const (
	CheckPassed  = review.Passed
	CheckFailed  = review.Failed
	CheckUnknown = review.Unknown
	CheckSkipped = review.Skipped
)

// The reasons for which a check can be unknown. Only [BaseGuessed] belongs to a failed check.
const (
	CommitMissing    = review.CommitMissing
	BaseMissing      = review.BaseMissing
	HistoryMissing   = review.HistoryMissing
	FilesMissing     = review.FilesMissing
	SubmoduleMissing = review.SubmoduleMissing
	BaseNeeded       = review.BaseNeeded
	Rebased          = review.Rebased
	BaseGuessed      = review.BaseGuessed
)

// Review checks a result against its task and the reviewer's checkout. It never runs a
// command that it finds in a pad. A result that is wrong is a report, and no error.
func Review(ctx context.Context, task, result *handoff.Received, options ReviewOptions) (ReviewReport, error) {
	return review.Review(ctx, task, result, options)
}

// StatusOf returns the status that a result claims, or false if the handoff is no result. The
// status is [Completed] only if the claim agrees with itself: a claim of success beside a failing
// exit code or a failed test, or in an attestation that cannot be read, is [Failed].
func StatusOf(received *handoff.Received) (Status, bool) {
	return attest.ClaimedStatus(received)
}
