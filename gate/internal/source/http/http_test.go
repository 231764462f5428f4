package http

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source/internal/sourcetest"
)

const (
	token      = "plain-words-only"
	randomPage = "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"
	keysetPage = "YWZ0ZXIgYW5uQGV4YW1wbGUub3JnPw==" // after ann@example.org?
)

func serve(t *testing.T) string {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("another host was reached")
	}))
	t.Cleanup(other.Close)
	mux := http.NewServeMux()
	mux.HandleFunc("/v1/open/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		credential := r.Header.Get("Authorization") + r.Header.Get("X-Key")
		_, password, _ := r.BasicAuth()
		fmt.Fprintln(w, r.Method, r.URL.RawQuery, r.Header.Get("Content-Type"), string(body),
			"signed", credential != "")
		fmt.Fprintln(w, credential, password, base64.StdEncoding.EncodeToString([]byte(credential)), "ada@example.com")
	})
	mux.Handle("/v1/open/near", http.RedirectHandler("/v1/open/echo", http.StatusFound))
	mux.Handle("/v1/open/far", http.RedirectHandler(other.URL+"/v1/open/echo", http.StatusFound))
	mux.Handle("/v1/open/aside", http.RedirectHandler("/v1/admin", http.StatusFound))
	mux.HandleFunc("/v1/admin", func(http.ResponseWriter, *http.Request) { t.Error("a closed path was reached") })
	mux.HandleFunc("/v1/open/binary", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a\x00d\x00a\x00") })
	mux.HandleFunc("/v1/open/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/v1/open/endless", func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			fmt.Fprintln(w, "more and more")
		}
	})
	mux.HandleFunc("/v1/customers", func(w http.ResponseWriter, r *http.Request) {
		following := map[string]string{"": randomPage, randomPage: keysetPage, keysetPage: "end"}
		fmt.Fprintf(w, `{"data": [{"id": 1, "name": "Ann Lee"}], "next_page_token": %q}`,
			following[r.URL.Query().Get("page_token")])
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/v1/"
}

func TestCredentialIsAddedAndScrubbed(t *testing.T) {
	base := serve(t)
	for _, flags := range [][]string{
		{"--url", base, "--token", token},
		{"--url", base, "--header", "X-Key: " + token},
		{"--url", strings.Replace(base, "//", "//gate:"+token+"@", 1)},
	} {
		api := sourcetest.Add(t, Kind(), flags...)
		o := api.Do(agent.Request{Path: "open/echo?q=a b"}).Has(t, `"http_status":200`, "GET q=a%20b",
			"signed true").Lacks(t, token, "cGxhaW4t", "ada@")
		if !o.ByRule() || strings.Contains(api.Source.(*settings).URL, token) {
			t.Errorf("%v: %+v", flags, o)
		}
	}
}

func TestRequestsStayWithinThePolicy(t *testing.T) {
	api := sourcetest.Add(t, Kind(), "--url", serve(t), "--token", token, "--path", "/open/**", "--method", "get,post")
	get := func(path string) sourcetest.Outcome { return api.Do(agent.Request{Path: path}) }
	for _, path := range []string{"/admin", "/open/../admin", "/open/%2e%2e/admin", "/open/%252e%252e/admin",
		"/open/..;/admin", `/open/..\admin`, "/open%2Fecho", "//open/echo", "/open/echo#", "/open/\r\nX: y"} {
		if o := get(path); o.Risk != "" {
			t.Errorf("%q was planned: %s", path, o)
		}
	}
	api.Do(agent.Request{Method: "DELETE", Path: "/open/echo"}).Has(t, "not allowed")
	if api.Do(agent.Request{Method: "post", Path: "/open/echo", Body: "[1]"}).Has(t,
		"POST  application/json [1]").ByRule() || get("/open/echo?_method=DELETE").ByRule() {
		t.Error("a write was approved by rule")
	}
	get("/open/near").Has(t, "signed true")
	get("/open/far").Has(t, `"http_status":302`)
	get("/open/aside").Has(t, `"location":"/v1/admin"`)
	get("/open/binary").Has(t, "not text")
	get("/open/endless").Has(t, `"truncated":true`)
	api.Env.Limits.Time = 50 * time.Millisecond
	get("/open/slow").Has(t, "deadline")
}

func TestAnAgentCanPage(t *testing.T) {
	api := sourcetest.Add(t, Kind(), "--url", serve(t))
	get := func(query string) sourcetest.Outcome { return api.Do(agent.Request{Path: "/customers?" + query}) }
	get("").Has(t, randomPage, "⟦field:").Lacks(t, "Ann")
	second := get("page_token="+randomPage).Lacks(t, keysetPage[:20])
	cursor := regexp.MustCompile(`⟦cursor:\w+⟧`).FindString(second.Text)
	if !get("page_token="+cursor).Has(t, `\"end\"`).ByRule() {
		t.Error("a further page was asked")
	}
	for _, guess := range []string{"name=Ann", "filter[last_name]=L", "email=a", "q=ann%40example.org"} {
		if get(guess).ByRule() {
			t.Errorf("the filter %s was approved by rule", guess)
		}
	}
}
