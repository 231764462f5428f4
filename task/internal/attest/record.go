package attest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

const maxDirtyPaths = 10

// Options say what to run, and what to record about it.
type Options struct {
	Dir     string // where the command runs, inside a git checkout; "" is the working directory
	Command Command
	// AtRoot runs the command at the top of the checkout instead. Paths still count from Dir.
	AtRoot bool
	// Manifest is the dependency manifest. If empty, the nearest known one is taken.
	Manifest string
	// Runtime replaces the description of the platform and toolchain.
	Runtime string
	// Outputs are files and folders that will travel with the result. Like the
	// JUnit reports, they do not make the checkout dirty by being untracked, unless
	// they are folders that also hold committed source files.
	Outputs []string
}

// Record runs the command in repo, which was opened from options.Dir. It returns an attestation that lacks only
// the task's names and the artifacts: see [Attestation.Reply]. It also returns one with [ErrUncounted].
func Record(ctx context.Context, repo checkout.Checkout, options Options) (Attestation, error) {
	if options.Command.Apart != nil {
		return recordApart(ctx, repo, options)
	}
	look := checkout.Ahead(func() ([]string, error) { return dirtyBefore(ctx, repo, options) })
	ref, err := describeRef(ctx, repo)
	dirty, lookErr := look()
	if err := cmp.Or(err, lookErr); err != nil {
		return Attestation{}, err
	}
	environment, err := describeEnvironment(ctx, repo, ref.CommitSHA, options.Manifest, dirty)
	if err != nil {
		return Attestation{}, err
	}
	environment.Runtime = options.Runtime
	if options.Runtime == "" {
		environment.Runtime = describeRuntime(ctx, repo.Dir(), environment.DependencyManifest)
	}
	dir := repo.Dir()
	if options.AtRoot && repo.Prefix != "" {
		dir = repo.Root
		if options.Command.JUnit != "" {
			options.Command.JUnit = repo.Locate(options.Command.JUnit)
		}
	}
	outcome, runErr := options.Command.Run(ctx, dir, nil)
	if runErr != nil && !errors.Is(runErr, ErrUncounted) {
		return Attestation{}, runErr
	}
	touched, err := dirtyAfter(ctx, repo, ref.CommitSHA)
	if err != nil {
		return Attestation{}, err
	}
	dirty = slices.Compact(slices.Sorted(slices.Values(append(dirty, touched...))))
	a := Attestation{
		Schema: Schema, Status: Completed, CanonicalRef: ref, Verification: outcome, Environment: environment,
		DirtyPaths: dirty[:min(len(dirty), maxDirtyPaths)],
	}
	switch {
	case len(dirty) > 0:
		a.Status = FailedDirty
	case !outcome.Passed():
		a.Status = Failed
	}
	return a, runErr
}

// recordApart needs no look for edits, since the command gets the commit and nothing else.
func recordApart(ctx context.Context, repo checkout.Checkout, options Options) (Attestation, error) {
	ref, err := describeRef(ctx, repo)
	if err != nil {
		return Attestation{}, err
	}
	environment, err := describeEnvironment(ctx, repo, ref.CommitSHA, options.Manifest, nil)
	if err != nil {
		return Attestation{}, err
	}
	environment.Runtime = options.Runtime
	a := Attestation{Schema: Schema, Status: Completed, CanonicalRef: ref, Environment: environment}
	a.Verification, err = options.Command.RunApart(ctx, repo.Root, ref.CommitSHA)
	if !a.Verification.Passed() {
		a.Status = Failed
	}
	return a, err
}

func describeRef(ctx context.Context, repo checkout.Checkout) (Ref, error) {
	commit, err := repo.Resolve(ctx, "HEAD")
	if err != nil {
		return Ref{}, fmt.Errorf("commit your work first: %w", err)
	}
	remote, err := repo.RemoteURL(ctx)
	if err != nil {
		return Ref{}, err
	}
	ref := Ref{Repo: cmp.Or(publicRemote(remote), filepath.Base(repo.Root)), CommitSHA: commit}
	branch, err := repo.Branch(ctx)
	if branch != "" {
		ref.Branch = &branch
	}
	return ref, err
}

// dirtyBefore counts untracked files too: a source file that was never added
// makes a command pass here and fail for everyone else.
func dirtyBefore(ctx context.Context, repo checkout.Checkout, options Options) ([]string, error) {
	found, err := repo.Git().Uncommitted(ctx)
	if err != nil {
		return nil, err
	}
	reports, err := findReports(repo.Dir(), options.Command.JUnit)
	outputs := make(map[string]bool)
	for _, name := range slices.AppendSeq(slices.Clone(options.Outputs), maps.Keys(reports)) {
		if output, inside := repo.PathOf(name); inside && !repo.HoldsSource(ctx, name) {
			outputs[output] = true
		}
	}
	return append(found.Modified, slices.DeleteFunc(found.Untracked, func(name string) bool {
		for ; name != "."; name = path.Dir(name) {
			if outputs[name] {
				return true
			}
		}
		return false
	})...), err
}

// dirtyAfter lists the tracked files that the command changed, even by
// committing them. New untracked files are its own output.
func dirtyAfter(ctx context.Context, repo checkout.Checkout, commit string) ([]string, error) {
	look := checkout.Ahead(func() (git.Uncommitted, error) { return repo.Git().Uncommitted(ctx) })
	committed, err := repo.Changed(ctx, commit, "HEAD")
	found, lookErr := look()
	return append(found.Modified, committed...), cmp.Or(lookErr, err)
}
