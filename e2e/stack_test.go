package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"maps"
	"os"
	"path/filepath"
	"testing"
)

// domain has a certificate from Caddy's own CA, and is always dialled on loopback.
const domain = "padlock.test"

type settings = map[string]string

type stackOptions struct {
	topology string
	daemon   settings
	tapped   bool // record what the edge sends to the daemon
	https    bool
}

// A stack is an edge in front of one daemon.
type stack struct {
	endpoint
	site                 endpoint
	redirectPort         string
	daemon, edge, tap    node
	daemonData, edgeData string
}

func startStack(t *testing.T, on platform, options stackOptions) *stack {
	t.Helper()
	s := &stack{daemonData: t.TempDir(), edgeData: t.TempDir(), redirectPort: freePort(t)}
	daemonPort, port, sitePort := freePort(t), freePort(t), freePort(t)

	daemonEnv := settings{"LOCKER_PORT": daemonPort}
	maps.Copy(daemonEnv, options.daemon)
	s.daemon = on.run(t, service{name: "lockerd", env: daemonEnv, data: s.daemonData})
	upstream := on.host("lockerd") + ":" + daemonPort
	if options.tapped {
		listen := on.host("tap") + ":" + freePort(t)
		s.tap = on.run(t, service{name: "tap", args: []string{listen, upstream}})
		upstream = listen
	}

	edge := service{name: "edge", data: s.edgeData, publish: []string{port + "/tcp", sitePort + "/tcp"}, env: settings{
		"PADLOCK_TOPOLOGY": options.topology, "PADLOCK_UPSTREAMS": upstream, "PADLOCK_PORT": port,
		"PADLOCK_SITE_ADDRESS": ":" + sitePort,
	}}
	if options.https {
		maps.Copy(edge.env, settings{
			"PADLOCK_DOMAIN": domain, "PADLOCK_CERTIFICATES": "internal", "PADLOCK_HTTP_PORT": s.redirectPort,
		})
		edge.publish = append(edge.publish, port+"/udp", s.redirectPort+"/tcp")
	}
	s.edge = on.run(t, edge)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("daemon's log:\n%s\nedge's log:\n%s", s.daemon.logs(t), s.edge.logs(t))
		}
	})

	s.endpoint, s.site = plainEndpoint(port), plainEndpoint(sitePort)
	if options.https {
		s.endpoint = tlsEndpoint(port, trust(t, domain, func() ([]byte, error) {
			return os.ReadFile(filepath.Join(s.edgeData, caRootPath))
		}))
	}
	s.awaitHealth(t)
	return s
}

const caRootPath = "caddy/pki/authorities/local/root.crt"

// trust waits for Caddy to write its CA's certificate, and trusts nothing else.
func trust(t *testing.T, name string, readRoot func() ([]byte, error)) *tls.Config {
	t.Helper()
	roots := x509.NewCertPool()
	eventually(t, "Caddy's CA", func() bool {
		pem, err := readRoot()
		return err == nil && roots.AppendCertsFromPEM(pem)
	})
	return &tls.Config{RootCAs: roots, ServerName: name}
}
