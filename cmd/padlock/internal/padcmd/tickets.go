package padcmd

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/pad"
)

// ownPads holds the flags of the commands that use a write key.
type ownPads struct {
	stateDir          string
	asJSON, once, all bool
}

func ticketsCommand() *cobra.Command {
	var t ownPads
	define := t.command
	mint := define("mint LINK|PAD", "Print a new link to a pad that you sent", 1, 1, t.mint)
	mint.Flags().BoolVar(&t.once, "once", false, "give the link a lease that starts with its first read")
	revoke := define("revoke LINK|PAD [TICKET_ID]", "End a link's ticket, or the one with this id", 1, 2, t.revoke)
	revoke.Flags().BoolVar(&t.all, "all", false, "end every ticket of the pad")
	tickets := define("tickets [LINK|PAD]", "List, mint and revoke the tickets of pads that you sent", 0, 1, t.list)
	list := define("list [LINK|PAD]", "List your pads, or one pad's tickets", 0, 1, t.list)
	tickets.Example, list.Example = "  padlock tickets", `  padlock tickets list "$LINK"`
	mint.Example, revoke.Example = `  padlock tickets mint "$LINK" --once`, `  padlock tickets revoke "$LINK"`
	tickets.AddCommand(list, mint, revoke)
	return tickets
}

// command returns one with the flags of all that manage the user's own pads.
func (t *ownPads) command(
	use, short string, least, most int, run func(*cobra.Command, []string) error,
) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cli.Arguments(least, most), RunE: run}
	shared.BindDaemon(cmd.Flags())
	shared.BindAs(cmd.Flags(), new(string))
	shared.BindStateDir(cmd.Flags(), &t.stateDir)
	cmd.Flags().BoolVar(&t.asJSON, "json", false, "print the result as JSON")
	return cmd
}

// own finds a pad by its id or a link. It also returns the link's ticket, if any.
func (t *ownPads) own(cmd *cobra.Command, argument string) (own *handoff.OwnPad, ticket string, err error) {
	link := pad.Link{PadID: argument}
	if argument == "-" || !pad.IsID(argument) {
		if link, err = connect.LinkArgument(cmd, argument); err != nil {
			return nil, "", err
		}
	}
	daemon, err := connect.Daemon(cmd)
	if err != nil {
		return nil, "", err
	}
	own, err = handoff.FindOwn(daemon, handoff.OpenState(t.stateDir), link.PadID)
	return own, link.Ticket, err
}

func (t *ownPads) list(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return t.listPads(cmd)
	}
	own, _, err := t.own(cmd, args[0])
	if err != nil {
		return err
	}
	tickets, err := own.Tickets(cmd.Context())
	if err != nil {
		return err
	}
	return t.printTickets(cmd, own, tickets)
}

func (t *ownPads) listPads(cmd *cobra.Command) error {
	records, err := handoff.OpenState(t.stateDir).Pads()
	if err != nil {
		return err
	}
	type listedPad struct { // without the record's secrets
		PadID     string `json:"pad_id"`
		Daemon    string `json:"daemon"`
		TaskID    string `json:"task_id"`
		CreatedAt int64  `json:"created_at"`
	}
	pads, rows := []listedPad{}, [][]string{{"PAD", "SENT", "DAEMON", "TASK"}}
	for _, r := range records {
		pads = append(pads, listedPad{r.PadID, r.Daemon, r.TaskID, r.CreatedAt})
		rows = append(rows, []string{r.PadID, phrase.Time(r.CreatedAt), r.Daemon, r.TaskID})
	}
	if t.asJSON {
		return cli.PrintJSON(cmd, pads)
	}
	return cli.PrintRows(cmd, rows)
}

func (t *ownPads) mint(cmd *cobra.Command, args []string) error {
	own, _, err := t.own(cmd, args[0])
	if err != nil {
		return err
	}
	kind := pad.ReadUnlimited
	if t.once {
		kind = pad.ReadOnce
	}
	minted, link, err := own.Mint(cmd.Context(), kind)
	switch {
	case err != nil:
		return err
	case t.asJSON:
		return cli.PrintJSON(cmd, struct {
			pad.Minted
			ID   string `json:"id"`
			Link string `json:"link,omitempty"`
		}{minted, pad.TicketID(pad.DigestOf(minted.Ticket)), link})
	case link == "":
		cli.Note(cmd, "this pad was written block by block, so its head is not on record: here is a ticket, not a link")
		link = terminal.EscapeLine(minted.Ticket)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), link)
	return err
}

func (t *ownPads) revoke(cmd *cobra.Command, args []string) error {
	own, ticket, err := t.own(cmd, args[0])
	if err != nil {
		return err
	}
	ids, err := t.chosenIDs(cmd, own, ticket, args[1:])
	if err != nil {
		return err
	}
	revoked := make([]pad.TicketInfo, len(ids))
	for i, id := range ids {
		if revoked[i], err = own.Revoke(cmd.Context(), id); err != nil {
			return err
		}
	}
	return t.printTickets(cmd, own, revoked)
}

func (t *ownPads) chosenIDs(cmd *cobra.Command, own *handoff.OwnPad, ticket string, ids []string) ([]string, error) {
	switch {
	case t.all && len(ids) == 0:
		tickets, err := own.Tickets(cmd.Context())
		for _, info := range tickets {
			if info.RevokedAt == nil {
				ids = append(ids, info.ID)
			}
		}
		return ids, err
	case !t.all && len(ids) > 0:
		return ids, nil
	case !t.all && ticket != "":
		return []string{pad.TicketID(pad.DigestOf(ticket))}, nil
	}
	return nil, errors.New("say which ticket, in one way: its link, " +
		"the pad and an id from 'padlock tickets list PAD', or --all")
}

func (t *ownPads) printTickets(cmd *cobra.Command, own *handoff.OwnPad, tickets []pad.TicketInfo) error {
	if t.asJSON {
		return cli.PrintJSON(cmd, pad.TicketList{PadID: own.PadID, Tickets: tickets})
	}
	rows := [][]string{{"ID", "TYPE", "CREATED", "STATUS"}}
	for _, ticket := range tickets {
		rows = append(rows, []string{
			ticket.ID, string(ticket.Type), phrase.Time(ticket.CreatedAt), ticketStatus(ticket),
		})
	}
	return cli.PrintRows(cmd, rows)
}

func ticketStatus(ticket pad.TicketInfo) string {
	switch {
	case ticket.RevokedAt != nil:
		return "revoked at " + phrase.Time(*ticket.RevokedAt)
	case ticket.Type != pad.ReadOnce:
		return "works"
	case ticket.LeaseExpiresAt == nil:
		return "unread"
	case *ticket.LeaseExpiresAt < time.Now().Unix():
		return "lease ended at " + phrase.Time(*ticket.LeaseExpiresAt)
	}
	return "works until " + phrase.Time(*ticket.LeaseExpiresAt)
}
