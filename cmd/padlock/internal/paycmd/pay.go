// Package paycmd holds "padlock pay".
package paycmd

import (
	"crypto/ecdsa"
	"errors"
	"fmt"
	"math/big"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/payments"
	"github.com/padlock-kit/padlock/payments/pay"
)

// payRun holds the flags of 'padlock pay'.
type payRun struct {
	cmd                        *cobra.Command
	daemon                     *client.Client
	rpcURL, token, stateDir    string
	keystore, passwordFile, tx string
	max, maxFee                string
	timeout                    time.Duration
	yes, afresh, list, asJSON  bool
}

// Command returns "padlock pay".
func Command() *cobra.Command {
	p := new(payRun)
	p.cmd = &cobra.Command{
		Use:   "pay --keystore FILE",
		Short: "Pay for one pad in USDC, and print the proof",
		Long: "Pay shows a daemon's price, asks, sends the USDC and prints a proof that buys one pad.\n" +
			"Keep the proof secret until it is used. It is saved before any money moves, and an\n" +
			"interrupted payment is finished, not repeated, when you run the command again.",
		Example: "  proof=$(padlock pay --keystore wallet.json)\n" +
			"  padlock send --payment \"$proof\" --task fix-login --to worker plan.md",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return p.run() },
	}
	flags := p.cmd.Flags()
	flags.StringVar(&p.keystore, "keystore", "", "encrypted key `file` of the paying account")
	flags.StringVar(&p.passwordFile, "password-file", "", "`file` whose first line unlocks the keystore (default: ask)")
	flags.StringVar(&p.max, "max", "0.05", "most `USDC` to pay")
	flags.StringVar(&p.maxFee, "max-fee", "0.0001", "most `ETH` to spend on gas")
	flags.BoolVarP(&p.yes, "yes", "y", false, "pay without asking")
	shared.BindCreateToken(flags)
	flags.StringVar(&p.rpcURL, "rpc-url", "", "the node to send through (default: the network's public one)")
	flags.StringVar(&p.token, "usdc-contract", "", "trust this token `address` in place of USDC")
	flags.DurationVar(&p.timeout, "timeout", 2*time.Minute, "how long to wait for a block")
	flags.BoolVar(&p.afresh, "new", false, "make a new payment although an earlier one is unfinished")
	flags.StringVar(&p.tx, "tx", "", "pay nothing, and print the proof for the payment with this `hash`")
	flags.BoolVar(&p.list, "list", false, "pay nothing, and list the saved proofs")
	flags.BoolVar(&p.asJSON, "json", false, "print the result as JSON")
	shared.BindDaemon(p.cmd.Flags())
	shared.BindStateDir(flags, &p.stateDir)
	setting.BindEnv(flags, "keystore", "PADLOCK_KEYSTORE")
	setting.BindEnv(flags, "password-file", "PADLOCK_KEYSTORE_PASSWORD_FILE")
	setting.BindEnv(flags, "max", "PADLOCK_PAY_MAX")
	setting.BindEnv(flags, "rpc-url", "BASE_RPC_URL")
	p.cmd.MarkFlagsMutuallyExclusive("new", "tx", "list")
	return p.cmd
}

func (p *payRun) run() (err error) {
	journal := pay.Journal{Dir: handoff.OpenState(p.stateDir).Dir()}
	if p.list {
		return p.printTransfers(journal)
	}
	if p.keystore == "" {
		return errors.New("--keystore is required: the encrypted key file of the account that pays")
	}
	if p.daemon, err = connect.Daemon(p.cmd); err != nil {
		return err
	}
	// Even an empty --tx, from an unset shell variable, must not lead to a payment.
	if p.cmd.Flags().Changed("tx") {
		return p.prove()
	}
	return p.pay(journal)
}

func (p *payRun) pay(journal pay.Journal) error {
	most, err := pay.ParseUnits(p.max, payments.USDCDecimals)
	if err != nil {
		return fmt.Errorf("--max %w", err)
	}
	checkout := pay.Checkout{Journal: journal, Timeout: p.timeout, Afresh: p.afresh, Deliver: p.printProof}
	if checkout.MaxFee, err = pay.ParseUnits(p.maxFee, pay.EtherDecimals); err != nil {
		return fmt.Errorf("--max-fee %w", err)
	}
	if p.timeout <= 0 {
		return errors.New("--timeout must be positive, such as 2m")
	}
	bill, err := p.bill()
	if err != nil {
		return err
	}
	p.showBill(bill)
	if most.Cmp(big.NewInt(bill.Units)) < 0 {
		return fmt.Errorf("that is over the cap of %s USDC, so nothing was paid; raise --max to accept it", p.max)
	}
	key, err := p.unlock()
	if err != nil {
		return err
	}
	if checkout.Wallet, err = pay.Connect(p.cmd.Context(), p.rpcURL, bill, key); err != nil {
		return err
	}
	checkout.Confirm = func(transfer pay.Transfer, fee *big.Int) error {
		if err := p.confirm(transfer, fee); err != nil {
			return err
		}
		return p.stillSells(bill)
	}
	return checkout.Run(p.cmd.Context())
}

func (p *payRun) prove() error {
	paid, err := payments.ParseProof(p.tx, "")
	if err != nil {
		return fmt.Errorf("--tx: %w", err)
	}
	bill, err := p.bill()
	if err != nil {
		return err
	}
	key, err := p.unlock()
	if err != nil {
		return err
	}
	proof, err := pay.Prove(key, bill, paid.TxHash)
	if err != nil {
		return err
	}
	return p.printResult(payResult{
		Proof: proof, TxHash: paid.TxHash.Hex(), Network: bill.Network, Recipient: bill.Recipient.Hex(),
	})
}

// bill asks for the least pad there is, since only a refusal names the price. The
// daemon checks its create token and its quota first, so paying is not in vain.
func (p *payRun) bill() (pay.Bill, error) {
	_, err := p.daemon.Create(p.cmd.Context(), client.CreateOptions{TTLSeconds: 1, MaxBlocks: 1})
	if err == nil {
		return pay.Bill{}, fmt.Errorf("the daemon at %s does not charge, so there is nothing to pay", p.daemon.URL())
	}
	if refusal, ok := errors.AsType[*client.APIError](err); ok && refusal.Challenge != nil {
		return pay.ReadBill(refusal.Challenge, p.token)
	}
	return pay.Bill{}, err
}

// stillSells looks again, as a person may take any time to answer.
func (p *payRun) stillSells(shown pay.Bill) error {
	bill, err := p.bill()
	if err != nil {
		return err
	}
	if bill != shown {
		return errors.New("the daemon's terms have just changed, so nothing was sent; " +
			"run the command again to see them")
	}
	health, err := p.daemon.Health(p.cmd.Context())
	if err == nil && (health.RPC.Reachable == nil || !*health.RPC.Reachable) {
		return errors.New("the daemon cannot check payments at the moment, so nothing was sent; try again later")
	}
	return err
}

func (p *payRun) unlock() (*ecdsa.PrivateKey, error) {
	return pay.Unlock(p.keystore, func() (string, error) {
		if p.passwordFile != "" {
			return pay.ReadPassword(p.passwordFile)
		}
		return p.askPassword()
	})
}
