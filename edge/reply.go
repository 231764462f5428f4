package edge

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// The replies that the edge makes itself, in the daemon's form for errors.
var (
	forbidden = problem(http.StatusForbidden, "forbidden",
		"this is a read-only sample, which serves only GET and HEAD of "+
			healthPath+", "+manifestPath+" and "+blocksPath+
			"; to write, run your own lockerd and point LOCKER_URL at it")
	notAnInteger  = problem(http.StatusUnprocessableEntity, "unprocessable", "from and to must be integers")
	tooManyRanges = problem(http.StatusTooManyRequests, "rate_limited",
		"too many requests for ranges that hold no block; the demo has blocks 0 to "+strconv.Itoa(lastDemoBlock))
	unavailable = problem(http.StatusBadGateway, "unavailable",
		"the sample's daemon is not answering; try again shortly")
)

// A reply is a whole response. It never changes, so all clients share it.
type reply struct {
	status int
	header http.Header
	body   []byte
	etag   string // empty unless the status is 200
}

// newReply takes none of the daemon's headers.
func newReply(status int, body []byte) *reply {
	made := &reply{status: status, body: body, header: http.Header{
		"Access-Control-Allow-Origin": {"*"},
		"Cache-Control":               {"no-cache"},
		"Content-Length":              {strconv.Itoa(len(body))},
		"Content-Type":                {"application/json"},
		"X-Content-Type-Options":      {"nosniff"},
	}}
	switch status {
	case http.StatusOK:
		digest := sha256.Sum256(body)
		made.etag = fmt.Sprintf(`"%x"`, digest[:12])
		made.header.Set("Etag", made.etag)
		made.header.Set("Access-Control-Expose-Headers", "ETag")
	case http.StatusTooManyRequests:
		made.header.Set("Retry-After", "1")
	}
	return made
}

// problem needs ASCII text, for which Go's quoting is JSON's.
func problem(status int, code, detail string) *reply {
	return newReply(status, fmt.Appendf(nil, `{"error":%q,"detail":%q}`, code, detail))
}

func (p *reply) send(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	maps.Copy(header, p.header.Clone()) // Caddy's header directive edits values in place
	if r.ProtoMajor == 1 && r.Header.Get("Expect") != "" {
		// Or the server would wait to drain a body that the client waits to be asked for.
		header.Set("Connection", "close")
	}
	if p.etag != "" && slices.ContainsFunc(r.Header["If-None-Match"], p.isNamedBy) {
		header.Del("Content-Length")
		header.Del("Content-Type")
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.WriteHeader(p.status)
	if r.Method != http.MethodHead {
		_, _ = w.Write(p.body) // this fails only when the client has gone
	}
}

// isNamedBy finds the tag, with its quotes, in a list of weak or strong ones.
func (p *reply) isNamedBy(tags string) bool { return tags == "*" || strings.Contains(tags, p.etag) }
