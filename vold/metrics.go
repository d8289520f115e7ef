package vold

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics has a registry of its own, so that a program can have several handlers.
type metrics struct {
	page      http.Handler
	durations *prometheus.HistogramVec
	// succeeded has the histogram for status 200 of each method, which saves most
	// requests a lookup by labels.
	succeeded map[string]prometheus.Observer
}

func newMetrics(active func() float64, health healthCollector, others prometheus.Gatherer) metrics {
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "vold_request_duration_seconds",
		Help:    "Time taken to answer a request, by method and status.",
		Buckets: prometheus.ExponentialBuckets(100e-6, 4, 10),
	}, []string{"method", "code"})
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		durations,
		health,
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "vold_requests_active",
			Help: "Requests for keys and health checks that are under way.",
		}, active),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	succeeded := map[string]prometheus.Observer{}
	for _, method := range methods {
		succeeded[method] = durations.WithLabelValues(method, strconv.Itoa(http.StatusOK))
	}
	gatherers := prometheus.Gatherers{registry}
	if others != nil {
		gatherers = append(gatherers, others)
	}
	return metrics{page: promhttp.HandlerFor(gatherers, promhttp.HandlerOpts{}), durations: durations, succeeded: succeeded}
}

func (m metrics) observe(method string, status int, took time.Duration) {
	succeeded, known := m.succeeded[method]
	if known && status == http.StatusOK {
		succeeded.Observe(took.Seconds())
		return
	}
	if !known {
		method = "other" // or clients could make up labels without end
	}
	m.durations.WithLabelValues(method, strconv.Itoa(status)).Observe(took.Seconds())
}
