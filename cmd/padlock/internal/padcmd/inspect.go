package padcmd

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/show"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/task"
)

func inspectCommand() *cobra.Command {
	var source linkSource
	var reader handoff.ReaderSettings
	cmd := &cobra.Command{
		Use:   "inspect LINK",
		Short: "Draw a pad's chain as a table, with a verdict",
		Long: `Verify the pad that a link names, and draw its chain. Of an encrypted pad it draws the inner chain,
if a key is at hand. Inspecting a pad that you sent does not start its reader's lease.`,
		Args: cli.Arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := inspectLink(cmd, &source, reader, args[0])
			if err == nil {
				return report.Write(cmd)
			}
			if !cli.WantsJSON(cmd) {
				printBrokenChain(cmd.OutOrStdout(), err)
			}
			return err
		},
	}
	source.bind(cmd)
	shared.BindReader(cmd.Flags(), &reader)
	cmd.Flags().Bool("json", false, "print the result as JSON")
	return cmd
}

func inspectLink(
	cmd *cobra.Command, source *linkSource, reader handoff.ReaderSettings, linkText string,
) (*show.Report, error) {
	policy, err := connect.Policy(cmd, reader)
	if err != nil {
		return nil, err
	}
	verified, link, err := source.fetch(cmd, linkText)
	if err != nil {
		return nil, err
	}
	defer verified.Close()
	received, err := handoff.OpenIfPossible(verified, link.Key, policy)
	if err != nil {
		return nil, err
	}
	report := show.NewReport(verified, received)
	report.AddChain(verified)
	return report, nil
}

// printBrokenChain shows where a check failed, and nothing that the pad holds.
func printBrokenChain(out io.Writer, err error) {
	wrong, broken := errors.AsType[*client.VerificationError](err)
	if task.Classify(err).Kind != task.Unverified {
		return
	}
	fmt.Fprintln(out, terminal.Red.On(out, "FAILED: do not use this pad"))
	if !broken || wrong.Manifest == nil {
		return
	}
	sound, count := wrong.BlocksVerified, wrong.Manifest.BlockCount
	fmt.Fprintf(out, "\n%9s  %s\n", "SEQ", "CHECK")
	row := func(first, last int, check string) {
		if first <= last && last < count {
			fmt.Fprintf(out, "%9s  %s\n",
				strings.Join(slices.Compact([]string{fmt.Sprint(first), fmt.Sprint(last)}), "-"), check)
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
