package otelkv_test

import (
	"testing"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/otelkv"
)

func TestBackgroundWorkHasMetricsAndLeavesSpansAlone(t *testing.T) {
	f := fixture{T: t, spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(f.spans)).Tracer("test")
	observer := otelkv.NewObserver(tracer, sdkmetric.NewMeterProvider(sdkmetric.WithReader(f.reader)).Meter("test"))
	ctx, _ := tracer.Start(t.Context(), "request")
	for _, e := range []mapper.Event{
		{Op: "checkpoint", Store: "bolt", Background: true},
		{Op: "checkpoint", Store: "bolt", Background: true, ErrKind: "other"},
		{Op: "sweep", Store: "postgres", Background: true, Returned: 7},
		{Op: "change", Store: "bolt", Entity: "users", Lag: 3 * time.Second},
	} {
		observer.End(observer.Start(ctx, e), e)
	}

	f.wantTotal(2, "kvmap.background.duration", "db.operation.name=checkpoint")
	f.wantTotal(1, "kvmap.background.failures", "error.type=_OTHER")
	f.wantTotal(7, "kvmap.sweep.deleted", "db.system.name=postgresql")
	f.wantTotal(0, duration)
	if lag := f.metric("kvmap.watch.lag").(metricdata.Histogram[float64]).DataPoints[0].Sum; lag != 3 {
		t.Errorf("the lag is %v s", lag)
	}
	if started, ended := len(f.spans.Started()), len(f.spans.Ended()); started != 1 || ended != 0 {
		t.Errorf("%d spans started and %d ended, want only the request's start", started, ended)
	}
}
