package payments

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"
)

// DefaultMaxAge is how long a payment stays redeemable unless [Config] says otherwise.
const DefaultMaxAge = 24 * time.Hour

// Config holds the operator's settings. Only Wallet is required: any other
// blank or zero field takes the network's default.
type Config struct {
	Network          string        // PAYMENT_NETWORK: base or base-sepolia
	RPCURL           string        // BASE_RPC_URL; may hold an API key
	Wallet           string        // PAYMENT_WALLET_ADDRESS
	Token            string        // USDC_CONTRACT
	Finality         string        // PAYMENT_FINALITY: sealed, safe or finalized
	MaxAge           time.Duration // PAYMENT_MAX_AGE_SECONDS
	RequireSignature bool          // PAYMENT_PROOF=signed
}

// finality is how settled a block must be. Beyond sealed, the values are the
// node's own block tags.
type finality string

const (
	sealed    finality = "sealed"
	safe      finality = "safe"
	finalized finality = "finalized"
)

// policy is a checked [Config].
type policy struct {
	network               Network
	wallet, token         common.Address
	walletText, tokenText string // as the operator wrote them
	finality              finality
	maxAge                time.Duration
	requireSignature      bool
}

func (c Config) policy() (p policy, err error) {
	var known bool
	p.network, known = NetworkNamed(orDefault(c.Network, "base"))
	if !known {
		return p, fmt.Errorf("PAYMENT_NETWORK must be base or base-sepolia, not %q", c.Network)
	}
	if strings.TrimSpace(c.Wallet) == "" {
		return p, errors.New("PAYMENT_WALLET_ADDRESS is not set; " +
			"txid mode needs the address that receives the payments")
	}
	p.walletText, p.tokenText = strings.TrimSpace(c.Wallet), orDefault(c.Token, p.network.USDC)
	if p.wallet, err = ParseAddress(p.walletText); err != nil {
		return p, fmt.Errorf("PAYMENT_WALLET_ADDRESS %w", err)
	}
	if p.token, err = ParseAddress(p.tokenText); err != nil {
		return p, fmt.Errorf("USDC_CONTRACT %w", err)
	}
	if p.wallet == p.token {
		return p, errors.New("PAYMENT_WALLET_ADDRESS is the token's contract, where money is lost; " +
			"set it to your own wallet")
	}
	p.finality = finality(strings.ToLower(orDefault(c.Finality, string(sealed))))
	p.maxAge = cmp.Or(c.MaxAge, DefaultMaxAge)
	p.requireSignature = c.RequireSignature

	// Base takes about 2 minutes to make a block safe and 20 to finalize it.
	leastAge, known := map[finality]time.Duration{sealed: time.Second, safe: 10 * time.Minute,
		finalized: time.Hour}[p.finality]
	if !known {
		return p, fmt.Errorf("PAYMENT_FINALITY must be sealed, safe or finalized, not %q", c.Finality)
	}
	if p.maxAge < leastAge {
		return p, fmt.Errorf("PAYMENT_MAX_AGE_SECONDS must be at least %.0f, or payments expire before they are %s",
			leastAge.Seconds(), p.finality)
	}
	return p, nil
}

func orDefault(setting, fallback string) string { return cmp.Or(strings.TrimSpace(setting), fallback) }
