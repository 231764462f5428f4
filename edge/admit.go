package edge

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

const (
	healthPath   = "/health"
	manifestPath = "/v1/pads/demo-pad-v1/manifest"
	blocksPath   = "/v1/pads/demo-pad-v1/blocks"

	// lastDemoBlock never changes, because clients pin the demo's head.
	lastDemoBlock = 2
)

// A target is a request that may go to the daemon. Its text is made of
// constants and formatted integers only.
type target struct {
	uri string
	// rationed marks a range that holds no block. There is no end of those,
	// while the other targets number nine.
	rationed bool
}

// admit returns the target that answers a request line, or else its refusal.
func admit(method, requestURI string) (target, *reply) {
	if method != http.MethodGet && method != http.MethodHead {
		return target{}, forbidden
	}
	switch path, query, _ := strings.Cut(requestURI, "?"); path {
	case healthPath:
		return target{uri: healthPath}, nil
	case manifestPath:
		return target{uri: manifestPath}, nil
	case blocksPath:
		return admitRange(query)
	}
	return target{}, forbidden
}

// admitRange gives all spellings of one range of blocks the same target.
func admitRange(query string) (target, *reply) {
	given, _ := url.ParseQuery(query) // a malformed pair is dropped, like any unknown key
	if !given.Has("from") && !given.Has("to") {
		return target{uri: blocksPath}, nil
	}
	from, fromOK := lastInteger(given["from"], 0)
	to, toOK := lastInteger(given["to"], lastDemoBlock)
	if !fromOK || !toOK {
		return target{}, notAnInteger
	}
	holdsBlocks := 0 <= from && from <= min(to, lastDemoBlock)
	if holdsBlocks {
		to = min(to, lastDemoBlock)
	}
	uri := blocksPath + "?from=" + strconv.FormatInt(from, 10)
	if holdsBlocks || given.Has("to") {
		uri += "&to=" + strconv.FormatInt(to, 10)
	}
	return target{uri: uri, rationed: !holdsBlocks}, nil
}

// lastInteger reads a query key as the daemon does: its last value counts, and
// one too large to hold is the largest that can be held.
func lastInteger(values []string, absent int64) (int64, bool) {
	if len(values) == 0 {
		return absent, true
	}
	n, err := strconv.ParseInt(values[len(values)-1], 10, 64)
	return n, err == nil || errors.Is(err, strconv.ErrRange)
}
