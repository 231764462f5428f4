package httpapi

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

const maxTrackedClients = 32 << 10

// clientLimiter gives each client a bucket that holds one minute's allowance.
type clientLimiter struct {
	perMinute int
	mu        sync.Mutex
	buckets   *simplelru.LRU[netip.Addr, *rate.Limiter]
}

func newClientLimiter(perMinute int) *clientLimiter {
	buckets, _ := simplelru.NewLRU[netip.Addr, *rate.Limiter](maxTrackedClients, nil) // fails only for a size below 1
	return &clientLimiter{perMinute: perMinute, buckets: buckets}
}

// take uses one token, or says how long the client must wait for it.
func (l *clientLimiter) take(client netip.Addr) time.Duration {
	if l.perMinute == 0 {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket, known := l.buckets.Get(client)
	if !known {
		bucket = rate.NewLimiter(rate.Limit(l.perMinute)/60, l.perMinute)
		l.buckets.Add(client, bucket)
	}
	if bucket.Allow() {
		return 0
	}
	return time.Minute / time.Duration(l.perMinute)
}

// clientOf follows X-Forwarded-For one step back, and only from a trusted proxy:
// every earlier entry is the client's own claim.
func (a *api) clientOf(r *http.Request) netip.Addr {
	client := parseAddress(r.RemoteAddr)
	if slices.ContainsFunc(a.TrustedProxies, func(proxy netip.Prefix) bool { return proxy.Contains(client) }) {
		forwarded := strings.Join(r.Header["X-Forwarded-For"], ",")
		client = cmp.Or(parseAddress(forwarded[strings.LastIndex(forwarded, ",")+1:]), client)
	}
	if client.Is6() {
		// One subscriber usually holds a whole /64.
		return netip.PrefixFrom(client, 64).Masked().Addr()
	}
	return client
}

// parseAddress reads an address as proxies write it, with or without a port, brackets or
// quotes. It returns the zero address for anything else.
func parseAddress(text string) netip.Addr {
	text = strings.Trim(text, " \t\"")
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr().Unmap().WithZone("")
	}
	address, _ := netip.ParseAddr(strings.Trim(text, "[]"))
	return address.Unmap().WithZone("")
}

// recentCount counts events of the current minute and the one before it.
type recentCount struct {
	mu                sync.Mutex
	minute            time.Duration
	current, previous int64
}

// add counts n more events, and returns the count.
func (c *recentCount) add(n int64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	minute := time.Since(started) / time.Minute
	switch minute - c.minute {
	case 0:
	case 1:
		c.current, c.previous = 0, c.current
	default:
		c.current, c.previous = 0, 0
	}
	c.minute = minute
	c.current += n
	return c.current + c.previous
}
