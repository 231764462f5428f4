// Package probe checks a live sample from outside. It does not use package
// client, because it must send requests that no client would.
package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const maxReplyBytes = 256 << 10

// A Result is the outcome of one request.
type Result struct {
	Method string `json:"method"`
	Target string `json:"target"`
	Expect string `json:"expect"`
	Status int    `json:"status"` // 0 if there was no answer
	Passed bool   `json:"passed"`
	// Problem may quote the server.
	Problem string `json:"problem,omitempty"`
}

// A Report holds every result, in the order sent.
type Report struct {
	URL    string   `json:"url"`
	Passed bool     `json:"passed"`
	Failed int      `json:"failed"`
	Checks []Result `json:"checks"`
}

// Run sends every check to the sample at address, allowing timeout for each.
// It returns an error only if nothing could be checked.
func Run(ctx context.Context, address string, timeout time.Duration) (Report, error) {
	origin, err := parseOrigin(address)
	if err != nil {
		return Report{}, err
	}
	// No proxy from the environment: it could tidy the paths.
	transport := &http.Transport{ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

	report := Report{URL: origin.String()}
	for i, c := range checks() {
		got, err := c.send(ctx, client, *origin)
		if err != nil && (i == 0 || ctx.Err() != nil) {
			return Report{}, fmt.Errorf("no answer from %s: %w; check the address, and that the sample is up",
				origin, err)
		}
		if err == nil {
			err = c.judge(got)
		}
		result := Result{Method: c.method, Target: c.target, Expect: c.expect, Status: got.status, Passed: err == nil}
		if err != nil {
			result.Problem = err.Error()
			report.Failed++
		}
		report.Checks = append(report.Checks, result)
	}
	report.Passed = report.Failed == 0
	return report, nil
}

// parseOrigin does not quote what it refuses, which may be a link with a ticket.
func parseOrigin(address string) (*url.URL, error) {
	origin, err := url.Parse(strings.TrimRight(strings.TrimSpace(address), "/"))
	if err != nil || origin.Scheme != "http" && origin.Scheme != "https" || origin.Host == "" ||
		*origin != (url.URL{Scheme: origin.Scheme, Host: origin.Host}) {
		return nil, errors.New("give the sample's address as a scheme and a host with nothing after them, " +
			"such as http://localhost:8080")
	}
	return origin, nil
}

type answer struct {
	status int
	body   []byte
}

func (c check) send(ctx context.Context, client *http.Client, origin url.URL) (answer, error) {
	var body io.Reader
	if c.method == http.MethodPost {
		body = strings.NewReader(harmlessBody)
	}
	request, err := http.NewRequestWithContext(ctx, c.method, origin.String(), body)
	if err != nil {
		return answer{}, err
	}
	// Opaque is sent byte for byte, unless it starts like a host.
	if strings.HasPrefix(c.target, "//") {
		request.URL.Path = c.target
	} else {
		request.URL.Opaque = c.target
	}
	response, err := client.Do(request)
	if err != nil {
		return answer{}, errors.Unwrap(err) // always a *url.Error, which only repeats the request
	}
	defer response.Body.Close()
	got := answer{status: response.StatusCode}
	got.body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	return got, err
}
