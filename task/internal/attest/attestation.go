// Package attest runs a command in a git checkout and records what happened,
// as the reply to a task.
//
// The record comes from the tool and not from a model's account of its work.
// It is still only its writer's word: package review checks it.
package attest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/pad"
)

// Schema is the version of the attestation's format.
const Schema = "padlock.attestation.v1"

// Status sums up a run.
type Status string

// The statuses of an attestation.
const (
	Completed   Status = "completed"    // the command passed on exactly the commit
	Failed      Status = "failed"       // the command, or a test in its report, failed on exactly the commit
	FailedDirty Status = "failed_dirty" // the files differed from the commit, so the run says nothing of it
)

// Attestation is block 1 of a result.
type Attestation struct {
	Schema       string       `json:"schema,omitempty"` // empty only if the attestation was written by hand
	TaskID       string       `json:"task_id"`
	FromAgent    string       `json:"from_agent"`
	ToAgent      string       `json:"to_agent"`
	Status       Status       `json:"status"`
	CanonicalRef Ref          `json:"canonical_ref"`
	Verification Verification `json:"verification"`
	Environment  Environment  `json:"environment"`
	Artifacts    []Artifact   `json:"artifacts"`
	// DirtyPaths names the first few paths that differed from the commit.
	DirtyPaths []string `json:"dirty_paths,omitempty"`
}

// ByHand reports whether the attestation has no schema, like those that users of the Python
// package write themselves. Such a result names its task by id, and lists no artifacts.
func (a Attestation) ByHand() bool { return a.Schema == "" }

// Ref says where the work is. Only the commit is checked in review.
type Ref struct {
	Repo      string  `json:"repo"`
	Branch    *string `json:"branch"` // nil if HEAD was detached
	CommitSHA string  `json:"commit_sha"`
}

// Verification is the outcome of a command. The counts are nil without a JUnit report.
type Verification struct {
	TestCommand string `json:"test_command"` // quoted as for a shell, and only ever shown
	ExitCode    int    `json:"exit_code"`
	TestsPassed *int   `json:"tests_passed"`
	TestsFailed *int   `json:"tests_failed"`
}

// Passed reports whether the command succeeded and counted no failure.
func (v Verification) Passed() bool {
	return v.ExitCode == 0 && (v.TestsFailed == nil || *v.TestsFailed == 0)
}

// String gives the outcome, as in "exit 1, 40 passed, 2 failed".
func (v Verification) String() string {
	if v.TestsPassed == nil || v.TestsFailed == nil {
		return fmt.Sprintf("exit %d", v.ExitCode)
	}
	return fmt.Sprintf("exit %d, %d passed, %d failed", v.ExitCode, *v.TestsPassed, *v.TestsFailed)
}

// Environment is what the command ran with. The manifest and its hash are nil
// if the commit has no manifest.
type Environment struct {
	Runtime            string  `json:"runtime"`
	DependencyManifest *string `json:"dependency_manifest"` // from the repository's root
	DependencyHash     *string `json:"dependency_hash"`
}

// Artifact describes a file that travels in the same pad.
type Artifact struct {
	Name string `json:"name"`
	Size int    `json:"size"`
	Hash string `json:"hash"`
}

// Digest is how an attestation writes the hash of a file.
func Digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// Encode returns the attestation as one block.
func (a Attestation) Encode() ([]byte, error) {
	// A file name or an argument need not be UTF-8, and must not cost the run.
	payload, err := json.Marshal(a, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if len(payload) >= pad.MaxBlockBytes {
		return nil, fmt.Errorf("the attestation takes %d bytes and a block holds %d; "+
			"attach fewer files or shorten the command", len(payload)+1, pad.MaxBlockBytes)
	}
	return append(payload, '\n'), err
}

// Read is [Parse] for the first item of a result.
func Read(item handoff.Item) (Attestation, error) {
	payload, err := item.Bytes(pad.MaxBlockBytes)
	if err != nil {
		return Attestation{}, err
	}
	return Parse(payload)
}

// Parse reads an attestation from a pad. Its commit and manifest are then safe to give to git.
func Parse(payload []byte) (Attestation, error) {
	if len(payload) > pad.MaxBlockBytes {
		return Attestation{}, errors.New("it is larger than a block")
	}
	var written struct {
		Attestation
		Artifacts jsontext.Value `json:"artifacts"` // Its form is free if there is no schema.
	}
	written.Verification.ExitCode = -1
	if err := json.Unmarshal(payload, &written); err != nil {
		return Attestation{}, err
	}
	a := written.Attestation
	if !a.ByHand() && written.Artifacts != nil {
		if err := json.Unmarshal(written.Artifacts, &a.Artifacts); err != nil {
			return Attestation{}, err
		}
	}
	if err := a.validate(); err != nil {
		return Attestation{}, err
	}
	return a, nil
}

func (a Attestation) validate() error {
	manifest := a.Environment.DependencyManifest
	switch {
	case a.Schema != Schema && !a.ByHand():
		return fmt.Errorf("its schema is %.80q, not %q", a.Schema, Schema)
	case a.Status != Completed && a.Status != Failed && a.Status != FailedDirty:
		return fmt.Errorf("its status %.80q is unknown", a.Status)
	case !git.IsCommitID(a.CanonicalRef.CommitSHA):
		return errors.New("its commit_sha is not a full commit id")
	case a.Verification.ExitCode < 0:
		return errors.New("its exit_code is missing or negative")
	case (manifest == nil) != (a.Environment.DependencyHash == nil):
		return errors.New("it must have both dependency_manifest and dependency_hash, or neither")
	case manifest != nil && (!fs.ValidPath(*manifest) || strings.ContainsRune(*manifest, 0)):
		return errors.New("its dependency_manifest is not a path from the repository's root")
	}
	return nil
}
