// Package viewer serves the page that opens a link in a browser. The page is
// the same for every pad: its scripts fetch the export with the ticket in the
// link's fragment, and show it only after they have verified it. The same
// scripts draw the pages of 'padlock open', which does the verifying itself.
package viewer

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed page.html local.html assets
var files embed.FS

// contentSecurityPolicy admits only the viewer's own files. Trusted Types with
// no policy make the browser refuse every way of turning a string into markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// Handler serves the page at /p/{id} and its assets at /viewer/{name}. It must
// see the full path.
func Handler() http.Handler { return site("page.html") }

// LocalHandler is [Handler] for 'padlock open', whose page lies at /board/ and
// /work/{id}, and asks /api/ for what it shows.
func LocalHandler() http.Handler { return site("local.html") }

// site names the page that is served at every path that is not an asset's.
type site string

func (page site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := string(page)
	if asset, found := strings.CutPrefix(r.URL.Path, "/viewer/"); found {
		name = "assets/" + asset
	}
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Robots-Tag", "noindex")
	content, err := files.ReadFile(name)
	if err != nil {
		header.Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprintln(w, `{"error":"not_found","detail":"Not Found"}`)
		return
	}
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, path.Base(name), time.Time{}, bytes.NewReader(content))
}
