package padcmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

type deleteRun struct {
	ownPads
	finished, force bool
}

func deleteCommand() *cobra.Command {
	var d deleteRun
	cmd := d.command("delete LINK|PAD|TASK | delete --finished", "Delete a pad or a task that you sent, for good", 0, 1,
		d.run)
	cmd.Long = `Have the daemon delete a pad that you sent, or a task with its thread. Every link to it stops working.
Copies that readers have saved, and the daemon's backups, are not touched.

A task that is named by its id must be finished: it has ended, you have read it, and you have merged
any attested result. A link, or a pad's whole id, deletes that pad whatever its state.`
	cmd.Example = "  padlock delete \"$LINK\"\n  padlock delete --finished"
	cmd.Flags().BoolVar(&d.finished, "finished", false, "delete every finished task that you sent")
	cmd.Flags().BoolVar(&d.force, "force", false, "delete the task even if it is not finished")
	cmd.MarkFlagsMutuallyExclusive("finished", "force")
	return cmd
}

func (d *deleteRun) run(cmd *cobra.Command, args []string) error {
	if d.finished == (len(args) > 0) {
		return fmt.Errorf("name one pad or task, or give --finished; usage: %s", cmd.UseLine())
	} else if d.finished {
		return d.deleteFinished(cmd)
	}
	var manifest pad.Manifest
	own, _, err := d.own(cmd, args[0])
	if err == nil {
		manifest, err = own.Delete(cmd.Context())
	} else if !connect.AreLinks(args) {
		manifest, err = d.deleteTask(cmd, args[0], err)
	}
	switch {
	case err != nil:
		return err
	case d.asJSON:
		return cli.PrintJSON(cmd, manifest)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "deleted pad", manifest.PadID)
	return err
}

// deleteTask returns notAPad to a user who has not joined, and so cannot mean a task.
func (d *deleteRun) deleteTask(cmd *cobra.Command, name string, notAPad error) (pad.Manifest, error) {
	mailbox, err := new(connect.Member).Open(cmd)
	var found task.Summary
	if err == nil {
		found, err = mailbox.Find(cmd.Context(), name, pad.AsSender)
	}
	if errors.Is(err, task.ErrNotJoined) {
		return pad.Manifest{}, notAPad
	} else if err != nil {
		return pad.Manifest{}, err
	}
	return mailbox.Delete(cmd.Context(), found.PadID, d.force || name == found.PadID)
}

func (d *deleteRun) deleteFinished(cmd *cobra.Command) error {
	mailbox, err := new(connect.Member).Open(cmd)
	if err != nil {
		return err
	}
	cleared, err := mailbox.DeleteFinished(cmd.Context())
	if err != nil {
		return fmt.Errorf("%w (%s deleted before that)", err, phrase.Count(len(cleared.Deleted), "task"))
	} else if d.asJSON {
		return cli.PrintJSON(cmd, cleared)
	}
	if len(cleared.Kept) > 0 {
		var kept []string
		for _, padID := range cleared.Kept {
			kept = append(kept, pad.ShortID(padID))
		}
		cli.Note(cmd, "kept for their unread messages or unmerged results: %s; "+
			"'padlock delete TASK --force' deletes one all the same", phrase.List(kept))
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "deleted", phrase.Count(len(cleared.Deleted), "task"))
	return err
}
