package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/lockerd"
)

func purgeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "purge {PAD_ID... | --older-than AGE} [--yes]",
		Short:   "Delete pads for good; without --yes, only list them",
		Example: "  lockerd purge 0b8f90ade1e24ca0aee684fefced41ba --yes\n  lockerd purge --older-than 90d",
	}
	config := storeCommand(cmd)
	named := cmd.Flags().StringSlice("pad", nil, "a pad's id, as an alternative to the argument")
	olderThan := cmd.Flags().String("older-than", "", "choose pads created at least this long ago, such as 90d or 12h")
	confirmed := cmd.Flags().Bool("yes", false, "delete the pads listed")
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		ids = append(ids, *named...)
		if (len(ids) == 0) == (*olderThan == "") {
			return errors.New("name pads or give --older-than, but not both")
		}
		age, err := setting.ParseDuration(cmp.Or(*olderThan, "0s"))
		if err != nil {
			return fmt.Errorf("--older-than: %w", err)
		}
		pads, err := config.FindPads(cmd.Context(), ids, time.Now().Add(-age))
		if err != nil {
			return err
		}
		if err := listPads(cmd.OutOrStdout(), pads); err != nil {
			return err
		}
		if !*confirmed {
			return fmt.Errorf("nothing was deleted; add --yes to purge these %d pads for good", len(pads))
		}
		if err := config.Purge(cmd.Context(), pads); err != nil {
			return fmt.Errorf("the purge is not complete, so run it again: %w", err)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "purged %d pads; backups made earlier still hold them\n", len(pads))
		return nil
	}
	return cmd
}

func listPads(out io.Writer, pads []lockerd.StoredPad) error {
	buffered := bufio.NewWriter(out)
	for _, p := range pads {
		fmt.Fprintf(buffered, "%s  %-7s  created %s  %4d blocks  %8d bytes\n",
			terminal.EscapeLine(p.ID), terminal.EscapeLine(string(p.State)),
			time.Unix(p.CreatedAt, 0).UTC().Format(time.RFC3339), p.Blocks, p.Bytes)
	}
	return buffered.Flush()
}
