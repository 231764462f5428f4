package httpapi

import (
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
	proxies   []netip.Prefix
	mu        sync.Mutex
	buckets   *simplelru.LRU[netip.Addr, *rate.Limiter]
}

func newClientLimiter(perMinute int, proxies []netip.Prefix) *clientLimiter {
	buckets, _ := simplelru.NewLRU[netip.Addr, *rate.Limiter](maxTrackedClients, nil) // fails only for a size below 1
	return &clientLimiter{perMinute: perMinute, proxies: proxies, buckets: buckets}
}

// take uses one token, or says how long the client must wait for it.
func (l *clientLimiter) take(r *http.Request) time.Duration {
	if l.perMinute == 0 {
		return 0
	}
	client := l.clientOf(r)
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
func (l *clientLimiter) clientOf(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	client := peer.Addr().Unmap().WithZone("")
	forwarded := strings.Join(r.Header["X-Forwarded-For"], ",")
	if slices.ContainsFunc(l.proxies, func(proxy netip.Prefix) bool { return proxy.Contains(client) }) {
		if named, err := netip.ParseAddr(strings.TrimSpace(forwarded[strings.LastIndex(forwarded, ",")+
			1:])); err == nil {
			client = named.Unmap()
		}
	}
	if client.Is6() {
		// One subscriber usually holds a whole /64.
		return netip.PrefixFrom(client, 64).Masked().Addr()
	}
	return client
}
