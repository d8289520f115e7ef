package otelkv

import (
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/kvmap/kvmap/mapper"
)

// NewObserver lets a test send events that are hard to cause.
func NewObserver(tracer trace.Tracer, meter metric.Meter) mapper.Observer {
	return &observer{tracer: tracer, metrics: newMetrics(meter)}
}
