package viewer_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/viewer"
)

func get(target, etag string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	viewer.Handler().ServeHTTP(reply, request)
	return reply
}

func TestHandler(t *testing.T) {
	for target, contentType := range map[string]string{
		"/p/any-pad": "text/html", "/viewer/main.js": "text/javascript", "/viewer/style.css": "text/css",
		"/viewer/icon.svg": "image/svg+xml",
	} {
		reply := get(target, "")
		header := reply.Header()
		if reply.Code != http.StatusOK || !strings.HasPrefix(header.Get("Content-Type"), contentType) {
			t.Errorf("%s: %d as %s, want 200 as %s", target, reply.Code, header.Get("Content-Type"), contentType)
		}
		if policy := header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") ||
			strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", target, policy)
		}
		if code := get(target, header.Get("ETag")).Code; code != http.StatusNotModified {
			t.Errorf("%s with its own ETag: %d, want 304", target, code)
		}
	}
	for _, target := range []string{"/viewer/", "/viewer/absent.js", "/viewer/../page.html"} {
		if code := get(target, "").Code; code != http.StatusNotFound {
			t.Errorf("%s: %d, want 404", target, code)
		}
	}
}
