package otelkv

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/kvmap/kvmap/mapper"
)

// observer turns events into spans and metrics.
type observer struct {
	tracer  trace.Tracer
	metrics *metrics
}

// isCall reports whether a caller waits for the work. Only calls get spans: the rest
// belongs to no request, and would fill a trace store with traces of one span.
func isCall(e mapper.Event) bool { return !e.Background && e.Op != opChange }

// Start implements [mapper.Observer]. A sampler sees the attributes that name the call.
func (o *observer) Start(ctx context.Context, e mapper.Event) context.Context {
	if !isCall(e) {
		return ctx
	}
	name := e.Op
	if e.Entity != "" {
		name += " " + e.Entity
	}
	ctx, _ = o.tracer.Start(ctx, name,
		trace.WithSpanKind(trace.SpanKindClient),
		trace.WithTimestamp(e.Start),
		trace.WithAttributes(operationOf(e).attributes()...))
	return ctx
}

// End implements [mapper.Observer].
func (o *observer) End(ctx context.Context, e mapper.Event) {
	if !isCall(e) {
		o.metrics.recordBackground(ctx, e)
		return
	}
	o.metrics.recordCall(ctx, e)
	span := trace.SpanFromContext(ctx)
	if span.IsRecording() {
		span.SetAttributes(outcomeAttributes(e)...)
		if kind := errorType(e); kind != "" {
			// The error's own text may hold keys and values.
			span.SetAttributes(semconv.ErrorTypeKey.String(kind))
			span.SetStatus(codes.Error, "")
		}
	}
	span.End(trace.WithTimestamp(e.Start.Add(e.Duration)))
}

func outcomeAttributes(e mapper.Event) []attribute.KeyValue {
	var attrs []attribute.KeyValue
	if returnsRows(e) {
		attrs = append(attrs, semconv.DBResponseReturnedRows(e.Returned))
	}
	if e.Plan != "" {
		attrs = append(attrs, planKey.String(e.Plan), fullScanKey.Bool(e.FullScan))
	}
	if e.Plan != "" || e.Scanned > 0 {
		attrs = append(attrs, scannedKey.Int(e.Scanned))
	}
	if e.Runs > 0 {
		attrs = append(attrs, rerunsKey.Int(e.Runs-1))
	}
	if e.CacheHits+e.CacheMisses > 0 {
		attrs = append(attrs, cacheHitsKey.Int(e.CacheHits), cacheMissesKey.Int(e.CacheMisses))
	}
	return attrs
}
