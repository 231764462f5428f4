package main

import (
	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/lockerd/daemon"
)

// setting defines a flag, with *value as its default, that an environment variable can also set.
func setting[T any](flags *pflag.FlagSet, define func(*T, string, T, string), value *T, name, variable, usage string) {
	define(value, name, *value, usage)
	cli.BindEnv(flags, name, variable)
}

func storeSettings(f *pflag.FlagSet, c *daemon.StoreConfig) {
	setting(f, f.StringVar, &c.DBPath, "db-path", "LOCKER_DB_PATH", "SQLite file")
	setting(f, f.StringVar, &c.DatabaseURL, "database-url", "LOCKER_DATABASE_URL", "postgres:// URL, which wins over the SQLite file")
}

func addressSettings(f *pflag.FlagSet, c *daemon.Config) {
	setting(f, f.StringVar, &c.Host, "host", "LOCKER_HOST", "address to listen on")
	setting(f, f.IntVar, &c.Port, "port", "LOCKER_PORT", "port to listen on")
}

func daemonSettings(f *pflag.FlagSet, c *daemon.Config) {
	f.SortFlags = false
	addressSettings(f, c)
	storeSettings(f, &c.StoreConfig)
	setting(f, f.StringVar, &c.Mode, "mode", "LOCKER_MODE", "open, or txid to charge for each pad")
	setting(f, f.BoolVar, &c.ReadOnly, "read-only", "LOCKER_READ_ONLY", "refuse every write")
	setting(f, f.StringVar, &c.CreateToken, "create-token", "LOCKER_CREATE_TOKEN", "Bearer token needed to create a pad")
	setting(f, f.StringVar, &c.Domain, "domain", "PADLOCK_DOMAIN", "public domain; needs a create token or txid mode")
	setting(f, f.Int64Var, &c.LeaseSeconds, "read-lease-seconds", "LOCKER_READ_LEASE_SECONDS", "lease of a read_once ticket")
	setting(f, f.Int64Var, &c.MaxPadBytes, "max-pad-bytes", "LOCKER_MAX_PAD_BYTES", "size of a pad, up to 67108864")
	setting(f, f.Int64Var, &c.QuotaBytes, "store-quota-bytes", "LOCKER_STORE_QUOTA_BYTES", "size of store at which new data is refused")
	setting(f, f.IntVar, &c.CreatesPerMinute, "creates-per-minute", "LOCKER_CREATES_PER_MINUTE", "pads for each client; 0 is no limit, -1 is 60 on a public domain")
	setting(f, f.StringVar, &c.TrustedProxies, "trusted-proxies", "LOCKER_TRUSTED_PROXIES", "networks whose X-Forwarded-For is believed")
	setting(f, f.StringVar, &c.MetricsAddr, "metrics-addr", "LOCKER_METRICS_ADDR", "host:port for Prometheus metrics")
	setting(f, f.StringVar, &c.Payment.Wallet, "payment-wallet", "PAYMENT_WALLET_ADDRESS", "address that receives payments")
	setting(f, f.Int64Var, &c.PriceUnits, "required-usdc-units", "REQUIRED_USDC_UNITS", "price of a pad in millionths of a USDC")
	setting(f, f.StringVar, &c.Payment.Network, "payment-network", "PAYMENT_NETWORK", "base (the default) or base-sepolia")
	setting(f, f.StringVar, &c.Payment.RPCURL, "rpc-url", "BASE_RPC_URL", "node to ask; the network's public one by default")
	setting(f, f.StringVar, &c.Payment.Token, "usdc-contract", "USDC_CONTRACT", "token address; the network's USDC by default")
	setting(f, f.StringVar, &c.Payment.Finality, "payment-finality", "PAYMENT_FINALITY", "sealed (the default), safe or finalized")
	setting(f, f.Int64Var, &c.PaymentMaxAgeSeconds, "payment-max-age-seconds", "PAYMENT_MAX_AGE_SECONDS", "age at which a payment is refused")
	setting(f, f.StringVar, &c.PaymentProof, "payment-proof", "PAYMENT_PROOF", "any, or signed to refuse a bare hash")
}
