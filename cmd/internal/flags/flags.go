// Package flags defines the settings that padlock and lockermcp share.
package flags

import (
	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/setting"
)

// BindDaemon defines the flags that [Daemon] reads, unless they are defined already.
// They are all text, since package client parses them.
func BindDaemon(flags *pflag.FlagSet) {
	if flags.Lookup("url") != nil {
		return
	}
	define := func(name, variable, fallback, usage string) {
		flags.String(name, fallback, usage)
		setting.BindEnv(flags, name, variable)
	}
	define("url", "LOCKER_URL", client.DefaultURL, "the daemon's `URL`")
	define("public-url", "LOCKER_PUBLIC_URL", "", "the same daemon's `URL` in links, if it differs")
	define("retry-seconds", "LOCKER_RETRY_SECONDS", "",
		"repeat a failed request for this many `seconds`; 0 for never (default 15)")
	define("ticket-transport", "LOCKER_TICKET_TRANSPORT", "header",
		"the `place` in a request for a ticket: header or query")
}

// BindCreateToken defines the flag that only a command that creates pads needs.
func BindCreateToken(flags *pflag.FlagSet) {
	flags.String("create-token", "", "the `token` that the daemon's operator chose")
	setting.BindEnv(flags, "create-token", "LOCKER_CREATE_TOKEN")
}

// Daemon reads the parsed flags. [client.New] checks the result.
func Daemon(flags *pflag.FlagSet) (client.Config, error) {
	values := map[string]string{}
	flags.VisitAll(func(flag *pflag.Flag) { values[setting.Variable(flag)] = flag.Value.String() })
	config, err := client.ConfigFrom(func(variable string) string { return values[variable] })
	if err != nil || !flags.Changed("url") {
		return config, err
	}
	// The variables describe the daemon at LOCKER_URL, and its token goes to no other.
	if !flags.Changed("public-url") {
		config.PublicURL = ""
	}
	if !flags.Changed("create-token") && !EnvironmentNames(config.URL) {
		config.CreateToken = ""
	}
	return config, nil
}

// EnvironmentNames reports whether the variables are about the daemon at url. With
// no LOCKER_URL, they are about whichever daemon the user names.
func EnvironmentNames(url string) bool {
	config, _ := client.ConfigFromEnv() // A bad retry setting still leaves the addresses.
	own, err := client.New(client.Config{URL: config.URL, PublicURL: config.PublicURL})
	return config.URL == "" || err == nil && own.Serves(url)
}

// BindWriter defines the flags of one who sends.
func BindWriter(flags *pflag.FlagSet, w *handoff.WriterSettings) {
	setting.Define(flags, setting.Path(&w.SignKey), "sign", "PADLOCK_SIGN_KEY",
		"sign with this SSH `key`: a file, or in ssh-agent its .pub file, its fingerprint or \"agent\"")
	flags.BoolVar(&w.Encrypt, "encrypt", false, "encrypt, with a key that travels in the link")
	setting.BindEnv(flags, "encrypt", "PADLOCK_ENCRYPT")
	setting.Define(flags, setting.Paths(&w.Recipients), "recipient", "PADLOCK_RECIPIENT",
		"encrypt to this age or SSH public `key`, or to a file of them (repeatable)")
	BindStateDir(flags, &w.StateDir)
}

// BindStateDir defines the one flag of a writer that other commands need.
func BindStateDir(flags *pflag.FlagSet, dir *string) {
	setting.Define(flags, setting.Path(dir), "state-dir", "PADLOCK_STATE_DIR",
		"private `folder` for keys (default ~/.local/state/padlock)")
}

// IdentityVariable names the private key that decrypts pads.
const IdentityVariable = "PADLOCK_IDENTITY"

// BindReader defines the flags of one who receives.
func BindReader(flags *pflag.FlagSet, r *handoff.ReaderSettings) {
	setting.Define(flags, setting.Path(&r.AllowedSigners), "allowed-signers", "PADLOCK_ALLOWED_SIGNERS",
		"require a signature by the envelope's from_agent, with a key from this OpenSSH `file`")
	setting.Define(flags, setting.Text(&r.As), "as", "PADLOCK_AS",
		"refuse a task that is not addressed to this `agent`")
	setting.Define(flags, setting.Duration(&r.MaxAge), "max-age", "PADLOCK_MAX_AGE",
		"require a signature no older than this, such as 30m, 12h or 7d")
	setting.Define(flags, setting.Paths(&r.Identities), "identity", IdentityVariable,
		"decrypt with the age or SSH private key in this `file` (repeatable)")
}
