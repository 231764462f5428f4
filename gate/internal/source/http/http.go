// Package http is the gate's source for one HTTP API. The console adds the
// credential, and no request leaves the base URL.
package http

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/internal/setting"
)

// Kind returns the kind "http".
func Kind() source.Kind {
	return source.Kind{
		Name:    "http",
		Summary: "An HTTP API under one base URL",
		Example: "padlock gate add http billing --url https://api.example.com/v1 --path '/invoices/**'",
		Ops:     []agent.Op{agent.HTTPRequest},
		New: func() source.Source {
			return &settings{Methods: []string{http.MethodGet, http.MethodHead}, Paths: []string{"/**"}}
		},
	}
}

type settings struct {
	URL     string   `toml:"url" comment:"Every request goes under this URL."`
	Methods []string `toml:"methods" comment:"Allowed methods. GET and HEAD are reads; any other is asked."`
	Paths   []string `toml:"paths" comment:"Allowed paths: * stays within a segment, and ** spans them."`

	token, header string
	base          *url.URL // set by Check
}

func (s *settings) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&s.URL, "url", "", "base URL; a USER:PASSWORD@ in it becomes basic authentication")
	flags.StringSliceVar(&s.Methods, "method", s.Methods, "allowed methods")
	flags.StringArrayVar(&s.Paths, "path", s.Paths, "allowed path pattern (repeatable)")
	flags.StringVar(&s.token, "token", "", "bearer token")
	flags.StringVar(&s.header, "header", "", "credential as a header, such as 'X-Api-Key: VALUE'")
	setting.BindEnv(flags, "token", "PADLOCK_GATE_HTTP_TOKEN")
	setting.BindEnv(flags, "header", "PADLOCK_GATE_HTTP_HEADER")
}

var errURL = errors.New("url must be like https://api.example.com/v1, with no query; " +
	"give a credential with --token or --header")

// Probe keeps the credential as one header line.
func (s *settings) Probe(ctx context.Context) (findings source.Findings, err error) {
	base, err := url.Parse(strings.TrimSpace(s.URL))
	if err != nil {
		return findings, errURL
	}
	var headers []string
	if s.header != "" {
		headers = append(headers, strings.TrimSpace(s.header))
	}
	if s.token != "" {
		headers = append(headers, "Authorization: Bearer "+strings.TrimSpace(s.token))
	}
	if base.User != nil {
		password, _ := base.User.Password()
		headers = append(headers,
			"Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(base.User.Username()+":"+password)))
	}
	if len(headers) > 1 {
		return findings, errors.New("give one credential: --token, --header or a password in the URL")
	}
	base.User = nil
	s.URL, findings.Secret = base.String(), strings.Join(headers, "")
	if _, err := s.Check(findings.Secret); err != nil {
		return findings, err
	}
	response, err := s.send(ctx, findings.Secret, agent.Request{Method: http.MethodHead}, s.base)
	if err != nil {
		return findings, err
	}
	findings.Notes = []string{
		fmt.Sprintf("HEAD %s answered %d %s.", s.base, response.StatusCode, http.StatusText(response.StatusCode)),
	}
	return findings, response.Body.Close()
}

func (s *settings) Check(secret string) (source.Target, error) {
	base, err := url.Parse(strings.TrimRight(s.URL, "/"))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.User != nil ||
		strings.ContainsAny(s.URL, "?#") {
		return source.Target{}, errURL
	}
	s.base = base
	for _, pattern := range s.Paths {
		if !strings.HasPrefix(pattern, "/") || !doublestar.ValidatePattern(pattern) {
			return source.Target{}, fmt.Errorf("the path pattern %q is not valid; write one like /invoices/**", pattern)
		}
	}
	target := source.Target{Label: base.String()}
	if secret == "" {
		return target, nil
	}
	name, value := splitHeader(secret)
	if name == "" || value == "" || strings.Contains(name, " ") || strings.ContainsAny(secret, "\r\n") {
		return source.Target{}, errors.New("the credential must be one header line, such as 'X-Api-Key: VALUE'")
	}
	target.Credentials = credentialsIn(value)
	return target, nil
}

func splitHeader(line string) (name, value string) {
	name, value, _ = strings.Cut(line, ":")
	return strings.TrimSpace(name), strings.TrimSpace(value)
}

// credentialsIn returns the parts of a header's value that a server might echo.
func credentialsIn(value string) []string {
	scheme, token, found := strings.Cut(value, " ")
	if !found {
		return []string{value}
	}
	credentials := []string{value, strings.TrimSpace(token)}
	if pair, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "Basic") {
		user, password, _ := strings.Cut(string(pair), ":")
		if password == "" {
			password = user // some APIs take the key as the user
		}
		credentials = append(credentials, password)
	}
	return credentials
}
