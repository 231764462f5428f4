package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
)

const healthTimeout = 3 * time.Second

// health is the container's check. It reads the same settings as the Caddyfile.
func health(caddycmd.Flags) (int, error) {
	if err := checkHealth(os.Getenv("PADLOCK_DOMAIN"), cmp.Or(os.Getenv("PADLOCK_PORT"), "8000")); err != nil {
		return caddy.ExitCodeFailedStartup, err
	}
	return caddy.ExitCodeSuccess, nil
}

func checkHealth(domain, port string) error {
	address := &url.URL{Scheme: "http", Host: net.JoinHostPort("127.0.0.1", port), Path: "/health"}
	if domain != "" {
		address.Scheme = "https"
	}
	// The peer is this host and is told no secret; its certificate may be from Caddy's own CA.
	transport := &http.Transport{TLSClientConfig: &tls.Config{ServerName: domain, InsecureSkipVerify: true}}
	client := http.Client{Transport: transport, Timeout: healthTimeout}
	response, err := client.Do(&http.Request{URL: address, Host: domain})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s; see the daemon's log", address, response.Status)
	}
	return nil
}
