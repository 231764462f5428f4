package taskcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/shell"
	"github.com/padlock-kit/padlock/task"
)

func joinCommand() *cobra.Command {
	var as connect.Member
	var keyFile string
	cmd := &cobra.Command{
		Use:   "join NAME|INVITATION",
		Short: "Take a name on a daemon, with keys and an inbox",
		Long: `Make a signing key and an encryption key, register them under a name, and save the membership in your
state folder. Any number of processes may then work as that name. A daemon that is public, has a
create token or charges needs an invitation from its operator: 'lockerd members invite NAME'.`,
		Example: "  padlock join planner\n  padlock join \"$INVITATION\" --key ~/.ssh/id_ed25519",
		Args:    cli.Arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := as.Settings(cmd)
			if err != nil {
				return err
			}
			mailbox, err := task.Join(cmd.Context(), settings, args[0], keyFile)
			if err != nil {
				return err
			}
			self, daemon := mailbox.Self(), mailbox.Client().URL()
			if cli.WantsJSON(cmd) {
				return cli.PrintJSON(cmd, map[string]string{
					"name": self.Name, "fingerprint": self.Fingerprint, "daemon": daemon,
				})
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "You are %s at %s, with the key %s\n",
				self.Name, daemon, self.Fingerprint)
			return err
		},
	}
	as.BindPlace(cmd)
	cmd.Flags().Var(setting.Path(&keyFile), "key", "sign with this SSH `key` of your own, instead of a new one")
	return withJSON(cmd)
}

func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print the result as JSON")
	return cmd
}

// asMember completes a command that acts as a member.
func asMember(cmd *cobra.Command, run func(*cobra.Command, *task.Mailbox, []string) error) *cobra.Command {
	var as connect.Member
	as.Bind(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		mailbox, err := as.Open(cmd)
		if err != nil {
			return err
		}
		return run(cmd, mailbox, args)
	}
	return withJSON(cmd)
}

func membersCommand() *cobra.Command {
	members := asMember(&cobra.Command{
		Use: "members", Short: "List the daemon's members, and the fingerprints of their keys", Args: cobra.NoArgs,
		Long: `List the members of your daemon. A member's key is pinned when you first exchange a task, as ssh pins a
host's, and a changed key is then refused. To be sure of a key, compare its fingerprint with its owner.`,
		Example: "  padlock members",
	}, listMembers)
	members.AddCommand(asMember(&cobra.Command{
		Use: "trust NAME [FINGERPRINT]", Short: "Accept a member's new key", Args: cli.Arguments(1, 2),
		Example: "  padlock members trust worker \"$FINGERPRINT\"",
	}, trustMember), asMember(&cobra.Command{
		Use: "export", Short: "Print your membership as one secret, for PADLOCK_MEMBER in CI", Args: cobra.NoArgs,
		Example: "  padlock members export | gh secret set PADLOCK_MEMBER",
	}, exportMember))
	return members
}

func listMembers(cmd *cobra.Command, mailbox *task.Mailbox, _ []string) error {
	members, err := mailbox.Members(cmd.Context())
	if err != nil {
		return err
	}
	if cli.WantsJSON(cmd) {
		return cli.PrintJSON(cmd, members)
	}
	rows := [][]string{{"NAME", "FINGERPRINT", "KEY", "JOINED"}}
	for _, member := range members {
		rows = append(rows, []string{
			member.Name, member.Fingerprint, string(member.Standing), phrase.Time(member.JoinedAt),
		})
	}
	return cli.PrintRows(cmd, rows)
}

func trustMember(cmd *cobra.Command, mailbox *task.Mailbox, args []string) error {
	trusted, err := mailbox.Trust(cmd.Context(), args[0], append(args, "")[1])
	if err != nil {
		return err
	}
	if cli.WantsJSON(cmd) {
		return cli.PrintJSON(cmd, trusted)
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Pinned the key %s for %s\n", trusted.Fingerprint, trusted.Name)
	return err
}

func exportMember(cmd *cobra.Command, mailbox *task.Mailbox, _ []string) error {
	secret, keyFile, err := mailbox.Export()
	if err != nil {
		return err
	}
	cli.Note(cmd, "whoever holds this secret can act as %s; give it to a job as PADLOCK_MEMBER", mailbox.Name())
	if keyFile != "" {
		cli.Note(cmd, "your own signing key is not in it, so the job also needs %s", keyFile)
	}
	if cli.WantsJSON(cmd) {
		return cli.PrintJSON(cmd, map[string]string{"name": mailbox.Name(), "secret": secret})
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
	return err
}

// naming returns the arguments by which a suggested command means this task, as the same member.
func naming(cmd *cobra.Command, taskID string) string {
	if as := cmd.Flags().Lookup("as"); as.Changed {
		return shell.Quote(taskID, "--as", as.Value.String())
	}
	return shell.Quote(taskID)
}
