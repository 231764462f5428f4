package client_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testproxy"
	"github.com/padlock-kit/padlock/pad"
)

func TestABadSettingIsNamed(t *testing.T) {
	for _, setting := range []string{
		"LOCKER_URL=localhost:8000", "LOCKER_URL=https://me:hunter2@pads.example", "LOCKER_URL=http://pads.example/?x",
		"LOCKER_PUBLIC_URL=ftp://pads.example", "LOCKER_TICKET_TRANSPORT=cookie", "LOCKER_RETRY_SECONDS=soon",
	} {
		t.Run(setting, func(t *testing.T) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			if _, err := client.FromEnv(); err == nil || !strings.HasPrefix(err.Error(), name) ||
				strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestWhichDaemonsAreOurs(t *testing.T) {
	c := must(client.New(client.Config{URL: " http://127.0.0.1:8000// ", PublicURL: "HTTPS://Pads.Example:443/team/"}))
	for daemon, want := range map[string]bool{
		"http://127.0.0.1:8000": true, "http://localhost:8000": true, "https://pads.example/team": true,
		"http://127.0.0.1:80001": false, "http://pads.example/team": false, "https://pads.example": false,
		"https://pads.example.evil.example/team": false, "http://127.0.0.1:8000@evil.example": false, "": false,
	} {
		if c.Serves(daemon) != want {
			t.Errorf("Serves(%q) is not %t", daemon, want)
		}
	}
	if link := c.Link("id", "ticket", pad.Hash{}); link.Daemon != "https://pads.example/team" {
		t.Errorf("links name %s", link.Daemon)
	}
}

func TestTheCreateTokenGoesOnlyToOurDaemonsCreateRoutes(t *testing.T) {
	t.Parallel()
	token := pad.NewSecret()
	daemon := testdaemon.Start(t, "LOCKER_CREATE_TOKEN="+token)
	own, other := testproxy.Start(t, daemon.URL), testproxy.Start(t, daemon.URL)
	c := must(client.New(client.Config{URL: own.URL, CreateToken: token}))
	link := must(c.Deposit(t.Context(), blocksOf(), client.DepositOptions{})).Link
	must(c.Read(t.Context(), pad.DemoID, client.ReadOptions{}))
	link.Daemon = other.URL
	must(c.ReadLink(t.Context(), link, nil))
	_, err := must(c.At(other.URL)).Create(t.Context(), client.CreateOptions{})
	if errorAs[*client.APIError](t, err).Status != http.StatusUnauthorized ||
		!strings.Contains(err.Error(), "LOCKER_CREATE_TOKEN") {
		t.Error(err)
	}
	for _, r := range append(own.Requests(""), other.Requests("")...) {
		if strings.Contains(r.Header.Get("Authorization"), token) != (r.URL.Path == "/v1/deposits") {
			t.Errorf("%s %s has the wrong credential", r.Method, r.URL)
		}
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	elsewhere := testproxy.Start(t, daemon.URL)
	c, _ := through(t, daemon.URL, testproxy.On("", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, elsewhere.URL+r.URL.Path, http.StatusTemporaryRedirect)
	}))
	_, err := c.Read(t.Context(), pad.DemoID, client.ReadOptions{Ticket: "secret"})
	if errorAs[*client.APIError](t, err).Status != http.StatusTemporaryRedirect || len(elsewhere.Requests("")) > 0 {
		t.Error(err)
	}
}

func TestATicketInTheQueryReachesNoError(t *testing.T) {
	t.Parallel()
	daemon, ticket := testdaemon.Start(t), pad.NewSecret()
	for _, layer := range []testproxy.Layer{testproxy.DropReply("/export", 1),
		testproxy.Answer("/export", 400, `{"detail":"bad `+ticket+`"}`)} {
		proxy := testproxy.Start(t, daemon.URL, layer)
		c := must(client.New(client.Config{URL: proxy.URL, TicketTransport: " Query ", RetryFor: -1}))
		_, err := c.Read(t.Context(), pad.DemoID, client.ReadOptions{Ticket: ticket})
		sent := proxy.Requests("/export")[0]
		if err == nil || strings.Contains(err.Error(), ticket) || sent.URL.Query().Get("ticket") != ticket ||
			sent.Header.Get("Authorization") != "" {
			t.Errorf("got %v for %s", err, sent.URL)
		}
	}
}

func TestAReadOnlyDaemonServesTheDemoAndExplainsItsRefusal(t *testing.T) {
	t.Parallel()
	c, proxy := through(t, testdaemon.Start(t, "LOCKER_READ_ONLY=true").URL)
	_, demo := pad.Demo()
	must(c.ReadLink(t.Context(), c.Link(pad.DemoID, "", demo.Head), nil))
	_, err := c.Deposit(t.Context(), blocksOf(), client.DepositOptions{})
	if errorAs[*client.DepositError](t, err).Outcome != client.NotCreated ||
		!strings.Contains(err.Error(), "read-only") || len(proxy.Requests("/export")) > 0 {
		t.Error(err)
	}
}
