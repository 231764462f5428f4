package lockerd

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/payments"
)

// publicCreatesPerMinute is each client's allowance on a public domain.
const publicCreatesPerMinute = 60

// NotSet marks a number whose default depends on other settings.
const NotSet = -1

// Config is a daemon's settings. docs/settings.md describes each one.
type Config struct {
	Host string
	Port int
	StoreConfig
	Mode             string
	ReadOnly         bool
	CreateToken      string
	Domain           string
	LeaseSeconds     int64
	MaxPadBytes      int64         // NotSet: 256 KiB
	MaxDepositBytes  int64         // NotSet: MaxPadBytes if that is set or pads are paid for, otherwise 256 MiB
	Retention        time.Duration // zero: pads are kept for ever
	QuotaBytes       int64
	MemberQuotaBytes int64
	CreatesPerMinute int // NotSet: on for a public domain, otherwise off
	TrustedProxies   string
	MetricsAddr      string

	Payment              payments.Config // MaxAge and RequireSignature come from the fields below
	PaymentMaxAgeSeconds int64
	PaymentProof         string // empty: signed on a public domain, otherwise any
	PriceUnits           int64

	Log *slog.Logger
}

// DefaultConfig returns the settings of a daemon that is given none. It logs nothing.
func DefaultConfig() Config {
	return Config{
		Host: "127.0.0.1", Port: 8000, StoreConfig: StoreConfig{DBPath: "locker.db"}, Mode: "open",
		LeaseSeconds: 600, MaxPadBytes: NotSet, MaxDepositBytes: NotSet, QuotaBytes: 10 << 30, CreatesPerMinute: NotSet,
		PaymentMaxAgeSeconds: 24 * 3600, PriceUnits: 2000, MemberQuotaBytes: 2 << 30,
		Log: slog.New(slog.DiscardHandler),
	}
}

// settled is a checked Config, with what follows from it.
type settled struct {
	Config
	paid    bool
	proxies []netip.Prefix
}

func (c Config) settle() (settled, error) {
	const decade = 10 * 365 * 24 * 3600
	s := settled{Config: c}
	problems := []error{
		inRange("LOCKER_PORT", int64(c.Port), 0, 65535),
		inRange("LOCKER_READ_LEASE_SECONDS", c.LeaseSeconds, 0, decade),
		inRange("LOCKER_STORE_QUOTA_BYTES", c.QuotaBytes, 1, 1<<60),
		inRange("LOCKER_MEMBER_QUOTA_BYTES", c.MemberQuotaBytes, 1, 1<<60),
		inRange("LOCKER_CREATES_PER_MINUTE", int64(c.CreatesPerMinute), -1, 1<<30),
		inRange("PAYMENT_MAX_AGE_SECONDS", c.PaymentMaxAgeSeconds, 1, decade),
		inRange("REQUIRED_USDC_UNITS", c.PriceUnits, 1, 1<<60),
	}
	switch strings.ToLower(strings.TrimSpace(c.Mode)) {
	case "", "open", "local", "dev":
	case "txid", "x402":
		s.paid = true
	default:
		problems = append(problems, fmt.Errorf("LOCKER_MODE must be open or txid, not %q", c.Mode))
	}
	s.MaxPadBytes, s.MaxDepositBytes = c.padLimits(s.paid)
	problems = append(problems, inRange("LOCKER_MAX_PAD_BYTES", s.MaxPadBytes, 1, pad.LargestMaxPadBytes))
	if c.MaxDepositBytes != NotSet {
		problems = append(problems, inRange("LOCKER_MAX_DEPOSIT_BYTES", c.MaxDepositBytes, 1, pad.LargestMaxPadBytes))
	}
	s.Payment.MaxAge = time.Duration(c.PaymentMaxAgeSeconds) * time.Second
	switch strings.ToLower(c.PaymentProof) {
	case "":
		// Anyone who watches the chain could redeem a bare hash at a public daemon first.
		s.Payment.RequireSignature = c.Domain != ""
	case "any", "bare":
	case "signed":
		s.Payment.RequireSignature = true
	default:
		problems = append(problems, fmt.Errorf("PAYMENT_PROOF must be any or signed, not %q", c.PaymentProof))
	}
	for text := range strings.FieldsSeq(strings.ReplaceAll(c.TrustedProxies, ",", " ")) {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			problems = append(problems,
				fmt.Errorf("LOCKER_TRUSTED_PROXIES must list networks such as 10.0.0.0/8 or 127.0.0.1/32, not %q",
					text))
		}
		s.proxies = append(s.proxies, prefix)
	}
	if c.Domain != "" && !c.ReadOnly && !s.paid && c.CreateToken == "" {
		problems = append(problems,
			fmt.Errorf("PADLOCK_DOMAIN is %q, so anyone on the internet could fill this store; "+
				"set LOCKER_CREATE_TOKEN to a long random string, or LOCKER_MODE=txid", c.Domain))
	}
	if c.CreatesPerMinute < 0 {
		s.CreatesPerMinute = 0
		if c.Domain != "" {
			s.CreatesPerMinute = publicCreatesPerMinute
		}
	}
	return s, errors.Join(problems...)
}

// padLimits returns the sizes of a pad made by create and append, and of a deposit. A
// MaxPadBytes that is set bounds both. A paid pad is small by default, since the price is for each pad.
func (c Config) padLimits(paid bool) (padBytes, depositBytes int64) {
	padBytes, depositBytes = pad.DefaultMaxPadBytes, pad.LargestMaxPadBytes
	if c.MaxPadBytes != NotSet {
		padBytes, depositBytes = c.MaxPadBytes, c.MaxPadBytes
	}
	switch {
	case c.MaxDepositBytes != NotSet:
		return padBytes, min(depositBytes, c.MaxDepositBytes)
	case paid:
		return padBytes, padBytes
	}
	return padBytes, depositBytes
}

func inRange(setting string, value, lowest, highest int64) error {
	if value < lowest || value > highest {
		return fmt.Errorf("%s must be from %d to %d, not %d", setting, lowest, highest, value)
	}
	return nil
}
