// Package model stands between an agent and its model's provider. It keeps the key outside the container, refuses
// calls that would bypass egress, and holds each task to its budget.
package model

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// Provider names a model API.
type Provider string

// The providers whose APIs the proxy knows.
const (
	Anthropic Provider = "anthropic"
	OpenAI    Provider = "openai"
	Gemini    Provider = "gemini"
)

// dummyKey is what agents hold in place of a key.
const dummyKey = "padlock-adds-the-key-outside"

// vendor is how a provider's own SDKs find its API.
type vendor struct {
	provider     Provider
	endpoint     string
	urlVariable  string
	urlSuffix    string   // the start of each route, where the SDKs count it as part of the base URL
	keyVariables []string // the first is the usual one
	keyHeader    string
}

var vendors = []vendor{
	{Anthropic, "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "",
		[]string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"}, "X-Api-Key"},
	{OpenAI, "https://api.openai.com/v1", "OPENAI_BASE_URL", "/v1",
		[]string{"OPENAI_API_KEY", "CODEX_API_KEY"}, "Authorization"},
	{Gemini, "https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL", "",
		[]string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, "X-Goog-Api-Key"},
}

// account is a vendor with the owner's endpoint and key.
type account struct {
	vendor
	key, keyVariable string
}

// Proxy holds the keys, for all tasks.
type Proxy struct {
	settings Settings
	accounts []account
}

// New returns a proxy to provider, whose key must be set. If provider is empty, the proxy serves each provider whose
// key is set, which may be none.
func New(s Settings, provider Provider, getenv func(string) string) (*Proxy, error) {
	for _, byProvider := range []map[string]string{s.Endpoints, s.KeyVariables} {
		for name := range byProvider {
			if !slices.ContainsFunc(vendors, func(v vendor) bool { return string(v.provider) == name }) {
				return nil, fmt.Errorf("%q is not a model provider; write anthropic, openai or gemini", name)
			}
		}
	}
	p := &Proxy{settings: s}
	for _, vendor := range vendors {
		if provider != "" && provider != vendor.provider {
			continue
		}
		found := vendor.account(s, getenv)
		if found.key == "" && provider == "" && s.KeyVariables[string(vendor.provider)] == "" {
			continue
		}
		if err := found.check(); err != nil {
			return nil, err
		}
		p.accounts = append(p.accounts, found)
	}
	return p, nil
}

func (v vendor) account(s Settings, getenv func(string) string) account {
	v.endpoint = cmp.Or(s.Endpoints[string(v.provider)], strings.TrimSpace(getenv(v.urlVariable)), v.endpoint)
	v.endpoint = strings.TrimRight(v.endpoint, "/")
	variables := v.keyVariables
	if named := s.KeyVariables[string(v.provider)]; named != "" {
		variables = []string{named}
	}
	variable := variables[max(0, slices.IndexFunc(variables, func(name string) bool { return getenv(name) != "" }))]
	if variable == "ANTHROPIC_AUTH_TOKEN" {
		v.keyHeader = "Authorization"
	}
	return account{v, strings.TrimSpace(getenv(variable)), variable}
}

func (a account) check() error {
	if a.key == "" {
		return fmt.Errorf("the runner has no %s key; set %s where you start it (agents never see the key)",
			a.provider, a.keyVariable)
	}
	if strings.ContainsFunc(a.key, unicode.IsControl) {
		return fmt.Errorf("%s holds a line break or a control character; set it to the key alone", a.keyVariable)
	}
	link, err := url.Parse(a.endpoint)
	if err != nil || link.Scheme != "http" && link.Scheme != "https" || link.Host == "" || link.User != nil ||
		strings.ContainsAny(a.endpoint, "?#") {
		return fmt.Errorf("the %s endpoint must be an http or https URL with no password or query; "+
			"correct %s or --model-endpoint", a.provider, a.urlVariable)
	}
	return nil
}

// Environment returns the variables that send a container's SDKs to base, where [Proxy.Handler] is served.
func (p *Proxy) Environment(base string) []string {
	var variables []string
	for _, a := range p.accounts {
		variables = append(variables,
			a.urlVariable+"="+strings.TrimRight(base, "/")+"/"+string(a.provider)+a.urlSuffix,
			a.keyVariables[0]+"="+dummyKey)
	}
	return variables
}

// CanPrice returns an [UnpricedError] if no budget can be enforced. Agents that reach no model spend nothing, and
// need no price.
func (p *Proxy) CanPrice() error {
	if len(p.accounts) > 0 && len(p.settings.Prices) == 0 {
		return &UnpricedError{}
	}
	return nil
}
