package review

import "fmt"

// Reason tells programs why a check did not pass, where the reviewer can do something about it.
type Reason string

// The reasons. Each but the last belongs to a check that is [Unknown].
const (
	CommitMissing    Reason = "commit_missing"    // The worker's commit has not been fetched.
	BaseMissing      Reason = "base_missing"      // The task's base commit has not been fetched.
	HistoryMissing   Reason = "history_missing"   // The clone is too shallow to hold the work's start.
	FilesMissing     Reason = "files_missing"     // A partial clone lacks files or folders that the check reads.
	SubmoduleMissing Reason = "submodule_missing" // The rerun differed, and lacked a submodule.
	BaseNeeded       Reason = "base_needed"       // The reviewer must say where the work started.
	Rebased          Reason = "rebased"           // Every change out of scope came through the main branch.
	BaseGuessed      Reason = "base_guessed"      // The scope check failed against a base that may be out of date.
)

// obstacle is an error that leaves a check [Unknown] for a known reason.
type obstacle struct {
	reason Reason
	error
}

func blocked(reason Reason, format string, args ...any) error {
	return &obstacle{reason, fmt.Errorf(format, args...)}
}
