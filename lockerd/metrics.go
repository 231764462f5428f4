package lockerd

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/padlock-kit/padlock/lockerd/internal/httpapi"
	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/pad"
)

// newMetrics returns the handler of the metrics listener, and sets the hooks in options that feed it.
func newMetrics(service *rules.Service, quotaBytes int64, options *httpapi.Options) http.Handler {
	requests := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "padlock_requests_total", Help: "Finished requests.",
	}, []string{"route", "status"})
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "padlock_request_duration_seconds", Help: "Time to answer a request.",
		Buckets: prometheus.ExponentialBuckets(0.00025, 4, 9),
	}, []string{"route"})
	turnedAway := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "padlock_turned_away_total", Help: "Requests refused or cut off for want of memory or disk.",
	}, []string{"reason"})
	turnedAway.WithLabelValues(string(pad.Overloaded)) // An alert on a rate needs the series to start at zero.
	turnedAway.WithLabelValues(string(pad.StoreFull))
	registry := prometheus.NewRegistry()
	registry.MustRegister(requests, durations, turnedAway, storeCollector{service, quotaBytes},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	options.ObserveTurnedAway = func(reason pad.Reason) { turnedAway.WithLabelValues(string(reason)).Inc() }
	options.Observe = func(route string, status int, took time.Duration) {
		requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
		durations.WithLabelValues(route).Observe(took.Seconds())
	}
	return mux
}

// storeCollector measures the store at each scrape.
type storeCollector struct {
	service    *rules.Service
	quotaBytes int64
}

func (c storeCollector) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

func (c storeCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value int64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("padlock_"+name, help, nil, nil),
			prometheus.GaugeValue, float64(value))
	}
	health := c.service.Health(context.Background())
	gauge("store_writable", "1 unless writes are failing.", oneIf(health.Database.Writable))
	gauge("store_bytes", "Space in use in the store.", c.service.UsedBytes())
	gauge("store_quota_bytes", "Size at which new data is refused.", c.quotaBytes)
	gauge("pads", "Pads in any state.", health.Pads.Total)
	gauge("pads_open", "Pads that take writes.", health.Pads.Unsealed)
	gauge("pads_sealed", "Sealed pads.", health.Pads.Sealed)
	inbox, _ := c.service.InboxStats(context.Background()) // store_writable reports a store that fails.
	gauge("members", "Members that have not been removed.", inbox.Members)
	gauge("tasks_waiting", "Tasks that wait for a worker.", inbox.Waiting)
	gauge("tasks_taken", "Tasks that a worker holds.", inbox.Taken)
	gauge("held_requests", "Requests that wait for a task or for news.", inbox.HeldRequests)
	gauge("payment_node_down", "1 while the payment node cannot be reached.",
		oneIf(health.RPC.Reachable != nil && !*health.RPC.Reachable))
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
