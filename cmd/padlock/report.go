package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/pad"
)

// handoffReport is what receive, inspect and verify say of a pad that passed.
type handoffReport struct {
	Verdict        client.Verdict     `json:"verdict"`
	PadID          string             `json:"pad_id"`
	State          pad.State          `json:"state"`
	Head           pad.Hash           `json:"head_hash"`
	BlockCount     int                `json:"block_count"`
	TotalBytes     int64              `json:"total_bytes"`
	LeaseExpiresAt int64              `json:"lease_expires_at,omitempty"`
	Encrypted      bool               `json:"encrypted"`
	Signature      *handoff.Signature `json:"signature"`
	Envelope       json.RawMessage    `json:"envelope"` // null if encrypted to a key that is not at hand
	Items          []itemReport       `json:"items,omitzero"`
	Blocks         []blockReport      `json:"blocks,omitzero"`

	received *handoff.Received
}

type itemReport struct {
	Kind       string             `json:"kind"` // "file" or "text"
	Path       string             `json:"path"`
	Size       int                `json:"size"`
	Executable bool               `json:"executable"`
	Text       *string            `json:"text,omitempty"` // of a text in UTF-8 that was not saved
	SavedAs    string             `json:"saved_as,omitempty"`
	Status     handoff.SaveStatus `json:"status,omitempty"`
}

// newHandoffReport takes a nil handoff for a pad that could not be decrypted.
func newHandoffReport(verified *client.Verified, received *handoff.Received) *handoffReport {
	manifest := verified.Manifest()
	report := &handoffReport{
		Verdict: verified.Verdict(), PadID: manifest.PadID, State: manifest.State, Head: verified.Head(),
		BlockCount: manifest.BlockCount, TotalBytes: manifest.TotalBytes, LeaseExpiresAt: verified.Access().LeaseExpiresAt,
		Encrypted: handoff.IsEncrypted(verified), received: received,
	}
	if received != nil {
		report.Signature, report.Envelope = received.Signature, received.RawEnvelope
	}
	return report
}

func (r *handoffReport) addItems(items []handoff.Item, folder string, saved []handoff.Saved) {
	r.Items = make([]itemReport, len(items))
	for i, name := range handoff.Names(items) {
		item, entry := items[i], &r.Items[i]
		*entry = itemReport{Kind: "text", Path: name, Size: len(item.Data), Executable: item.Executable}
		if item.IsFile() {
			entry.Kind = "file"
		}
		if saved != nil {
			entry.SavedAs, entry.Status = filepath.Join(folder, name), saved[i].Status
		} else if !item.IsFile() && utf8.Valid(item.Data) {
			entry.Text = new(string(item.Data))
		}
	}
}

func verdictText(verdict client.Verdict, signature *handoff.Signature) string {
	switch {
	case verdict == client.TrustedHeadMatch:
		return "VERIFIED: every block matches the writer's head"
	case signature != nil && signature.Vouched:
		return "SIGNED: an allowed signer wrote this; with no head given, it could be any of their pads"
	}
	return "CONSISTENT ONLY: the blocks agree with each other, as those of a rewritten pad would too"
}

// Terminal colours.
const (
	inkRed    = 31
	inkGreen  = 32
	inkYellow = 33
)

func inked(out io.Writer, colour int, text string) string {
	if !streamIsTerminal(out) || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return fmt.Sprintf("\x1b[1;%dm%s\x1b[0m", colour, text)
}

func (r *handoffReport) print(destination io.Writer) error {
	out := bufio.NewWriter(destination)
	colour := inkYellow
	if r.Verdict == client.TrustedHeadMatch {
		colour = inkGreen
	}
	fmt.Fprintf(out, "%s\n\n", inked(destination, colour, verdictText(r.Verdict, r.Signature)))
	for _, field := range r.fields() {
		fmt.Fprintf(out, "%-11s %s\n", field[0], terminal.EscapeLine(field[1]))
	}
	r.printItems(out)
	printChain(out, r.Blocks)
	return out.Flush()
}

func (r *handoffReport) fields() (fields [][2]string) {
	add := func(label, format string, values ...any) {
		fields = append(fields, [2]string{label, fmt.Sprintf(format, values...)})
	}
	add("Pad", "%s, %s, %s, %s", r.PadID, r.State, countText(r.BlockCount, "block"), sizeText(r.TotalBytes))
	add("Head", "%s", r.Head)
	if r.LeaseExpiresAt != 0 {
		add("Lease", "the link works until %s", unixText(r.LeaseExpiresAt))
	}
	if r.received == nil {
		add("Encrypted", "yes, and no key at hand opens it; give the padlock+ link or --identity")
		return fields
	}
	if r.Encrypted {
		add("Encrypted", "yes")
	}
	envelope := r.received.Envelope
	add("Signer", "%s", r.Signature)
	add("Task", "%s", envelope.TaskID)
	add("From", "%s", envelope.FromAgent)
	add("To", "%s", envelope.ToAgent)
	for _, constraint := range envelope.Constraints {
		add("Constraint", "%s", constraint)
	}
	for _, pattern := range envelope.AllowedPaths {
		add("May change", "%s", pattern)
	}
	if envelope.AllowedPaths != nil && len(envelope.AllowedPaths) == 0 {
		add("May change", "(nothing)")
	}
	if budget := string(envelope.BudgetUSD); budget != "null" {
		add("Budget", "%s USD", budget)
	}
	for _, key := range slices.Sorted(maps.Keys(envelope.Extra)) {
		add("Also", "%s: %s", key, envelope.Extra[key])
	}
	return fields
}

func (r *handoffReport) printItems(out io.Writer) {
	unsaved := false
	for i, item := range r.Items {
		if i == 0 {
			fmt.Fprintln(out)
		}
		name, status := item.Path, item.Kind
		if item.SavedAs != "" {
			name, status = item.SavedAs, string(item.Status)
		}
		if item.Executable {
			name += " (executable)"
		}
		fmt.Fprintf(out, "%-9s %10s  %s\n", status, sizeText(int64(item.Size)), terminal.EscapeLine(name))
		unsaved = unsaved || item.SavedAs == "" && item.Text == nil
		if item.Text != nil { // the margin keeps a text from posing as this report
			for line := range strings.Lines(*item.Text) {
				fmt.Fprintf(out, "  | %s\n", terminal.EscapeText(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")))
			}
		}
	}
	if unsaved {
		fmt.Fprintln(out, "\nNothing was saved; add --out DIR to get the files.")
	}
}

func unixText(seconds int64) string { return time.Unix(seconds, 0).UTC().Format(time.RFC3339) }

// failureReport is the --json result of a pad that was checked and found wrong.
type failureReport struct {
	Verdict string `json:"verdict"`
	Cause   string `json:"cause"`
	Detail  string `json:"detail"`
}

// reportFailure returns err marked for its exit code, having printed it as JSON
// if that is asked for and it is a finding.
func reportFailure(cmd *cobra.Command, asJSON bool, err error) error {
	report := failureReport{Verdict: "failed"}
	if wrong, ok := errors.AsType[*client.VerificationError](err); ok {
		report.Cause, report.Detail = string(wrong.Cause), wrong.Detail
	} else if refusal, ok := errors.AsType[*handoff.RefusalError](err); ok {
		report.Cause, report.Detail = string(refusal.Cause), refusal.Detail
	}
	if asJSON && report.Cause != "" {
		err = errors.Join(err, cli.PrintJSON(cmd, report))
	}
	return markFinding(err)
}
