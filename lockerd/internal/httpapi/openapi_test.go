package httpapi_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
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
