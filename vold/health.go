package vold

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	storeUpDesc = prometheus.NewDesc("vold_store_up",
		"1 if the store answered a ping in time for this scrape, else 0.", nil, nil)
	keysDesc = prometheus.NewDesc("vold_keys",
		"Keys that have not expired, once for each source. Counted at most once a minute.", nil, nil)
)

// healthCollector reports whether the store answers, and how many keys it has. A scrape
// waits for the store no longer than scrapeTimeout, even if a driver ignores its context.
type healthCollector struct{ ping, keys *sampler }

func newHealthCollector(d *directory, log *slog.Logger) healthCollector {
	ping := func(ctx context.Context) (int, error) { return 1, d.db.Ping(ctx) }
	return healthCollector{
		ping: &sampler{measure: ping, timeout: scrapeTimeout, log: log, failure: "the store did not answer a ping"},
		keys: &sampler{
			measure: d.records.Where().Count, timeout: countTimeout, keepFor: countInterval,
			log: log, failure: "cannot count the keys",
		},
	}
}

// Describe implements [prometheus.Collector].
func (c healthCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- storeUpDesc
	descs <- keysDesc
}

// Collect implements [prometheus.Collector].
func (c healthCollector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	answered := c.ping.refresh(ctx)
	if _, succeeded := c.ping.latest(); !answered || !succeeded {
		metrics <- prometheus.MustNewConstMetric(storeUpDesc, prometheus.GaugeValue, 0)
		return
	}
	metrics <- prometheus.MustNewConstMetric(storeUpDesc, prometheus.GaugeValue, 1)

	c.keys.refresh(ctx) // a count that takes longer serves a later scrape
	if keys, ok := c.keys.latest(); ok {
		metrics <- prometheus.MustNewConstMetric(keysDesc, prometheus.GaugeValue, float64(keys))
	}
}

// sampler keeps the outcome of a measurement, of which it runs one at a time.
type sampler struct {
	measure func(context.Context) (int, error)
	timeout time.Duration
	// keepFor applies to a failure too, or a count that times out would run without pause.
	keepFor time.Duration
	log     *slog.Logger
	failure string // the message to log

	mu        sync.Mutex
	running   chan struct{} // closed when the measurement ends; nil if none is under way
	keepUntil time.Time
	value     int
	succeeded bool
}

// refresh measures again if that is due, and reports whether the outcome came before ctx ended.
func (s *sampler) refresh(ctx context.Context) bool {
	s.mu.Lock()
	if s.running == nil && !time.Now().Before(s.keepUntil) {
		s.running = make(chan struct{})
		go s.run()
	}
	running := s.running
	s.mu.Unlock()
	if running == nil {
		return true
	}
	select {
	case <-running:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *sampler) run() {
	ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
	defer cancel()
	value, err := s.measure(ctx)
	if err != nil {
		s.log.Warn(s.failure, "error", err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.value = value
	s.succeeded = err == nil
	s.keepUntil = time.Now().Add(s.keepFor)
	close(s.running)
	s.running = nil
}

func (s *sampler) latest() (value int, succeeded bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.value, s.succeeded
}
