// Package show prints verified handoffs, saves their items, and words failures.
package show

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// Report is what receive, inspect and verify say of a pad that passed.
type Report struct {
	Verdict        client.Verdict     `json:"verdict"`
	Status         task.Status        `json:"status,omitempty"` // of a result
	PadID          string             `json:"pad_id"`
	State          pad.State          `json:"state"`
	Head           pad.Hash           `json:"head_hash"`
	BlockCount     int                `json:"block_count"`
	TotalBytes     int64              `json:"total_bytes"`
	LaterBlocks    int                `json:"later_blocks,omitempty"`
	DeleteAt       int64              `json:"delete_at,omitempty"`
	LeaseExpiresAt int64              `json:"lease_expires_at,omitempty"`
	Encrypted      bool               `json:"encrypted"`
	Signature      *handoff.Signature `json:"signature"`
	Envelope       json.RawMessage    `json:"envelope"` // null if encrypted to a key that is not at hand
	Items          []itemReport       `json:"items,omitzero"`
	Blocks         []blockReport      `json:"blocks,omitzero"`
	Checkout       *task.Workspace    `json:"checkout,omitempty"`

	received *handoff.Received
}

type itemReport struct {
	Kind        string             `json:"kind"` // "file" or "text"
	Path        string             `json:"path"`
	Size        int64              `json:"size"`
	Executable  bool               `json:"executable"`
	Text        *string            `json:"text,omitempty"`         // of a text in UTF-8 that was not saved
	TextOmitted bool               `json:"text_omitted,omitempty"` // The text is too long to show.
	SavedAs     string             `json:"saved_as,omitempty"`
	Status      handoff.SaveStatus `json:"status,omitempty"`
}

// NewReport takes a nil handoff for a pad that could not be decrypted.
func NewReport(verified *client.Verified, received *handoff.Received) *Report {
	manifest := verified.Manifest()
	report := &Report{
		Verdict: verified.Verdict(), PadID: manifest.PadID, State: manifest.State, Head: verified.Head(),
		BlockCount: manifest.BlockCount, TotalBytes: manifest.TotalBytes,
		LeaseExpiresAt: verified.Access().LeaseExpiresAt, LaterBlocks: verified.LaterBlocks(),
		DeleteAt:  manifest.DeleteAt,
		Encrypted: handoff.IsEncrypted(verified), received: received,
	}
	if received != nil {
		report.Signature, report.Envelope = received.Signature, received.RawEnvelope
		report.Status, _ = task.StatusOf(received)
	}
	return report
}

func (r *Report) addItems(items []handoff.Item, folder string, saved []handoff.Saved) error {
	room := int64(maxShownBytes)
	r.Items = make([]itemReport, len(items))
	for i, name := range handoff.Names(items) {
		item, entry := items[i], &r.Items[i]
		*entry = itemReport{Kind: "text", Path: name, Size: item.Size(), Executable: item.Executable}
		if item.IsFile() {
			entry.Kind = "file"
		}
		if saved != nil {
			entry.SavedAs, entry.Status = filepath.Join(folder, name), saved[i].Status
		} else if !item.IsFile() && item.IsUTF8() {
			cost, err := entry.show(item, room)
			if err != nil {
				return err
			}
			room -= cost
		}
	}
	return nil
}

// maxShownBytes bounds all the texts of one report, as they are once escaped.
const maxShownBytes = 4 << 20

// show puts a text in the report if it fits in room, and returns the room that it took.
func (r *itemReport) show(item handoff.Item, room int64) (cost int64, err error) {
	var text []byte
	cost = item.Size()
	if cost <= room {
		if text, err = item.Bytes(room); err != nil {
			return 0, err
		}
	}
	for _, b := range text {
		if b < ' ' && b != '\n' || b == 0x7f {
			cost += int64(len(`\u0000`) - 1)
		}
	}
	if cost > room {
		r.TextOmitted = true
		return 0, nil
	}
	r.Text = new(string(text))
	return cost, nil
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

func (r *Report) runFailed() bool { return r.Status != "" && r.Status != task.Completed }

// caveats say what the verdict does not, and are shown right beside it.
func (r *Report) caveats() (lines []string) {
	if r.runFailed() {
		lines = append(lines,
			fmt.Sprintf("RESULT: %s. The pad is intact, but the run that it reports did not pass", r.Status))
	} else if r.Status != "" {
		lines = append(lines, fmt.Sprintf("RESULT: %s, by the worker's account; 'padlock review' checks it", r.Status))
	}
	if r.LaterBlocks > 0 {
		lines = append(lines, fmt.Sprintf("NOTE: the pad has grown by %s since this link was made; ask the writer "+
			"for a new link to read more", phrase.Count(r.LaterBlocks, "block")))
	}
	return lines
}

// Print writes the report for a person.
func (r *Report) Print(destination io.Writer) error {
	out := bufio.NewWriter(destination)
	colour := terminal.Yellow
	if r.Verdict == client.TrustedHeadMatch && !r.runFailed() {
		colour = terminal.Green
	}
	fmt.Fprintf(out, "%s\n", colour.On(destination, verdictText(r.Verdict, r.Signature)))
	for _, caveat := range r.caveats() {
		fmt.Fprintln(out, colour.On(destination, terminal.EscapeLine(caveat)))
	}
	fmt.Fprintln(out)
	for _, field := range r.fields() {
		fmt.Fprintf(out, "%-11s %s\n", field[0], terminal.EscapeLine(field[1]))
	}
	r.printItems(out)
	printCheckout(out, r.Checkout)
	printChain(out, r.Blocks)
	return out.Flush()
}

func (r *Report) fields() (fields [][2]string) {
	add := func(label, format string, values ...any) {
		fields = append(fields, [2]string{label, fmt.Sprintf(format, values...)})
	}
	add("Pad", "%s, %s, %s, %s", r.PadID, r.State, phrase.Count(r.BlockCount, "block"), phrase.Size(r.TotalBytes))
	add("Head", "%s", r.Head)
	if r.LeaseExpiresAt != 0 {
		add("Lease", "the link works until %s", phrase.Time(r.LeaseExpiresAt))
	}
	if r.DeleteAt != 0 {
		add("Expires", "the daemon deletes the pad at %s", phrase.Time(r.DeleteAt))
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
	assigned := task.AssignmentOf(r.received)
	if assigned.Code {
		add("Code", "the commit %s comes with the task", assigned.Base)
	}
	if assigned.Check != "" {
		add("Check", "%s", assigned.Check)
	}
	for _, key := range slices.Sorted(maps.Keys(envelope.Extra)) {
		if !task.IsDescribed(assigned, key) {
			add("Also", "%s: %s", key, envelope.Extra[key])
		}
	}
	return fields
}

func (r *Report) printItems(out io.Writer) {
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
		fmt.Fprintf(out, "%-9s %10s  %s\n", status, phrase.Size(item.Size), terminal.EscapeLine(name))
		unsaved = unsaved || item.SavedAs == "" && item.Text == nil
		if item.TextOmitted {
			fmt.Fprintln(out, "  (too long to show; --out saves it)")
		}
		if item.Text != nil {
			PrintText(out, *item.Text)
		}
	}
	if unsaved {
		fmt.Fprintln(out, "\nNothing was saved; add --out DIR to get the files.")
	}
}

// PrintText writes another party's text behind a margin, which keeps it from posing as a report.
func PrintText(out io.Writer, text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintf(out, "  | %s\n", terminal.EscapeText(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")))
	}
}

const shortHashDigits = 12

type blockReport struct {
	Seq   int      `json:"seq"`
	Prev  pad.Hash `json:"prev_hash"`
	Hash  pad.Hash `json:"curr_hash"`
	Size  int      `json:"size"`
	Holds string   `json:"holds"`
}

// AddChain lists the pad's blocks in the report.
func (r *Report) AddChain(verified *client.Verified) {
	blocks, labels := handoff.Outline(verified, r.received)
	var previous pad.Hash
	for seq, block := range blocks {
		r.Blocks = append(r.Blocks, blockReport{
			Seq: seq, Prev: previous, Hash: block.Hash, Size: block.Size, Holds: labels[seq],
		})
		previous = block.Hash
	}
}

// Write prints the report as the command's result: as JSON if that was asked for.
func (r *Report) Write(cmd *cobra.Command) error {
	if cli.WantsJSON(cmd) {
		return cli.PrintJSON(cmd, r)
	}
	return r.Print(cmd.OutOrStdout())
}

func printChain(out io.Writer, blocks []blockReport) {
	if len(blocks) > 0 {
		fmt.Fprintf(out, "\n%4s  %-12s   %-12s  %6s  %s\n", "SEQ", "PREVIOUS", "HASH", "BYTES", "HOLDS")
	}
	for _, block := range blocks {
		fmt.Fprintf(out, "%4d  %.*s → %.*s  %6d  %s\n",
			block.Seq, shortHashDigits, block.Prev, shortHashDigits, block.Hash, block.Size,
			terminal.EscapeLine(block.Holds))
	}
}
