package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/padlock-kit/padlock/internal/shell"
)

const (
	maxConnections = 256 // for each task; further requests wait
	dialTimeout    = 30 * time.Second
	// recheckEvery is how often an open connection is judged again, since any process may change the list.
	recheckEvery = 100 * time.Millisecond
)

type proxy struct {
	list     *List
	task     string
	refused  func(entry string)
	slots    chan struct{}
	resolver *net.Resolver // nil is the host's own

	mu       sync.Mutex
	reported map[Entry]time.Time
}

// Proxy serves CONNECT and absolute-URI requests for one task. A connection ends with its request's context, or
// when the list no longer opens it.
//
// refused, which may be nil, is called in a new goroutine with an entry that a person could allow. It is called at
// most once a minute for an entry, and for at most 50 entries.
func (l *List) Proxy(task string, refused func(entry string)) http.Handler {
	return &proxy{
		list: l, task: task, refused: refused,
		slots: make(chan struct{}, maxConnections), reported: map[Entry]time.Time{},
	}
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target, ok := targetOf(r)
	if !ok {
		http.Error(w, "padlock: this proxy needs CONNECT HOST:PORT, or a whole http:// URL", http.StatusBadRequest)
		return
	}
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-r.Context().Done():
		return
	}
	entries, err := p.list.Entries()
	if err != nil {
		p.fail(w, &refusal{target.usual(), "the egress list has a fault, which `padlock crew egress list` shows"})
		return
	}
	if err := judge(entries, target, netip.Addr{}); err != nil {
		p.fail(w, err)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	upstream, err := p.dial(ctx, entries, target)
	if err != nil {
		p.fail(w, err)
		return
	}
	defer upstream.Close()
	go p.watch(ctx, cancel, target, upstream.RemoteAddr().(*net.TCPAddr).AddrPort().Addr())
	if r.Method == http.MethodConnect {
		p.tunnel(ctx, w, upstream)
		return
	}
	p.forward(w, r.WithContext(ctx), upstream)
}

func targetOf(r *http.Request) (target Entry, ok bool) {
	port := r.URL.Port()
	switch {
	case r.Method == http.MethodConnect:
	case r.URL.Scheme == "http":
		port = cmp.Or(port, "80")
	case r.URL.Scheme == "https":
		port = cmp.Or(port, "443")
	default:
		return Entry{}, false
	}
	if len(r.URL.Host) > maxEntryBytes {
		return Entry{}, false
	}
	target, err := newEntry(r.URL.Hostname(), port)
	return target, err == nil && target.Port != 0 && !strings.HasPrefix(target.Host, "*")
}

// dial judges each address just before it connects there, so that no DNS answer can get round the list.
func (p *proxy) dial(ctx context.Context, entries []Entry, target Entry) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Resolver: p.resolver}
	dialer.Control = func(_, address string, _ syscall.RawConn) error {
		dialled, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return judge(entries, target, dialled.Addr())
	}
	return dialer.DialContext(ctx, "tcp", target.String())
}

// watch calls end once the list no longer opens a connection.
func (p *proxy) watch(ctx context.Context, end func(), target Entry, dialled netip.Addr) {
	defer end()
	for {
		since := time.Now()
		select {
		case <-ctx.Done():
			return
		case <-time.After(recheckEvery):
		}
		if judge(p.list.entriesSince(since), target, dialled) != nil {
			return
		}
	}
}

func (p *proxy) tunnel(ctx context.Context, w http.ResponseWriter, upstream net.Conn) {
	agent, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		p.fail(w, err)
		return
	}
	defer agent.Close()
	context.AfterFunc(ctx, func() {
		upstream.Close()
		agent.Close()
	})
	if _, err := io.WriteString(agent, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	// The server's own reader is used only for what it holds, since it ends the request at the end of the input.
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	go func() {
		_, _ = upstream.Write(early)
		if _, err := io.Copy(upstream, agent); err != nil {
			upstream.Close()
		}
		// An agent that has finished sending may still be waiting for the answer.
		_ = upstream.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(agent, upstream)
}

// forward sends one request over upstream. A redirect goes back to the agent, whose next request is judged afresh.
func (p *proxy) forward(w http.ResponseWriter, r *http.Request, upstream net.Conn) {
	forwarder := httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) { request.Out.URL.RawQuery = r.URL.RawQuery },
		Transport: &http.Transport{
			DialContext:        func(context.Context, string, string) (net.Conn, error) { return upstream, nil },
			DisableKeepAlives:  true,
			DisableCompression: true,
		},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { p.fail(w, err) },
	}
	forwarder.ServeHTTP(w, r)
}

// fail tells the agent why it has no connection, and reports a refusal to the owner.
func (p *proxy) fail(w http.ResponseWriter, err error) {
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		http.Error(w, "padlock: the host is allowed, but the connection failed: "+err.Error(), http.StatusBadGateway)
		return
	}
	entry := refused.missing.String()
	if p.isNews(refused.missing) {
		// The refusal stands even if the disk is too full to record it.
		_ = p.list.record(Denial{time.Now().UTC().Truncate(time.Second), p.task, entry, refused.reason})
		if p.refused != nil && worthAsking(refused.missing) {
			go p.refused(entry)
		}
	}
	message := fmt.Sprintf("padlock: %s. Do without it, or ask the crew's owner to run `%s`, and then try again.",
		refused.reason, shell.Quote("padlock", "crew", "egress", "allow", entry))
	// Many clients drop the body of a refused CONNECT, but show its headers when they are verbose.
	w.Header().Set("Padlock-Egress", message)
	http.Error(w, message, http.StatusForbidden)
}
