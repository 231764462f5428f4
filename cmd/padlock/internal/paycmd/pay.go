// Package paycmd holds "padlock pay".
package paycmd

import (
	"context"
	"crypto/ecdsa"
	"errors"
	"fmt"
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
		RunE: func(*cobra.Command, []string) error { return withHint(p.run()) },
	}
	flags := p.cmd.Flags()
	setting.Define(flags, setting.Path(&p.keystore), "keystore", "PADLOCK_KEYSTORE",
		"encrypted key `file` of the paying account")
	flags.StringVar(&p.passwordFile, "password-file", "", "`file` whose first line unlocks the keystore (default: ask)")
	flags.StringVar(&p.max, "max", "0.05", "most `USDC` to pay")
	flags.StringVar(&p.maxFee, "max-fee", "0.0001", "most `ETH` to spend on fees")
	flags.BoolVarP(&p.yes, "yes", "y", false, "pay without asking")
	shared.BindCreateToken(flags)
	flags.StringVar(&p.rpcURL, "rpc-url", "", "the node to send through (default: the network's public one)")
	flags.StringVar(&p.token, "usdc-contract", "", "trust this token `address` in place of USDC")
	p.timeout = 2 * time.Minute
	flags.Var(setting.Duration(&p.timeout), "timeout", "how long to wait for a block")
	flags.BoolVar(&p.afresh, "new", false, "make a new payment although an earlier one is unfinished")
	flags.StringVar(&p.tx, "tx", "", "pay nothing, and print the proof for the payment with this `hash`")
	flags.BoolVar(&p.list, "list", false, "pay nothing, and list the saved proofs")
	flags.BoolVar(&p.asJSON, "json", false, "print the result as JSON")
	shared.BindDaemon(p.cmd.Flags())
	shared.BindStateDir(flags, &p.stateDir)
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

func (p *payRun) order() pay.Order {
	return pay.Order{Seller: seller{p.daemon}, TrustedToken: p.token, RPCURL: p.rpcURL, Show: p.showBill, Key: p.unlock}
}

func (p *payRun) pay(journal pay.Journal) (err error) {
	order := p.order()
	if order.MaxPrice, err = pay.ParseUnits(p.max, payments.USDCDecimals); err != nil {
		return fmt.Errorf("--max %w", err)
	}
	checkout := pay.Checkout{
		Journal: journal, Timeout: p.timeout, Afresh: p.afresh, Confirm: p.confirm, Deliver: p.printProof,
	}
	if checkout.MaxFee, err = pay.ParseUnits(p.maxFee, pay.EtherDecimals); err != nil {
		return fmt.Errorf("--max-fee %w", err)
	}
	return order.Pay(p.cmd.Context(), checkout)
}

func (p *payRun) prove() error {
	paid, err := payments.ParseProof(p.tx, "")
	if err != nil {
		return fmt.Errorf("--tx: %w", err)
	}
	proof, bill, err := p.order().Prove(p.cmd.Context(), paid.TxHash)
	if err != nil {
		return err
	}
	return p.printResult(payResult{
		Proof: proof, TxHash: paid.TxHash.Hex(), Network: bill.Network, Recipient: bill.Recipient.Hex(),
	})
}

// seller is a daemon as package pay sees it.
type seller struct{ daemon *client.Client }

// Challenge asks for the least pad there is, since only a refusal names the price.
func (s seller) Challenge(ctx context.Context) ([]byte, error) {
	_, err := s.daemon.Create(ctx, client.CreateOptions{TTLSeconds: 1, MaxBlocks: 1})
	if err == nil {
		return nil, fmt.Errorf("the daemon at %s does not charge, so there is nothing to pay", s.daemon.URL())
	}
	if refusal, ok := errors.AsType[*client.APIError](err); ok && refusal.Challenge != nil {
		return refusal.Challenge, nil
	}
	return nil, err
}

func (s seller) ChecksPayments(ctx context.Context) (bool, error) {
	health, err := s.daemon.Health(ctx)
	return health.RPC.Reachable != nil && *health.RPC.Reachable, err
}

func (p *payRun) unlock() (*ecdsa.PrivateKey, error) {
	return pay.Unlock(p.keystore, func() (string, error) {
		if p.passwordFile != "" {
			// The flag is plain text, since an empty value asks for the prompt in spite of the variable.
			path, err := setting.ExpandPath(p.passwordFile)
			if err != nil {
				return "", err
			}
			return pay.ReadPassword(path)
		}
		return p.askPassword()
	})
}
