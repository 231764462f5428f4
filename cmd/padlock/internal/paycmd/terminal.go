package paycmd

import (
	"errors"
	"fmt"
	"math/big"
	"os"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/payments"
	"github.com/padlock-kit/padlock/payments/pay"
)

// payResult is what 'padlock pay --json' prints. With --tx it has no optional field.
type payResult struct {
	Proof     string     `json:"proof"`
	TxHash    string     `json:"tx_hash"`
	Network   string     `json:"network"`
	Recipient string     `json:"recipient"`
	Payer     string     `json:"payer,omitempty"`
	Units     int64      `json:"amount_units,omitempty"`
	Status    pay.Status `json:"status,omitempty"`
	CreatedAt int64      `json:"created_at,omitempty"`
}

func payResultOf(t pay.Transfer) payResult {
	return payResult{
		t.Proof, t.TxHash.Hex(), t.Network, t.Recipient.Hex(), t.Payer.Hex(), t.Units, t.Status, t.CreatedAt,
	}
}

func (p *payRun) showBill(bill pay.Bill) {
	p.cmd.PrintErrf("A pad at %s costs %s USDC on %s, paid to %s.\n",
		p.daemon.URL(), payments.FormatUSDC(bill.Units), bill.Network, bill.Recipient)
	if !bill.Bound {
		p.cmd.PrintErrln("This daemon takes only bare hashes, " +
			"so anyone who watches the chain could redeem the payment before you.")
	}
}

func (p *payRun) confirm(transfer pay.Transfer, fee *big.Int) error {
	if fee == nil {
		p.cmd.PrintErrf("Your payment of %s USDC at %s is unfinished, "+
			"and will be finished in place of a new one (see --new).\n",
			payments.FormatUSDC(transfer.Units), time.Unix(transfer.CreatedAt, 0).Format(time.DateTime))
	} else {
		p.cmd.PrintErrf("%s pays that, and at most %s ETH for gas and Base's L1 data fee.\n",
			transfer.Payer, payments.FormatUnits(fee, pay.EtherDecimals))
	}
	if p.yes {
		return nil
	}
	answer, err := p.prompt().Ask(p.cmd.Context(), "Pay? [y/N] ")
	answer = strings.ToLower(strings.TrimSpace(answer))
	if err == nil && answer != "y" && answer != "yes" {
		return errors.New("not confirmed, so nothing was sent")
	}
	return unanswered(err, "--yes")
}

func (p *payRun) askPassword() (string, error) {
	password, err := p.prompt().AskHidden(p.cmd.Context(), "Keystore password: ")
	return password, unanswered(err, "--password-file")
}

func (p *payRun) prompt() terminal.Prompt {
	return terminal.Prompt{Keyboard: os.Stdin, Screen: p.cmd.ErrOrStderr()}
}

// unanswered words the failure of a question, and names the flag that can answer it.
func unanswered(err error, flag string) error {
	switch {
	case errors.Is(err, terminal.ErrNoTerminal):
		return fmt.Errorf("%w, so nothing was sent; pass %s", err, flag)
	case err != nil:
		return errors.New("no answer, so nothing was sent")
	}
	return nil
}

func (p *payRun) printProof(transfer pay.Transfer) error {
	p.cmd.PrintErrln("Paid. Use this proof soon, and keep it secret until then: it buys one pad, " +
		"with 'padlock send --payment' or as payment_tx_hash.")
	return p.printResult(payResultOf(transfer))
}

func (p *payRun) printResult(result payResult) error {
	if p.asJSON {
		return cli.PrintJSON(p.cmd, result)
	}
	_, err := fmt.Fprintln(p.cmd.OutOrStdout(), result.Proof)
	return err
}

func (p *payRun) printTransfers(journal pay.Journal) error {
	transfers, err := journal.Transfers()
	if err != nil {
		return err
	}
	results := make([]payResult, len(transfers))
	for i, transfer := range transfers {
		results[i] = payResultOf(transfer)
	}
	if p.asJSON {
		return cli.PrintJSON(p.cmd, results)
	}
	rows := [][]string{{"TIME", "USDC", "NETWORK", "RECIPIENT", "STATUS", "PROOF"}}
	for _, r := range results {
		rows = append(rows, []string{
			time.Unix(r.CreatedAt, 0).Format(time.DateTime), payments.FormatUSDC(r.Units), r.Network, r.Recipient,
			string(r.Status), r.Proof,
		})
	}
	return cli.PrintRows(p.cmd, rows)
}

// hints are the next steps for the errors of package pay. The first match counts.
var hints = []struct {
	err  error
	next string
}{
	{pay.ErrOverPrice, "raise --max to accept it"},
	{pay.ErrOverFee, "or raise --max-fee"},
	{pay.ErrOtherToken, "if you trust it, name it with --usdc-contract"},
	{pay.ErrBadNode, "check --rpc-url"},
	{pay.ErrNoJournal, "set PADLOCK_STATE_DIR to a folder that you can write"},
	{pay.ErrFailed, "run the command again to pay"},
	{pay.ErrOtherTerms, "its proof is saved ('padlock pay --list'), and --new pays afresh"},
	{pay.ErrUnfinished, "its proof is saved ('padlock pay --list'). " +
		"Run the command again, without --new, to finish it; that will not pay twice"},
}

func withHint(err error) error {
	for _, hint := range hints {
		if errors.Is(err, hint.err) {
			return fmt.Errorf("%w; %s", err, hint.next)
		}
	}
	return err
}
