package padcmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

func deleteCommand() *cobra.Command {
	var t ownPads
	var finished bool
	cmd := t.command("delete LINK|PAD|TASK | delete --finished", "Delete a pad or a task that you sent, for good", 0, 1,
		func(cmd *cobra.Command, args []string) error {
			if finished == (len(args) > 0) {
				return fmt.Errorf("name one pad or task, or give --finished; usage: %s", cmd.UseLine())
			} else if finished {
				return t.deleteFinished(cmd)
			}
			return t.delete(cmd, args[0])
		})
	cmd.Long = `Have the daemon delete a pad that you sent, or a task with its thread. Every link to it stops working.
Copies that readers have saved, and the daemon's backups, are not touched.`
	cmd.Example = "  padlock delete \"$LINK\"\n  padlock delete --finished"
	cmd.Flags().BoolVar(&finished, "finished", false,
		"delete each task that you have cancelled, or whose result you have merged or answered")
	return cmd
}

func (t *ownPads) delete(cmd *cobra.Command, name string) error {
	own, _, err := t.own(cmd, name)
	if err != nil && !connect.AreLinks([]string{name}) {
		own, err = t.ownTask(cmd, name, err)
	}
	if err != nil {
		return err
	}
	manifest, err := own.Delete(cmd.Context())
	switch {
	case err != nil:
		return err
	case t.asJSON:
		return cli.PrintJSON(cmd, manifest)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "deleted pad", manifest.PadID)
	return err
}

// ownTask finds the first pad of a task. If name is no task's either, it returns notAPad.
func (t *ownPads) ownTask(cmd *cobra.Command, name string, notAPad error) (*handoff.OwnPad, error) {
	mailbox, err := new(connect.Member).Open(cmd)
	var found task.Summary
	if err == nil {
		found, err = mailbox.Find(cmd.Context(), name, pad.AsSender)
	}
	if errors.Is(err, task.ErrNotJoined) || errors.Is(err, task.ErrNoSuchTask) {
		return nil, notAPad
	} else if err != nil {
		return nil, err
	}
	own, _, err := t.own(cmd, found.PadID)
	return own, err
}

func (t *ownPads) deleteFinished(cmd *cobra.Command) error {
	mailbox, err := new(connect.Member).Open(cmd)
	if err != nil {
		return err
	}
	deleted, err := mailbox.DeleteSettled(cmd.Context())
	if err != nil {
		return fmt.Errorf("%w (%s deleted before that)", err, phrase.Count(len(deleted), "task"))
	} else if t.asJSON {
		return cli.PrintJSON(cmd, map[string][]string{"deleted": deleted})
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "deleted", phrase.Count(len(deleted), "task"))
	return err
}
