package http

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/internal/sniff"
)

const maxRedirects = 5

func (s *settings) Plan(env source.Env, request agent.Request) (source.Plan, error) {
	request.Method = strings.ToUpper(cmp.Or(request.Method, http.MethodGet))
	if !slices.ContainsFunc(s.Methods,
		func(allowed string) bool { return strings.EqualFold(allowed, request.Method) }) {
		return source.Plan{}, fmt.Errorf("the method %q is not allowed; this profile allows %s",
			request.Method, strings.Join(s.Methods, ", "))
	}
	target, err := url.Parse(s.base.String() + "/" + strings.TrimPrefix(request.Path, "/"))
	if err != nil || strings.Contains(request.Path, "#") {
		return source.Plan{},
			errors.New("path is not valid; write one like /invoices?page=2, with special characters percent-encoded")
	}
	target.RawQuery = strings.ReplaceAll(target.RawQuery, " ", "%20")
	if err := s.allows(target); err != nil {
		return source.Plan{}, err
	}
	plan := source.Plan{Risk: source.Write, Action: request.Method + " " + target.String()}
	if isRead(request.Method) {
		plan.Risk = source.Read
		if request.Body != "" {
			return source.Plan{}, fmt.Errorf("a %s request takes no body", request.Method)
		}
		if names := filteredFields(env, target); len(names) > 0 {
			plan.Ask = "it filters by the sensitive field " + strings.Join(names, ", ")
		} else if env.Mask.HoldsPersonalData(request.Path) {
			plan.Ask = source.MayConfirmAGuess
		}
		if target.Query().Has("_method") {
			plan.Risk, plan.Ask = source.Write, "some servers take _method as the real method"
		}
	}
	if request.Body != "" {
		if request.ContentType == "" && json.Valid([]byte(request.Body)) {
			request.ContentType = "application/json"
		}
		request.ContentType = cmp.Or(request.ContentType, "text/plain; charset=utf-8")
		if _, _, err := mime.ParseMediaType(request.ContentType); err != nil ||
			strings.ContainsFunc(request.ContentType, unicode.IsControl) {
			return source.Plan{}, errors.New("content_type is not valid; write one like application/json")
		}
		plan.Action += "\nContent-Type: " + request.ContentType + "\n\n" + request.Body
	}
	if err := resolveCursors(env, target); err != nil {
		return source.Plan{}, err
	}
	plan.Run = func(ctx context.Context, out *source.Output) error {
		response, err := s.send(ctx, env.Secret, request, target)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		report(response, out)
		return nil
	}
	return plan, nil
}

// resolveCursors puts back the paging tokens in a query that were masked, because
// they hold an address or the like.
func resolveCursors(env source.Env, target *url.URL) error {
	for _, pseudonym := range mask.Pseudonyms(target.RawQuery) {
		if !mask.IsCursor(pseudonym) {
			continue // the console refuses the request
		}
		given, err := env.Resolve(pseudonym)
		if err != nil {
			return err
		}
		target.RawQuery = strings.ReplaceAll(target.RawQuery, pseudonym, url.QueryEscape(given.Value))
	}
	return nil
}

// filteredFields lists the sensitive fields that a query gives a value for. The
// answer to such a query says whether the agent's guess is right.
func filteredFields(env source.Env, target *url.URL) (names []string) {
	for name, values := range target.Query() {
		if env.Mask.Within(strings.Split(target.Path, "/")...).HidesField(name) && strings.Join(values, "") != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// allows checks a URL against the base and the path patterns. It refuses every
// spelling that a server could resolve to another path than the one matched.
func (s *settings) allows(target *url.URL) error {
	path, under := strings.CutPrefix(target.Path, s.base.Path+"/")
	if !under || target.Scheme != s.base.Scheme || target.Host != s.base.Host || target.User != nil {
		return fmt.Errorf("the request would leave %s", s.base)
	}
	path = "/" + path
	if strings.ContainsAny(path, `\;%`) || strings.ContainsFunc(path, unicode.IsControl) ||
		strings.Contains(path, "//") ||
		strings.Contains(strings.ToLower(target.RawPath), "%2f") ||
		slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool {
			return part != "" && strings.Trim(part, ". ") == ""
		}) {
		return fmt.Errorf("path must be a plain path under %s: no host, dot segment, doubled or encoded slash, "+
			"backslash, semicolon or double encoding", s.base)
	}
	if !slices.ContainsFunc(s.Paths, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, path) }) {
		return fmt.Errorf("the path %s is not allowed; this profile allows %s", path, strings.Join(s.Paths, ", "))
	}
	return nil
}

func (s *settings) send(
	ctx context.Context, secret string, request agent.Request, target *url.URL,
) (*http.Response, error) {
	outgoing, err := http.NewRequestWithContext(ctx, request.Method, target.String(), strings.NewReader(request.Body))
	if err != nil {
		return nil, err
	}
	outgoing.Header.Set("User-Agent", "padlock-gate")
	if request.Body != "" {
		outgoing.Header.Set("Content-Type", request.ContentType)
	}
	if secret != "" {
		outgoing.Header.Set(splitHeader(secret))
	}
	client := http.Client{
		// No proxy from the environment sees the credential.
		Transport: &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if isRead(request.Method) && len(via) <= maxRedirects && s.allows(next.URL) == nil {
				return nil
			}
			return http.ErrUseLastResponse
		},
	}
	return client.Do(outgoing)
}

func report(response *http.Response, out *source.Output) {
	out.Fact("http_status", source.Int(int64(response.StatusCode)))
	for fact, header := range map[string]string{"content_type": "Content-Type", "location": "Location",
		"link": "Link", "retry_after": "Retry-After"} {
		if value := response.Header.Get(header); value != "" {
			out.Fact(fact, source.Text(value))
		}
	}
	body, isText := sniff.Text(response.Body)
	// Masks cannot see into compressed or other binary data.
	if !isText || response.Header.Get("Content-Encoding") != "" {
		out.Fact("body", source.Text("left out, since it is not text"))
		return
	}
	if err := out.Copy(body, strings.Split(response.Request.URL.Path, "/")...); err != nil {
		// The server has acted, so its status must reach the agent.
		out.Fact("body", source.Text("cut short: "+err.Error()))
		out.Truncate()
	}
}
