package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/setting"
)

func membersCommand() *cobra.Command {
	return cli.Group("members", "Invite, list and remove the daemon's members",
		inviteCommand(), listMembersCommand(), quotaCommand(), removeMemberCommand())
}

func inviteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "invite NAME", Short: "Print an invitation for 'padlock join', which works once",
		Args:    cli.Arguments(1, 1),
		Example: "  lockerd members invite worker --quota 5GiB",
	}
	config, life := storeCommand(cmd), 7*24*time.Hour
	var quota int64
	var url string
	cmd.Flags().Var(setting.Duration(&life), "expires", "how long the invitation lasts")
	cmd.Flags().Var(setting.Size(&quota), "quota", "what the member may store (default: LOCKER_MEMBER_QUOTA_BYTES)")
	setting.Define(cmd.Flags(), setting.Text(&url), "url", "LOCKER_PUBLIC_URL",
		"the daemon's address, to put in the invitation (default: from PADLOCK_DOMAIN)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if domain := strings.TrimSpace(os.Getenv("PADLOCK_DOMAIN")); url == "" && domain != "" {
			url = "https://" + domain
		}
		if url != "" {
			if url, err = client.NormalizeURL(url); err != nil {
				return fmt.Errorf("--url %w", err)
			}
		}
		expires := time.Now().Add(life)
		invitation, err := config.Invite(cmd.Context(), args[0], quota, expires)
		if err != nil {
			return err
		}
		invitation.Daemon = url
		cli.Note(cmd, "give this to %s alone, for 'padlock join'; it works once, until %s",
			invitation.Name, phrase.Time(expires.Unix()))
		_, err = fmt.Fprintln(cmd.OutOrStdout(), invitation)
		return err
	}
	return cmd
}

func listMembersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List members and invitations, with what each has stored", Args: cobra.NoArgs,
		Example: "  lockerd members list",
	}
	config, asJSON := storeCommand(cmd), cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		accounts, err := config.Accounts(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(cmd, accounts)
		}
		rows := [][]string{{"NAME", "PADS", "BYTES", "QUOTA", "STATE"}}
		for _, a := range accounts {
			quota, when := "default", " since "
			if a.QuotaBytes != 0 {
				quota = phrase.Size(a.QuotaBytes)
			}
			if a.State == "invited" {
				when = " until "
			}
			rows = append(rows, []string{
				a.Name, fmt.Sprint(a.Pads), fmt.Sprint(a.Bytes), quota, a.State + when + phrase.Time(a.Time),
			})
		}
		return cli.PrintRows(cmd, rows)
	}
	return cmd
}

func quotaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "quota NAME SIZE", Short: "Set what a member may store; 0 is the daemon's default",
		Args:    cli.Arguments(2, 2),
		Example: "  lockerd members quota worker 5GiB",
	}
	config := storeCommand(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var quota int64
		if err := setting.Size(&quota).Set(args[1]); err != nil {
			return err
		}
		return config.SetQuota(cmd.Context(), args[0], quota)
	}
	return cmd
}

func removeMemberCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "remove NAME", Short: "End a member's access at once, or withdraw an invitation",
		Example: "  lockerd members remove worker",
		Args:    cli.Arguments(1, 1),
	}
	config := storeCommand(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ended, err := config.RemoveMember(cmd.Context(), args[0])
		if err == nil {
			cli.Note(cmd, "removed %s and any invitation for it, which ended %s; any pads stay until they are purged",
				args[0], phrase.Count(ended, "open task"))
		}
		return err
	}
	return cmd
}
