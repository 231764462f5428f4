// Package client talks to a Padlock daemon and trusts nothing that it says.
//
// A writer calls [Client.Deposit], which stores a whole pad and returns a link
// holding the head that this package computed. A reader passes that link to
// [Client.ReadLink]. Payloads leave the package only inside a [Verified], which
// exists only once every hash has been recomputed.
//
// # Large pads
//
// A pad may hold about 256 MiB. [Client.DepositContents] sends one that is not in
// memory. A reader keeps a pad of more than 4 MiB in a private temporary file: use
// [Verified.Contents] to read it, and [Verified.Close] to give the room back. Package
// handoff builds on both to send files and folders.
//
// # Errors
//
// A [VerificationError] means that what was served is wrong. An [APIError] is a refusal,
// whose [APIError.Reason] programs can branch on, and a [TransportError] is a reply that
// never came. A failed deposit is a [DepositError], which says whether a pad was left behind.
//
// # Other daemons
//
// The client learns from /health what a daemon offers, so it also works with
// the Python package's daemon and with a read-only sample. It retries reads,
// and retries a write only where the daemon says that a repeat is safe. It
// bounds every reply, follows no redirect and puts no credential in an error.
package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/padlock-kit/padlock/pad"
)

// Defaults of a [Config].
const (
	DefaultURL      = "http://127.0.0.1:8000"
	DefaultRetryFor = 15 * time.Second
	DefaultTimeout  = 25 * time.Second // two stalled attempts fit in an MCP host's minute
)

// Config describes a daemon and how to reach it. A zero field takes its default.
type Config struct {
	// URL is where requests go (LOCKER_URL).
	URL string
	// PublicURL is the same daemon's address in links (LOCKER_PUBLIC_URL).
	PublicURL string
	// CreateToken goes only to URL, and only to create a pad (LOCKER_CREATE_TOKEN).
	CreateToken string
	// MemberToken goes only to URL. It stands in for CreateToken, and opens the member's tasks.
	MemberToken string
	// TicketTransport is "header" or "query" (LOCKER_TICKET_TRANSPORT).
	TicketTransport string
	// RetryFor is how long a request is repeated after its first failure
	// (LOCKER_RETRY_SECONDS). A negative value turns retries off. Setting it also makes
	// the client wait for a daemon that it has never reached.
	RetryFor time.Duration
	// Timeout ends an attempt during which no byte has moved for this long.
	Timeout time.Duration
	// Transport replaces the HTTP transport, for example to trust a private CA.
	Transport http.RoundTripper
}

// ConfigFromEnv reads the variables named in [Config]. Blank counts as unset.
func ConfigFromEnv() (Config, error) { return ConfigFrom(os.Getenv) }

// ConfigFrom is [ConfigFromEnv] for variables that lookUp supplies.
func ConfigFrom(lookUp func(variable string) string) (Config, error) {
	get := func(name string) string { return strings.TrimSpace(lookUp(name)) }
	config := Config{
		URL:             get("LOCKER_URL"),
		PublicURL:       get("LOCKER_PUBLIC_URL"),
		CreateToken:     get("LOCKER_CREATE_TOKEN"),
		TicketTransport: get("LOCKER_TICKET_TRANSPORT"),
	}
	if text := get("LOCKER_RETRY_SECONDS"); text != "" {
		seconds, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			return config, fmt.Errorf("LOCKER_RETRY_SECONDS must be a whole number from 0 to 65535, not %q", text)
		}
		config.RetryFor = cmp.Or(time.Duration(seconds)*time.Second, -1)
	}
	return config, nil
}

// Client calls one daemon. It is safe for concurrent use.
type Client struct {
	config   Config
	health   atomic.Pointer[knownHealth]
	answered atomic.Bool // something has replied at this address
	patient  bool        // Config.RetryFor was set, so a daemon that is down is waited for.
}

// FromEnv is [New] with [ConfigFromEnv].
func FromEnv() (*Client, error) {
	config, err := ConfigFromEnv()
	if err != nil {
		return nil, err
	}
	return New(config)
}

// New checks config and returns a client. It sends no request.
func New(config Config) (*Client, error) {
	var err error
	if config.URL, err = NormalizeURL(cmp.Or(config.URL, DefaultURL)); err != nil {
		return nil, fmt.Errorf("LOCKER_URL %w", err)
	}
	if config.PublicURL, err = NormalizeURL(cmp.Or(config.PublicURL, config.URL)); err != nil {
		return nil, fmt.Errorf("LOCKER_PUBLIC_URL %w", err)
	}
	config.TicketTransport = cmp.Or(strings.ToLower(strings.TrimSpace(config.TicketTransport)), "header")
	if config.TicketTransport != "header" && config.TicketTransport != "query" {
		return nil, fmt.Errorf("LOCKER_TICKET_TRANSPORT must be header or query, not %q", config.TicketTransport)
	}
	patient := config.RetryFor > 0
	config.RetryFor = cmp.Or(config.RetryFor, DefaultRetryFor)
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	if config.Transport == nil {
		config.Transport = sharedTransport()
	}
	return &Client{config: config, patient: patient}, nil
}

// NormalizeURL returns a daemon's base URL in the one spelling that clients
// compare: a lower-case host, no default port and no trailing slash. Its error
// reads on from the name of a setting, and does not quote the URL.
func NormalizeURL(text string) (string, error) {
	text = strings.TrimSpace(text)
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return "", errors.New("must be an http or https URL, such as " + DefaultURL)
	}
	if address.User != nil || strings.ContainsAny(text, "?#") {
		return "", errors.New("must hold no user name, password, query or fragment")
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[address.Scheme]
	host := strings.TrimSuffix(strings.ToLower(address.Host), defaultPort)
	return address.Scheme + "://" + host + strings.TrimRight(address.EscapedPath(), "/"), nil
}

// URL returns the address to which requests go.
func (c *Client) URL() string { return c.config.URL }

// PublicURL returns the address that links carry.
func (c *Client) PublicURL() string { return c.config.PublicURL }

// Serves reports whether daemon is this client's URL or public URL.
func (c *Client) Serves(daemon string) bool {
	daemon, err := NormalizeURL(daemon)
	same := func(own string) bool {
		loopback := strings.NewReplacer("://localhost:", "://127.0.0.1:")
		return loopback.Replace(own) == loopback.Replace(daemon)
	}
	return err == nil && (same(c.config.URL) || same(c.config.PublicURL))
}

// At returns the client for a daemon that a link names: c itself if it
// [Client.Serves] that daemon, or else one that holds no token and keeps
// tickets out of URLs.
func (c *Client) At(daemon string) (*Client, error) {
	if c.Serves(daemon) {
		return c, nil
	}
	daemon, err := NormalizeURL(daemon)
	if err != nil {
		return nil, invalid("the daemon's address %v", err)
	}
	config := Config{URL: daemon, Timeout: c.config.Timeout, Transport: c.config.Transport}
	if c.patient || c.config.RetryFor < 0 {
		config.RetryFor = c.config.RetryFor
	}
	return New(config)
}

// Link returns the link to a pad on this daemon. The head must be one that the
// caller computed or verified, never one taken from a manifest.
func (c *Client) Link(padID, ticket string, head pad.Hash) pad.Link {
	return pad.Link{Daemon: c.config.PublicURL, PadID: padID, Ticket: ticket, Head: head}
}
