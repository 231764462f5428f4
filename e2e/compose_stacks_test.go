//go:build compose

package e2e

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/pad"
)

func upSelfHosted(t *testing.T, env ...string) (*project, endpoint) {
	t.Helper()
	port := freePort(t)
	p := newProject(t, []string{"docker-compose.yml"}, append(env, "PADLOCK_PORT="+port)...)
	p.up(t)
	return p, plainEndpoint(port)
}

func TestStacksSideBySide(t *testing.T) {
	t.Parallel()
	port, sitePort := freePort(t), freePort(t)
	sample := newProject(t, []string{"deploy/sample.yml"},
		"PADLOCK_SAMPLE_PORT=127.0.0.1:"+port, "PADLOCK_SITE_PORT=127.0.0.1:"+sitePort, "LOCKER_READ_ONLY=false")
	sample.up(t)
	own, edge := upSelfHosted(t, "LOCKER_METRICS_ADDR=0.0.0.0:9100")

	t.Run("sample", func(t *testing.T) {
		public := plainEndpoint(port)
		public.probe(t, 0)
		public.checkAgentOnSample(t)
		plainEndpoint(sitePort).checkSite(t)
		health := decode[pad.Health](t, public.expect(t, http.StatusOK, http.MethodGet, "/health", "").body)
		if health.Database.Writable || sample.hasRouteOut(t, "lockerd") {
			t.Error("the sample's daemon is writable or has a route out")
		}
		sample.checkConfined(t)
	})
	t.Run("self-hosted", func(t *testing.T) {
		edge.probe(t, 1)
		edge.checkWritePath(t)
		edge.expect(t, http.StatusNotFound, http.MethodGet, "/metrics", "")
		for _, bindings := range own.inspect(t, "edge").HostConfig.PortBindings {
			if bindings[0].HostIP != loopback {
				t.Errorf("the edge is published on %v", bindings)
			}
		}
	})
	t.Run("largest pad", func(t *testing.T) {
		c := edge.client(t, "")
		// The envelope takes a block.
		verify(t, c, deposit(t, c, make([]byte, pad.LargestMaxPadBytes-pad.MaxBlockBytes)))
		own.checkConfined(t)
	})
	t.Run("handoff survives a restart", func(t *testing.T) {
		receive := edge.handOff(t)
		receive()
		own.run(t, "down")
		own.up(t)
		receive()
	})
}

// httpsProject uses Caddy's own CA, so no ACME server is called.
func httpsProject(t *testing.T, file string, env ...string) (p *project, reach func(name string) endpoint) {
	port := freePort(t)
	p = newProject(t, []string{file, "deploy/https.yml"},
		append(env, "PADLOCK_DOMAIN="+domain, "PADLOCK_CERTIFICATES=internal",
			"PADLOCK_HTTPS_PORT=127.0.0.1:"+port, "PADLOCK_HTTP_PORT=127.0.0.1:"+freePort(t))...)
	return p, func(name string) endpoint {
		// The certificate stands alone in the tar stream, and PEM skips what is around it.
		found := tlsEndpoint(port, trust(t, name, func() ([]byte, error) {
			archive, err := p.try(nil, "cp", "edge:/data/"+caRootPath, "-")
			return []byte(strings.Replace(string(archive), "-----BEGIN", "\n-----BEGIN", 1)), err
		}))
		found.awaitHealth(t)
		return found
	}
}

func TestStackSampleOnHTTPS(t *testing.T) {
	t.Parallel()
	p, reach := httpsProject(t, "deploy/sample.yml", "PADLOCK_SITE_DOMAIN=www."+domain)
	p.up(t)
	api := reach(domain)
	api.sendShapesOver(t, "HTTP/2.0")
	reach("www." + domain).checkSite(t)
	p.checkConfined(t)
	api.checkCertificateSurvives(t, func() { p.run(t, "down"); p.up(t) })
}

func TestStackSelfHostedOnHTTPS(t *testing.T) {
	t.Parallel()
	p, reach := httpsProject(t, "docker-compose.yml", "LOCKER_CREATES_PER_MINUTE=3")
	if _, err := p.try(nil, upArgs...); err == nil ||
		!strings.Contains(p.run(t, "logs", "lockerd"), "LOCKER_CREATE_TOKEN") {
		t.Fatalf("a public stack with no token: %v", err)
	}
	if running := p.run(t, "ps", "--quiet", "edge"); strings.TrimSpace(running) != "" {
		t.Fatal("the edge started without its daemon")
	}

	token := pad.NewSecret()
	p.set(t, "LOCKER_CREATE_TOKEN="+token)
	p.up(t)
	edge := reach(domain)
	edge.expect(t, http.StatusUnauthorized, http.MethodPost, "/v1/pads", "")
	c := edge.client(t, token)
	verify(t, c, deposit(t, c, []byte("over TLS")))
	edge.checkOneCreateAllowed(t, bearer(token))
}

func TestStackAsksThePaymentNode(t *testing.T) {
	t.Parallel()
	const node, wallet = "127.0.0.1:8545", "0x1111111111111111111111111111111111111111"
	p, edge := upSelfHosted(t, "LOCKER_MODE=txid", "BASE_RPC_URL=http://"+node, "PAYMENT_WALLET_ADDRESS="+wallet,
		"REQUIRED_USDC_UNITS=1234")
	if !p.hasRouteOut(t, "lockerd") {
		t.Error("the daemon has no route to a node")
	}
	standIn := docker(t, "run", "--detach", "--pull=never", "--no-healthcheck",
		"--network=container:"+p.inspect(t, "lockerd").ID,
		"--volume="+buildHelper(t, "node", "GOOS=linux")+":/node:ro", "--entrypoint=/node",
		"padlock-lockerd:"+imageTag, node)
	t.Cleanup(func() { must(t, exec.Command("docker", "rm", "--force", standIn).Run()) })

	eventually(t, "the node to be reachable", func() bool {
		got, _ := edge.try(http.MethodGet, "/health", "")
		return strings.Contains(got.body, `"reachable":true`)
	})
	if challenge := edge.expect(t, http.StatusPaymentRequired, http.MethodPost, "/v1/pads",
		"").body; !strings.Contains(challenge, wallet) || !strings.Contains(challenge, "0.001234") {
		t.Errorf("the challenge is %s", challenge)
	}
}
