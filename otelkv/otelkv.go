// Package otelkv gives a DB OpenTelemetry spans and metrics.
//
//	db, err := mapper.Open(ctx, "app.db", otelkv.Instrument())
//
// Each call is a span under the one in its ctx. Spans and metrics follow the semantic
// conventions for database clients, and add kvmap's own, such as the query's plan and the
// records that it scanned. They hold no key, no value and no error's text.
//
// docs/observability.md lists the attributes and the metrics.
package otelkv

import (
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/kvmap/kvmap/mapper"
)

// ScopeName is the instrumentation scope of the spans and metrics.
const ScopeName = "github.com/kvmap/kvmap/otelkv"

// Option is a setting for [Instrument].
type Option func(*settings)

type settings struct {
	tracers trace.TracerProvider
	meters  metric.MeterProvider
}

// WithTracerProvider sends spans to p. Nil means the global provider.
func WithTracerProvider(p trace.TracerProvider) Option { return func(s *settings) { s.tracers = p } }

// WithMeterProvider sends metrics to p. Nil means the global provider.
func WithMeterProvider(p metric.MeterProvider) Option { return func(s *settings) { s.meters = p } }

// Instrument returns the option that makes a DB report spans and metrics, by default
// to the global providers, which may be set later. Several DBs can share the option.
//
// A metric that cannot be created is reported to [otel.Handle], and fails no call.
func Instrument(opts ...Option) mapper.Option {
	var s settings
	for _, opt := range opts {
		opt(&s)
	}
	if s.tracers == nil {
		s.tracers = otel.GetTracerProvider()
	}
	if s.meters == nil {
		s.meters = otel.GetMeterProvider()
	}
	return mapper.Observe(&observer{
		tracer:  s.tracers.Tracer(ScopeName, trace.WithSchemaURL(semconv.SchemaURL)),
		metrics: newMetrics(s.meters.Meter(ScopeName, metric.WithSchemaURL(semconv.SchemaURL))),
	})
}
