package main

import (
	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/lockerd"
)

// define adds a flag, with *value as its default, that an environment variable can also set.
func define[T any](flags *pflag.FlagSet, bind func(*T, string, T, string), value *T, name, variable, usage string) {
	bind(value, name, *value, usage)
	setting.BindEnv(flags, name, variable)
}

func storeSettings(f *pflag.FlagSet, c *lockerd.StoreConfig) {
	setting.Define(f, setting.Path(&c.DBPath), "db-path", "LOCKER_DB_PATH", "the SQLite store")
	define(f, f.StringVar, &c.DatabaseURL, "database-url", "LOCKER_DATABASE_URL",
		"postgres:// URL, which wins over the SQLite file")
	define(f, f.BoolVar, &c.DatabaseDurable, "database-durable", "LOCKER_DATABASE_DURABLE",
		"accept a PostgreSQL with fsync off, whose provider keeps commits in another way")
}

func addressSettings(f *pflag.FlagSet, c *lockerd.Config) {
	define(f, f.StringVar, &c.Host, "host", "LOCKER_HOST", "address to listen on")
	setting.Define(f, setting.Int(&c.Port), "port", "LOCKER_PORT",
		"port to listen on; 0 picks a free one, which the log names")
}

func daemonSettings(f *pflag.FlagSet, c *lockerd.Config) {
	f.SortFlags = false
	addressSettings(f, c)
	storeSettings(f, &c.StoreConfig)
	define(f, f.StringVar, &c.Mode, "mode", "LOCKER_MODE",
		"open (also local or dev), or txid (also x402) to charge for each pad")
	define(f, f.BoolVar, &c.ReadOnly, "read-only", "LOCKER_READ_ONLY",
		"refuse every POST and DELETE with 403; leases still open")
	define(f, f.StringVar, &c.CreateToken, "create-token", "LOCKER_CREATE_TOKEN", "Bearer token needed to create a pad")
	define(f, f.StringVar, &c.Domain, "domain", "PADLOCK_DOMAIN",
		"marks the daemon as public; to take writes it then needs a create token or txid mode")
	setting.Define(f, setting.Int(&c.LeaseSeconds), "read-lease-seconds", "LOCKER_READ_LEASE_SECONDS",
		"lease of a read_once ticket; a change applies to open leases too")
	setting.Define(f, setting.Size(&c.MaxPadBytes), "max-pad-bytes", "LOCKER_MAX_PAD_BYTES",
		"size of a pad made by create and append, 256KiB if unset; if set, it bounds deposits too")
	setting.Define(f, setting.Size(&c.MaxDepositBytes), "max-deposit-bytes", "LOCKER_MAX_DEPOSIT_BYTES",
		"size of a pad that is sent whole; if unset, 256MiB, which is the most, or 256KiB in txid mode")
	setting.Define(f, setting.Duration(&c.Retention), "retention", "LOCKER_RETENTION",
		"age at which every pad is deleted, such as 90d; if unset, never")
	setting.Define(f, setting.Size(&c.QuotaBytes), "store-quota-bytes", "LOCKER_STORE_QUOTA_BYTES",
		"size of store at which new data gets 507; the log warns at 80%")
	setting.Define(f, setting.Size(&c.MemberQuotaBytes), "member-quota-bytes", "LOCKER_MEMBER_QUOTA_BYTES",
		"what each member may store, unless it has a quota of its own")
	setting.Define(f, setting.Int(&c.CreatesPerMinute), "creates-per-minute", "LOCKER_CREATES_PER_MINUTE",
		"pads for each client; 0 is no limit, and the default except on a public domain, where that is 60")
	define(f, f.StringVar, &c.TrustedProxies, "trusted-proxies", "LOCKER_TRUSTED_PROXIES",
		"networks, such as 127.0.0.1/32, whose last X-Forwarded-For entry names the client")
	define(f, f.StringVar, &c.MetricsAddr, "metrics-addr", "LOCKER_METRICS_ADDR",
		"host:port of a separate listener for Prometheus metrics")
	define(f, f.StringVar, &c.Payment.Wallet, "payment-wallet", "PAYMENT_WALLET_ADDRESS",
		"address that receives payments")
	setting.Define(f, setting.Int(&c.PriceUnits), "required-usdc-units", "REQUIRED_USDC_UNITS",
		"price of a pad in millionths of a USDC")
	define(f, f.StringVar, &c.Payment.Network, "payment-network", "PAYMENT_NETWORK",
		"base (the default) or base-sepolia")
	define(f, f.StringVar, &c.Payment.RPCURL, "rpc-url", "BASE_RPC_URL",
		"node to ask about payments; the network's public one by default")
	define(f, f.StringVar, &c.Payment.Token, "usdc-contract", "USDC_CONTRACT",
		"token address; the network's USDC by default")
	define(f, f.StringVar, &c.Payment.Finality, "payment-finality", "PAYMENT_FINALITY",
		"sealed (the default), safe or finalized")
	setting.Define(f, setting.Int(&c.PaymentMaxAgeSeconds), "payment-max-age-seconds", "PAYMENT_MAX_AGE_SECONDS",
		"age at which a payment is refused")
	define(f, f.StringVar, &c.PaymentProof, "payment-proof", "PAYMENT_PROOF",
		"any, or signed to refuse a bare hash; if unset, signed on a public domain")
	f.Lookup("store-quota-bytes").DefValue = phrase.Size(c.QuotaBytes)
	f.Lookup("member-quota-bytes").DefValue = phrase.Size(c.MemberQuotaBytes)
	for _, name := range []string{"max-pad-bytes", "max-deposit-bytes", "creates-per-minute"} {
		f.Lookup(name).DefValue = "" // The usage explains what lockerd.NotSet stands for.
	}
}
