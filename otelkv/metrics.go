package otelkv

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/semconv/v1.45.0/dbconv"

	"github.com/kvmap/kvmap/mapper"
)

var (
	// The conventions advise the first two.
	durationBuckets = metric.WithExplicitBucketBoundaries(0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10)
	rowBuckets      = metric.WithExplicitBucketBoundaries(1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000)
	lagBuckets      = metric.WithExplicitBucketBoundaries(0.001, 0.01, 0.1, 0.5, 1, 5, 10, 60, 300, 3600)
)

type metrics struct {
	series seriesCache

	duration    metric.Float64Histogram
	returned    metric.Int64Histogram
	scanned     metric.Int64Counter
	fullScans   metric.Int64Counter
	reruns      metric.Int64Counter
	cacheHits   metric.Int64Counter
	cacheMisses metric.Int64Counter

	background metric.Float64Histogram
	failures   metric.Int64Counter
	swept      metric.Int64Counter
	lag        metric.Float64Histogram
}

func newMetrics(meter metric.Meter) *metrics {
	duration, err := dbconv.NewClientOperationDuration(meter, durationBuckets)
	report(err)
	returned, err := dbconv.NewClientResponseReturnedRows(meter, rowBuckets)
	report(err)
	return &metrics{
		series:      seriesCache{series: map[operation]series{}, entities: map[string]bool{}},
		duration:    duration.Inst(),
		returned:    returned.Inst(),
		scanned:     counter(meter, "kvmap.records.scanned", "{record}", "Records that calls have read to find their results."),
		fullScans:   counter(meter, "kvmap.full_scans", "{scan}", "Queries that scanned an entity without an index."),
		reruns:      counter(meter, "kvmap.transaction.reruns", "{run}", "Runs of transactions beyond their first."),
		cacheHits:   counter(meter, "kvmap.cache.hits", "{read}", "Reads that the cache answered."),
		cacheMisses: counter(meter, "kvmap.cache.misses", "{read}", "Reads that the cache passed on to the store."),
		background: seconds(meter, "kvmap.background.duration", durationBuckets,
			"Duration of work in the background, such as checkpoints and sweeps."),
		failures: counter(meter, "kvmap.background.failures", "{failure}", "Failures of work in the background."),
		swept:    counter(meter, "kvmap.sweep.deleted", "{entry}", "Expired entries that sweeps have deleted."),
		lag:      seconds(meter, "kvmap.watch.lag", lagBuckets, "Time from a change's commit to its delivery to a watcher."),
	}
}

func report(err error) {
	if err != nil {
		otel.Handle(err)
	}
}

func counter(meter metric.Meter, name, unit, description string) metric.Int64Counter {
	c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
	if err != nil {
		otel.Handle(err)
		return noop.Int64Counter{}
	}
	return c
}

func seconds(meter metric.Meter, name string, buckets metric.HistogramOption, description string) metric.Float64Histogram {
	h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), buckets)
	if err != nil {
		otel.Handle(err)
		return noop.Float64Histogram{}
	}
	return h
}

// seriesOf returns an event's series without its error.type, and with it.
func (m *metrics) seriesOf(e mapper.Event) (plain, outcome series) {
	op := operationOf(e)
	plain = m.series.get(op)
	op.errorType = errorType(e)
	if op.errorType == "" {
		return plain, plain
	}
	return plain, m.series.get(op)
}

func (m *metrics) recordCall(ctx context.Context, e mapper.Event) {
	plain, outcome := m.seriesOf(e)
	m.duration.Record(ctx, e.Duration.Seconds(), outcome.record...)
	if returnsRows(e) {
		m.returned.Record(ctx, int64(e.Returned), outcome.record...)
	}
	if e.FullScan {
		add(ctx, m.fullScans, 1, plain)
	}
	add(ctx, m.scanned, e.Scanned, plain)
	add(ctx, m.reruns, e.Runs-1, plain)
	add(ctx, m.cacheHits, e.CacheHits, plain)
	add(ctx, m.cacheMisses, e.CacheMisses, plain)
}

func (m *metrics) recordBackground(ctx context.Context, e mapper.Event) {
	plain, outcome := m.seriesOf(e)
	if e.ErrKind != "" {
		add(ctx, m.failures, 1, outcome)
	}
	if e.Op == opSweep {
		add(ctx, m.swept, e.Returned, plain)
	}
	if e.Background {
		m.background.Record(ctx, e.Duration.Seconds(), outcome.record...)
	} else if e.ErrKind == "" {
		m.lag.Record(ctx, max(e.Lag, 0).Seconds(), plain.record...) // the writer's clock may be ahead
	}
}

// add creates no series for a call that has nothing to count.
func add(ctx context.Context, c metric.Int64Counter, n int, s series) {
	if n > 0 {
		c.Add(ctx, int64(n), s.add...)
	}
}
