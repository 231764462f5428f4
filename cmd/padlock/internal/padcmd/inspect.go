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
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

type inspectRun struct {
	source linkSource
	reader handoff.ReaderSettings
	ticket string
}

func inspectCommand() *cobra.Command {
	var i inspectRun
	cmd := &cobra.Command{
		Use:     "inspect LINK | inspect PAD --ticket TICKET",
		Short:   "Draw a pad's chain as a table, with a verdict",
		Example: "  padlock inspect \"$LINK\"",
		Long: `Verify the pad that a link names, and draw its chain. Of an encrypted pad it draws the inner chain,
if a key is at hand. Inspecting a pad that you sent does not start its reader's lease.

A pad's id and a ticket work in place of a link. Add --head to prove that it is what the writer sent.`,
		Args: cli.Arguments(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := i.report(cmd, args)
			if err == nil {
				return report.Write(cmd)
			}
			if !cli.WantsJSON(cmd) {
				printBrokenChain(cmd.OutOrStdout(), err)
			}
			return err
		},
	}
	i.source.bind(cmd)
	shared.BindReader(cmd.Flags(), &i.reader)
	cmd.Flags().StringVar(&i.ticket, "ticket", "", "with a pad's id, its read `ticket`")
	cmd.Flags().String("head", "", "with a pad's id, the `hash` that the writer computed")
	cmd.Flags().Bool("json", false, "print the result as JSON")
	return cmd
}

// fetch reads the pad that the arguments name, and returns any key to it.
func (i *inspectRun) fetch(cmd *cobra.Command, args []string) (_ *client.Verified, key string, _ error) {
	if len(args) > 1 {
		i.ticket = args[1]
	}
	head, err := headFlag(cmd)
	if err != nil {
		return nil, "", err
	}
	if args[0] == "-" || !pad.IsID(args[0]) {
		if i.ticket != "" || head != nil {
			return nil, "", errors.New("a link holds its own ticket and head; put it in quotes, and give it alone")
		}
		verified, link, err := i.source.fetch(cmd, args[0])
		return verified, link.Key, err
	}
	if i.ticket == "" && args[0] != pad.DemoID {
		return nil, "", errors.New("a pad's id is not enough to read it; give the whole link, or add --ticket")
	}
	daemon, err := connect.Daemon(cmd)
	if err != nil {
		return nil, "", err
	}
	verified, err := daemon.Read(cmd.Context(), args[0], client.ReadOptions{Ticket: i.ticket, Head: head})
	return verified, "", err
}

func (i *inspectRun) report(cmd *cobra.Command, args []string) (*show.Report, error) {
	policy, err := connect.Policy(cmd, i.reader)
	if err != nil {
		return nil, err
	}
	verified, key, err := i.fetch(cmd, args)
	if err != nil {
		return nil, err
	}
	defer verified.Close()
	received, err := handoff.OpenIfPossible(verified, key, policy)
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
