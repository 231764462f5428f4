// Package flags defines the settings that padlock and lockermcp share.
package flags

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/task"
)

const (
	stateVariable = "PADLOCK_STATE_DIR"
	asVariable    = "PADLOCK_AS"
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
	define("url", "LOCKER_URL", "", "the daemon's `URL` (default: the one that you joined, or "+client.DefaultURL+")")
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
	BindEncryption(flags, w)
	BindStateDir(flags, &w.StateDir)
}

// BindEncryption defines the flags of a writer that say who can read a pad.
func BindEncryption(flags *pflag.FlagSet, w *handoff.WriterSettings) {
	flags.BoolVar(&w.Encrypt, "encrypt", false,
		"encrypt: a task to its sender and its addressee, and any other pad with a key in its link")
	setting.BindEnv(flags, "encrypt", "PADLOCK_ENCRYPT")
	setting.Define(flags, setting.Paths(&w.Recipients), "recipient", "PADLOCK_RECIPIENT",
		"encrypt to this age or SSH public `key`, or to a file of them (repeatable)")
}

// BindStateDir defines the one flag of a writer that other commands need.
func BindStateDir(flags *pflag.FlagSet, dir *string) {
	setting.Define(flags, setting.Path(dir), "state-dir", stateVariable,
		"private `folder` for keys (default ~/.local/state/padlock)")
}

// IdentityVariable names the private key that decrypts pads.
const IdentityVariable = "PADLOCK_IDENTITY"

// BindReader defines the flags of one who receives.
func BindReader(flags *pflag.FlagSet, r *handoff.ReaderSettings) {
	setting.Define(flags, setting.Path(&r.AllowedSigners), "allowed-signers", "PADLOCK_ALLOWED_SIGNERS",
		"require a signature by the envelope's from_agent, with a key from this OpenSSH `file`")
	BindAs(flags, &r.As)
	setting.Define(flags, setting.Duration(&r.MaxAge), "max-age", "PADLOCK_MAX_AGE",
		"require a signature no older than this, such as 30m, 12h or 7d")
	setting.Define(flags, setting.Paths(&r.Identities), "identity", IdentityVariable,
		"decrypt with the age or SSH private key in this `file` (repeatable)")
}

// BindAs defines the one flag of a reader that a sender needs.
func BindAs(flags *pflag.FlagSet, name *string) {
	setting.Define(flags, setting.Text(name), "as", asVariable,
		"act as this `name` of those that you joined under, and refuse a task that is for another")
}

// MemberVariable holds an exported membership. It has no flag, since other users can list a process's arguments.
const MemberVariable = "PADLOCK_MEMBER"

// BindAcceptFrom defines the flag that limits whose tasks are taken.
func BindAcceptFrom(flags *pflag.FlagSet, name string, senders *[]string) {
	flags.StringSliceVar(senders, name, nil, "take only the tasks of these `names`, separated by commas")
	setting.BindEnv(flags, name, "PADLOCK_ACCEPT_FROM")
}

// Member completes settings with what chooses a membership: the daemon, the state folder and the name.
func Member(flags *pflag.FlagSet, settings task.Settings) (_ task.Settings, err error) {
	inForce := func(name, variable string) string {
		if flag := flags.Lookup(name); flag != nil && setting.Variable(flag) == variable {
			return flag.Value.String()
		}
		return strings.TrimSpace(os.Getenv(variable))
	}
	settings.Reader.As, settings.Exported = inForce("as", asVariable), strings.TrimSpace(os.Getenv(MemberVariable))
	settings.Writer.StateDir = inForce("state-dir", stateVariable)
	if flags.Lookup("state-dir") == nil && settings.Writer.StateDir != "" {
		if settings.Writer.StateDir, err = setting.ExpandPath(settings.Writer.StateDir); err != nil {
			return settings, fmt.Errorf("%s: %w", stateVariable, err)
		}
	}
	settings.Client, err = Daemon(flags)
	return settings, err
}
