package e2e

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/padlock-kit/padlock/pad"
)

func TestSampleOverHTTPS(t *testing.T) {
	t.Parallel()
	s := startStack(t, newPlatform(t), stackOptions{topology: "sample", daemon: readOnly, tapped: true, https: true})

	t.Run("HTTP/2", func(t *testing.T) { s.sendShapesOver(t, "HTTP/2.0") })
	t.Run("HTTP/3", func(t *testing.T) {
		over3 := s.overHTTP3(t)
		over3.sendShapesOver(t, "HTTP/3.0")
		over3.checkExtendedConnect(t)
	})
	t.Run("other host", func(t *testing.T) {
		s.expect(t, http.StatusMisdirectedRequest, http.MethodGet, "/health", "", "Host: foreign.test")
	})
	t.Run("HTTP redirects", func(t *testing.T) {
		got := plainEndpoint(s.redirectPort).expect(t, http.StatusPermanentRedirect, http.MethodGet,
			"/health", "", "Host: "+domain)
		if location := got.header.Get("Location"); !strings.HasPrefix(location, "https://"+domain) {
			t.Errorf("redirected to %s", location)
		}
	})
	t.Run("daemon saw nothing else", s.checkTap)
	t.Run("certificate is kept", func(t *testing.T) {
		s.checkCertificateSurvives(t, func() { s.edge.kill(t); s.edge.start(t) })
	})
}

func TestSelfHostedOverHTTPS(t *testing.T) {
	t.Parallel()
	token := pad.NewSecret()
	s := startStack(t, newPlatform(t), stackOptions{topology: "self-hosted", https: true,
		daemon: settings{"PADLOCK_DOMAIN": domain, "LOCKER_CREATE_TOKEN": token, "LOCKER_MAX_PAD_BYTES": "67108864"}})

	large := strings.Repeat("x", 16<<20)
	s.expect(t, http.StatusUnauthorized, http.MethodPost, "/v1/deposits", large, bearer("wrong"))
	c := s.client(t, token)
	verify(t, c, deposit(t, c, []byte(large)))
}

func (e endpoint) sendShapesOver(t *testing.T, proto string) {
	for _, path := range samplePaths {
		if got := e.expect(t, http.StatusOK, http.MethodGet, path+"?ticket=secret", "a body", bearer("secret"),
			"Cookie: a=b"); got.proto != proto {
			t.Errorf("%s was served over %s", path, got.proto)
		}
		e.expect(t, http.StatusOK, http.MethodHead, path, "")
		for _, method := range refusedMethods {
			e.expect(t, http.StatusForbidden, method, path, "")
		}
	}
	for _, target := range refusedTargets {
		e.expect(t, http.StatusForbidden, http.MethodGet, target, "")
	}
}

func (e endpoint) overHTTP3(t *testing.T) endpoint {
	transport := &http3.Transport{TLSClientConfig: e.tls.Clone(),
		Dial: func(ctx context.Context, _ string, secure *tls.Config, config *quic.Config) (*quic.Conn, error) {
			return quic.DialAddrEarly(ctx, e.address, secure, config)
		}}
	t.Cleanup(func() { transport.Close() })
	e.transport = transport
	return e
}

// checkExtendedConnect is for HTTP/3 alone: Go's HTTP/2 server does not offer it.
func (e endpoint) checkExtendedConnect(t *testing.T) {
	address, err := url.Parse(e.url + "/health")
	must(t, err)
	response, err := e.transport.RoundTrip(&http.Request{
		Method: http.MethodConnect, Proto: "websocket", URL: address, Header: http.Header{},
	})
	must(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusForbidden {
		t.Errorf("extended CONNECT got %s %s", response.Status, body)
	}
}

func (e endpoint) checkCertificateSurvives(t *testing.T, restart func()) {
	t.Helper()
	before := e.expect(t, http.StatusOK, http.MethodGet, "/health", "").tls.PeerCertificates[0]
	restart()
	e.awaitHealth(t)
	if after := e.expect(t, http.StatusOK, http.MethodGet, "/health",
		"").tls.PeerCertificates[0]; !after.Equal(before) {
		t.Errorf("certificate %s was replaced by %s", before.SerialNumber, after.SerialNumber)
	}
}
