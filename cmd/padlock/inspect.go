package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/handoff/settings"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/pad"
)

const shortHashDigits = 12

type blockReport struct {
	Seq   int      `json:"seq"`
	Prev  pad.Hash `json:"prev_hash"`
	Hash  pad.Hash `json:"curr_hash"`
	Size  int      `json:"size"`
	Holds string   `json:"holds"`
}

func inspectCommand() *cobra.Command {
	var source linkSource
	var reader settings.Reader
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect LINK",
		Short: "Draw a pad's chain as a table, with a verdict",
		Long: `Verify the pad that a link names, and draw its chain. Of an encrypted pad it draws the inner chain,
if a key is at hand. Inspecting a pad that you sent does not start its reader's lease.`,
		Args: takesArguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := inspectLink(cmd, &source, reader, args[0])
			switch {
			case err != nil && !asJSON:
				printBrokenChain(cmd.OutOrStdout(), err)
				return markFinding(err)
			case err != nil:
				return reportFailure(cmd, true, err)
			case asJSON:
				return cli.PrintJSON(cmd, report)
			}
			return report.print(cmd.OutOrStdout())
		},
	}
	source.bind(cmd)
	reader.Bind(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func inspectLink(cmd *cobra.Command, source *linkSource, reader settings.Reader, linkText string) (*handoffReport, error) {
	policy, err := reader.Policy(passphrasePrompt(cmd))
	if err != nil {
		return nil, err
	}
	verified, link, err := source.fetch(cmd, linkText)
	if err != nil {
		return nil, err
	}
	received, err := openIfPossible(verified, link.Key, policy)
	if err != nil {
		return nil, err
	}
	report := newHandoffReport(verified, received)
	blocks, labels := handoff.Outline(verified, received)
	var previous pad.Hash
	for seq, block := range blocks {
		report.Blocks = append(report.Blocks, blockReport{Seq: seq, Prev: previous, Hash: block.Hash, Size: len(block.Payload), Holds: labels[seq]})
		previous = block.Hash
	}
	return report, nil
}

// openIfPossible returns no handoff, and no error, for an encrypted pad when the
// user gave no key and asked for no check that needs one.
func openIfPossible(verified *client.Verified, key string, policy handoff.Policy) (*handoff.Received, error) {
	received, err := handoff.Open(verified, key, policy)
	asked := key != "" || policy.Identities != nil || policy.AllowedSigners != nil || policy.As != "" || policy.MaxAge != 0
	if errors.Is(err, handoff.ErrNoKey) && !asked {
		return nil, nil
	}
	return received, err
}

func printChain(out io.Writer, blocks []blockReport) {
	if len(blocks) > 0 {
		fmt.Fprintf(out, "\n%4s  %-12s   %-12s  %6s  %s\n", "SEQ", "PREVIOUS", "HASH", "BYTES", "HOLDS")
	}
	for _, block := range blocks {
		fmt.Fprintf(out, "%4d  %.*s → %.*s  %6d  %s\n",
			block.Seq, shortHashDigits, block.Prev, shortHashDigits, block.Hash, block.Size, terminal.EscapeLine(block.Holds))
	}
}

// printBrokenChain shows where a check failed, and nothing that the pad holds.
func printBrokenChain(out io.Writer, err error) {
	wrong, broken := errors.AsType[*client.VerificationError](err)
	if !broken && !errors.As(err, new(*handoff.RefusalError)) {
		return
	}
	fmt.Fprintln(out, inked(out, inkRed, "FAILED: do not use this pad"))
	if !broken || wrong.Manifest == nil {
		return
	}
	sound, count := wrong.BlocksVerified, wrong.Manifest.BlockCount
	fmt.Fprintf(out, "\n%9s  %s\n", "SEQ", "CHECK")
	row := func(first, last int, check string) {
		if first <= last && last < count {
			fmt.Fprintf(out, "%9s  %s\n", strings.Join(slices.Compact([]string{fmt.Sprint(first), fmt.Sprint(last)}), "-"), check)
		}
	}
	row(0, sound-1, "hashes agree")
	row(sound, sound, "WRONG")
	row(sound+1, count-1, "not checked")
	if sound == count {
		fmt.Fprintf(out, "%9s  %s\n", "head", "WRONG")
	}
	fmt.Fprintln(out)
}
