// Package task is the work loop: a task goes to a worker, and an attested result
// comes back and is reviewed. The command line and the MCP server both call it,
// and hold no rule of their own.
package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/internal/shell"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/scope"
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
	// Code sends the base along, with no history. The base is then HEAD unless Base names one.
	Code bool
	// Check is the command that must pass. It is split into words as a shell would split it.
	Check string
	// Untrusted says that the check is not the user's own word, so that no bare rerun will run it.
	Untrusted bool
	// ReviewOf names a task of the sender's whose result the addressee is to review. The new task then has
	// that one's base, code and check, and may change no file. Only a member can send it.
	ReviewOf string

	resolved bool
	repo     checkout.Checkout
}

// Resolve checks the spec, and records its check and any commit in its brief. A caller that wants to hear of
// a mistake before it gathers the items calls it early; packing does so otherwise.
func (s *Spec) Resolve(ctx context.Context) (err error) {
	if !s.resolved {
		s.Brief, err = s.record(ctx)
		s.resolved = err == nil
	}
	return err
}

func (s *Spec) record(ctx context.Context) (handoff.Brief, error) {
	brief := s.Brief
	if _, err := brief.Envelope(); err != nil {
		return brief, err
	}
	if s.Check != "" {
		words, err := SplitCheck(s.Check)
		if err != nil {
			return brief, err
		}
		brief = withExtra(brief, attest.CheckKey, shell.Quote(words...))
	}
	if s.Code {
		brief = withExtra(brief, attest.CodeKey, true)
	}
	if s.Base != "" || s.Code {
		commit, err := s.commit(ctx, cmp.Or(s.Base, "HEAD"))
		if err != nil {
			return brief, fmt.Errorf("the base: %w", err)
		}
		return withExtra(brief, attest.BaseKey, commit), nil
	}
	if s.AllowedPaths != nil || s.Check != "" {
		// Outside a checkout there is no commit to record.
		if commit, err := s.commit(ctx, "HEAD"); err == nil {
			return withExtra(brief, attest.SentAtKey, commit), nil
		}
	}
	return brief, nil
}

// SplitCheck returns the words of a check.
func SplitCheck(check string) ([]string, error) {
	words, err := shell.Split(check)
	if err == nil && len(words) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("the check %.200q cannot be used: %w", check, err)
	}
	return words, nil
}

// Notes points out each of the allowed paths that matches no file in the checkout. That is no
// error, since the task may be to create the file. Outside a checkout there are no notes.
func (s *Spec) Notes(ctx context.Context) []string {
	envelope, err := s.Envelope()
	if err != nil || len(envelope.AllowedPaths) == 0 {
		return nil
	}
	repo, err := s.checkout(ctx)
	if err != nil {
		return nil
	}
	files, err := repo.Git().List(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return nil
	}
	slices.Sort(files)
	var notes []string
	for _, pattern := range envelope.AllowedPaths {
		if matchesAny(pattern, files) {
			continue
		}
		note := fmt.Sprintf("the allowed path %q matches no file in this checkout", pattern)
		if fromRoot := path.Join(repo.Prefix, pattern); repo.Prefix != "" && matchesAny(fromRoot, files) {
			note += fmt.Sprintf("; paths count from the repository's root, so you may mean %q", fromRoot)
		} else if repo.Prefix != "" {
			note += fmt.Sprintf("; paths count from the repository's root, where this folder is %q", repo.Prefix)
		} else {
			note += ", which is fine if the task creates it"
		}
		notes = append(notes, note)
	}
	return notes
}

// matchesAny tries a pattern only on the sorted files that start with its literal part.
func matchesAny(pattern string, files []string) bool {
	allowed, err := scope.New([]string{pattern})
	if err != nil {
		return false
	}
	literal := path.Clean(pattern)
	literal = strings.TrimRight(literal[:strings.IndexAny(literal+"*", `*?[{\`)], "/.")
	first, _ := slices.BinarySearch(files, literal)
	for _, file := range files[first:] {
		if !strings.HasPrefix(file, literal) {
			break
		}
		if allowed.Allows(file) {
			return true
		}
	}
	return false
}

// checkout finds the checkout that holds Dir, once.
func (s *Spec) checkout(ctx context.Context) (_ checkout.Checkout, err error) {
	if s.repo.Root == "" {
		s.repo, err = checkout.Open(ctx, s.Dir)
	}
	return s.repo, err
}

func (s *Spec) commit(ctx context.Context, revision string) (string, error) {
	repo, err := s.checkout(ctx)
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
