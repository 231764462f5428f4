package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/handoff/attest"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/scope"
	"github.com/padlock-kit/padlock/pad"
)

// envelopeFlags build block 0, on top of a file if one is given.
type envelopeFlags struct {
	file, task, from, to, budget, base string
	constraints, allowedPaths          []string
	allowNothing                       bool
}

func (f *envelopeFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.task, "task", "", "the task's `id`")
	flags.StringVar(&f.to, "to", "", "the `agent` that it is for")
	flags.StringVar(&f.from, "from", "", "the `agent` that it is from (default: your user name)")
	flags.StringArrayVar(&f.constraints, "constraint", nil, "a `rule` for the reader (repeatable)")
	flags.StringArrayVar(&f.allowedPaths, "allow-path", nil, "a `glob` or folder that the reader may change (repeatable; default: all)")
	flags.BoolVar(&f.allowNothing, "allow-nothing", false, "let the reader change no file")
	flags.StringVar(&f.base, "base", "", "record this git `revision` as where the work starts, for 'padlock review'")
	flags.StringVar(&f.budget, "budget", "", "the reader's budget in US `dollars`")
	flags.StringVar(&f.file, "envelope", "", "start from the JSON envelope in this `file`")
	cli.BindEnv(flags, "from", "PADLOCK_FROM")
	cmd.MarkFlagsMutuallyExclusive("allow-path", "allow-nothing")
}

// load checks the flags and the file before any item is read. The function that
// it returns gives block 0: the file's own bytes, if it is whole and no flag amends it.
func (f *envelopeFlags) load(cmd *cobra.Command) (func([]handoff.Item) ([]byte, error), error) {
	envelope, written, err := f.readFile(cmd)
	if err != nil {
		return nil, fmt.Errorf("--envelope %s: %w", f.file, err)
	}
	if err := f.amend(cmd, &envelope); err != nil {
		return nil, err
	}
	if _, err := envelope.Encode(); err != nil && pad.CheckEnvelope(written) != nil {
		return nil, err
	}
	if _, err := scope.New(envelope.AllowedPaths); err != nil {
		return nil, err
	}
	amended := slices.ContainsFunc([]string{"task", "to", "from", "constraint", "allow-path", "allow-nothing", "base", "budget"}, cmd.Flags().Changed)
	return func(items []handoff.Item) ([]byte, error) {
		if !amended && pad.CheckEnvelope(written) == nil {
			return written, nil
		}
		if len(envelope.Artifacts) == 0 {
			envelope.Artifacts = handoff.Describe(items)
		}
		return envelope.Encode()
	}, nil
}

func (f *envelopeFlags) amend(cmd *cobra.Command, e *handoff.Envelope) error {
	e.TaskID, e.ToAgent = cmp.Or(f.task, e.TaskID), cmp.Or(f.to, e.ToAgent)
	if e.TaskID == "" || e.ToAgent == "" {
		return errors.New("say which task this is and whom it is for: --task ID --to AGENT, or task_id and to_agent in --envelope FILE")
	}
	if e.FromAgent == "" || cmd.Flags().Changed("from") {
		e.FromAgent = cmp.Or(f.from, os.Getenv("USER"), os.Getenv("USERNAME"), "padlock")
	}
	e.Constraints = append(e.Constraints, f.constraints...)
	if e.AllowedPaths = append(e.AllowedPaths, f.allowedPaths...); f.allowNothing {
		e.AllowedPaths = []string{}
	}
	if cmd.Flags().Changed("base") {
		if err := attest.SetCommit(cmd.Context(), e, attest.BaseKey, "", f.base); err != nil {
			return fmt.Errorf("--base: %w", err)
		}
	} else if len(f.allowedPaths) > 0 || f.allowNothing {
		_ = attest.SetCommit(cmd.Context(), e, attest.SentAtKey, "", "HEAD") // outside a checkout there is nothing to record
	}
	if f.budget != "" {
		var dollars float64
		if json.Unmarshal([]byte(f.budget), &dollars) != nil || dollars < 0 {
			return fmt.Errorf("--budget must be a number such as 2.50, not %q", f.budget)
		}
		e.BudgetUSD = json.RawMessage(f.budget)
	}
	return nil
}

func (f *envelopeFlags) readFile(cmd *cobra.Command) (envelope handoff.Envelope, written []byte, err error) {
	if f.file == "" {
		return envelope, nil, nil
	}
	if written, err = readArgumentFile(cmd, f.file, pad.MaxBlockBytes); err != nil {
		return envelope, nil, err
	}
	if bytes.IndexByte(written, 0) >= 0 {
		return envelope, nil, errors.New("it is UTF-16 or binary; save it as UTF-8")
	}
	if written = bytes.TrimPrefix(written, []byte("\ufeff")); len(bytes.TrimSpace(written)) == 0 {
		return envelope, nil, errors.New("it is empty; it must hold a JSON object")
	}
	if problem := pad.CheckEnvelope(written); problem != nil && strings.HasPrefix(problem.Error(), "payload must be") {
		return envelope, nil, problem
	}
	if err := envelope.Decode(written); err != nil {
		return envelope, nil, err
	}
	return envelope, written, checkSpelling(envelope.Extra)
}

// checkSpelling refuses a key such as "allowedPaths", which readers would ignore.
func checkSpelling(extra map[string]json.RawMessage) error {
	stem := func(key string) string {
		return strings.TrimSuffix(strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(key)), "s")
	}
	for key := range extra {
		for field := range strings.FieldsSeq("schema task_id from_agent to_agent constraints artifacts budget_usd allowed_paths") {
			if stem(key) == stem(field) {
				return fmt.Errorf("readers would ignore the key %q; write it %q", key, field)
			}
		}
	}
	return nil
}
