package httpapi

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"html/template"
	"net/http"
	"path"
	"strings"
	"sync"
)

var (
	//go:embed openapi.json
	openAPI []byte
	//go:embed docs.html
	docsTemplate string
)

// description is the part of openapi.json that /docs shows.
type description struct {
	Info  struct{ Title, Description string }
	Paths map[string]map[string]struct {
		Summary, Description string
		Security             []map[string][]string
		Parameters           []parameter
		RequestBody          *content
		Responses            map[string]content
	}
	Components struct {
		Parameters map[string]parameter
		Schemas    map[string]schema
	}
}

type parameter struct {
	Ref                   string `json:"$ref"`
	Name, In, Description string
}

type content struct {
	Description string
	Content     map[string]struct{ Schema schema }
}

type schema struct {
	Ref         string `json:"$ref"`
	Description string
	Type        json.RawMessage
	Enum        []string
	Items       *schema
	Properties  map[string]schema
}

// TypeName is the schema's type as a reader would write it.
func (s schema) TypeName() string {
	if len(s.Enum) > 0 {
		return strings.Join(s.Enum, " | ")
	}
	return strings.NewReplacer(`"`, "", "[", "", "]", "", ",", " or").Replace(string(s.Type))
}

var docsPage = sync.OnceValues(func() ([]byte, error) {
	var api description
	if err := json.Unmarshal(openAPI, &api); err != nil {
		return nil, err
	}
	page, err := template.New("docs").Funcs(template.FuncMap{"base": path.Base,
		"upper": strings.ToUpper}).Parse(docsTemplate)
	if err != nil {
		return nil, err
	}
	var rendered bytes.Buffer
	err = page.Execute(&rendered, api)
	return rendered.Bytes(), err
})

func serveOpenAPI(x *exchange) error {
	x.send(http.StatusOK, jsonType, openAPI)
	return nil
}

func serveDocs(x *exchange) error {
	page, err := docsPage()
	if err == nil {
		x.w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
		x.send(http.StatusOK, htmlType, page)
	}
	return err
}
