package httpapi_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-chi/chi/v5"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/padlock-kit/padlock/lockerd/internal/httpapi"
	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/pad"
)

// description is openapi.json, ready to judge replies.
type description struct {
	Paths map[string]map[string]struct {
		Responses map[string]struct{ Content map[string]json.RawMessage }
	}
	mu       sync.Mutex
	routes   *http.ServeMux
	compiler *jsonschema.Compiler
}

var described = sync.OnceValues(func() (*description, error) {
	text, err := os.ReadFile("openapi.json")
	if err != nil {
		return nil, err
	}
	d := &description{routes: http.NewServeMux(), compiler: jsonschema.NewCompiler()}
	if err := json.Unmarshal(text, d); err != nil {
		return nil, err
	}
	for path, methods := range d.Paths {
		for method := range methods {
			d.routes.Handle(strings.ToUpper(method)+" "+path, http.NotFoundHandler())
		}
	}
	return d, nil
})

// conforms reports whether openapi.json lists the reply's status and type, and
// its schema accepts the body.
func conforms(request *http.Request, r reply) error {
	d, err := described()
	if err != nil {
		return err
	}
	_, route := d.routes.Handler(request)
	method, path, found := strings.Cut(route, " ")
	if !found {
		if r.status < 300 && strings.HasPrefix(request.URL.Path, "/v1/") {
			return fmt.Errorf("%s %s is served but not described", request.Method, request.URL.Path)
		}
		return nil
	}
	method, contentType := strings.ToLower(method), r.header.Get("Content-Type")
	if d.Paths[path][method].Responses[strconv.Itoa(r.status)].Content[contentType] == nil {
		return fmt.Errorf("%s is not described as answering %d with %s: %s", route, r.status, contentType, r.body)
	}
	if contentType != "application/json" || request.Method == http.MethodHead {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	schema, err := d.compiler.Compile(
		fmt.Sprintf("openapi.json#/paths/%s/%s/responses/%d/content/application~1json/schema",
			url.PathEscape(strings.ReplaceAll(path, "/", "~1")), method, r.status))
	if err != nil {
		return err
	}
	body, err := jsonschema.UnmarshalJSON(bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	return schema.Validate(body)
}

// memberRoutes calls each route of members and tasks, with success and without, so that the
// fixture holds their replies to openapi.json.
func memberRoutes(s *site) {
	s.restart(func(settings *rules.Settings, _ *httpapi.Options) { settings.MemberQuotaBytes = 1 << 20 })
	planner, worker, stranger := bearer(pad.NewMemberToken()), bearer(pad.NewMemberToken()),
		bearer(pad.NewMemberToken())
	card := func(name string) string {
		return `{"name":"` + name + `","sign_key":"s","age_key":"a","signature":"x"}`
	}
	delivering := func(d pad.Delivery) string { return archiveWith(pad.DepositRequest{Delivery: &d}, envelope) }
	s.call("POST /v1/members", card("planner"), planner).is(201)
	s.call("POST /v1/members", card("worker"), worker).is(201)
	id := s.adopt(s.call(depositRoute, delivering(pad.Delivery{Kind: pad.KindTask, To: "worker"}), planner)).PadID
	task := "/v1/tasks/" + id
	done := pad.Delivery{Kind: pad.KindDone, Task: id, Role: pad.AsWorker, After: 1, Claim: 1}
	for _, c := range []struct {
		line, body, token string
		status            int
	}{
		{"POST /v1/members", card("Worker"), stranger, 409}, {"POST /v1/members", card("?"), stranger, 422},
		{"GET /v1/members", "", worker, 200}, {"GET /v1/members", "", stranger, 401},
		{"GET /v1/members/planner", "", worker, 200}, {"GET /v1/members/nobody", "", worker, 404},
		{depositRoute, delivering(pad.Delivery{Kind: pad.KindTask, To: "nobody"}), planner, 404},
		{depositRoute, archiveOf(fullBlocks(17)...), planner, 507},
		{"POST /v1/inbox/take", "", planner, 200}, {"POST /v1/inbox/take", `{"wait_ms":-1}`, worker, 422},
		{"POST /v1/inbox/take", `{"holder":"one"}`, worker, 200}, {"GET /v1/pads/" + id + "/export", "", worker, 200},
		{"POST " + task + "/renew", `{"claim":1}`, worker, 200}, {
			"POST " + task + "/renew", `{"claim":2}`, worker, 409,
		},
		{"POST " + task + "/cancel", "", worker, 403}, {"POST " + task + "/dance", "", worker, 404},
		{depositRoute, delivering(done), planner, 403}, {depositRoute, delivering(done), worker, 201},
		{"GET /v1/tasks?view=inbox", "", planner, 200}, {"GET /v1/tasks?view=x", "", planner, 422},
		{"POST " + task + "/close", `{"message_count":2}`, planner, 200},
		{"GET " + task, "", planner, 200}, {"GET /v1/tasks/none", "", planner, 404},
	} {
		s.call(c.line, c.body, c.token).is(c.status)
	}
}

func everyRouteIsDescribed(s *site) {
	d, err := described()
	s.must(err)
	var served, listed []string
	router := httpapi.New(s.service, httpapi.Options{Log: slog.New(slog.DiscardHandler)}).(chi.Routes)
	s.must(chi.Walk(router, func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if method != http.MethodHead && strings.HasPrefix(route, "/v1/") {
			served = append(served, strings.ToLower(method)+" "+route)
		}
		return nil
	}))
	for path, methods := range d.Paths {
		for method := range methods {
			if strings.HasPrefix(path, "/v1/") {
				listed = append(listed, method+" "+path)
			}
		}
	}
	equal(s, slices.Sorted(slices.Values(served)), slices.Sorted(slices.Values(listed)))
}
