package opencmd

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/show"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/viewer"
)

const (
	keptPads  = 32
	keptDiffs = 8
	// maxRequestBytes bounds a reply that is typed into the page.
	maxRequestBytes = 1 << 20
)

// server answers the page. It has either tasks or links.
type server struct {
	host, secret string
	tasks        *tasks
	links        *links

	// A page reads a pad or a diff in many requests. One that has dropped out of pads is fetched again.
	pads    *lru.Cache[place, *opened]
	diffs   *lru.Cache[place, []byte]
	opening singleflight.Group
	// reviewing keeps two pages from writing the same commits into the checkout at once.
	reviewing sync.Mutex
}

// place names one pad of a piece of work.
type place struct {
	work string
	seq  int
}

func newServer(host string) *server {
	s := &server{host: host, secret: rand.Text()}
	// The constructors fail only on a size that is not positive.
	s.pads, _ = lru.NewWithEvict(keptPads, func(_ place, pad *opened) { _ = pad.Close() })
	s.diffs, _ = lru.New[place, []byte](keptDiffs)
	return s
}

func (s *server) close() {
	s.pads.Purge()
	s.links.close()
}

func (s *server) address(page string) string { return "http://" + s.host + "/" + s.secret + "/" + page }

func (s *server) handler() http.Handler {
	mux := http.NewServeMux()
	for _, pattern := range []string{"GET /board/{$}", "GET /work/{id}", "GET /viewer/"} {
		mux.Handle(pattern, viewer.LocalHandler())
	}
	routes := map[string]endpoint{
		"GET /api/work/{id}":                            s.describe,
		"GET /api/work/{id}/pads/{seq}":                 s.outline,
		"GET /api/work/{id}/pads/{seq}/content":         s.content,
		"GET /api/work/{id}/pads/{seq}/markdown/{item}": s.markdown,
		"POST /api/work/{id}/review":                    s.review,
		"GET /api/work/{id}/review/{seq}/diff":          s.diff,
	}
	if s.tasks != nil {
		routes["GET /api/tasks"] = s.tasks.await
		routes["GET /api/work/{id}/last"] = s.tasks.last
		routes["POST /api/work/{id}/seen"] = s.tasks.seen
		routes["POST /api/work/{id}/reply"] = s.tasks.reply
		routes["POST /api/work/{id}/cancel"] = s.tasks.cancel
	}
	for pattern, route := range routes {
		mux.Handle(pattern, route)
	}
	return s.guard(http.StripPrefix("/"+s.secret, http.MaxBytesHandler(mux, maxRequestBytes)))
}

// guard admits only the user's own page. The secret keeps out the machine's other users, the
// host keeps out a name that a web site has pointed at loopback, and the origin keeps out other pages.
func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		secret, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
		// Any page may lead the user here, since the page that then loads holds no data.
		arrives := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" &&
			!strings.HasPrefix(path, "api/")
		foreign := origin != "" && origin != "http://"+s.host ||
			(site == "cross-site" || site == "same-site") && !arrives
		if r.Host != s.host || foreign || subtle.ConstantTimeCompare([]byte(secret), []byte(s.secret)) != 1 {
			http.Error(w, "Refused. Use the address that the running 'padlock open' printed.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// endpoint returns a value to send as JSON, or a [download].
type endpoint func(*http.Request) (any, error)

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Cache-Control", "no-store") // Decrypted bytes stay out of the browser's cache.
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	header.Set("X-Content-Type-Options", "nosniff")
	result, err := e(r)
	if bytes, ok := result.(download); ok && err == nil {
		header.Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, r, "", time.Time{}, bytes)
		return
	}
	header.Set("Content-Type", "application/json")
	if err != nil {
		failure := show.Failure(err)
		if failure.ExitCode == cli.ExitFinding {
			failure.Verdict = "failed"
		}
		result = failure
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
	_ = json.NewEncoder(w).Encode(result) // It fails only if the page has gone.
}

// download is bytes that the page reads by ranges.
type download struct{ io.ReadSeeker }

var errNotHere = errors.New("this page asks for something that is not here; reload it")

// decode reads the JSON body of a request.
func decode[T any](r *http.Request) (body T, err error) {
	err = json.NewDecoder(r.Body).Decode(&body)
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		err = errors.New("the message is longer than 1 MiB; send it as a file with 'padlock reply'")
	}
	return body, err
}
