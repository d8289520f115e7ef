package leaksuite_test

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/otelkv"
)

// observers returns the options that add a DB's events, log lines and spans to the evidence.
func (e *evidence) observers() []mapper.Option {
	return []mapper.Option{
		mapper.Observe(eventRecorder{e}),
		mapper.Logger(slog.New(slog.NewTextHandler(logRecorder{e}, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		mapper.SlowCalls(time.Nanosecond),
		otelkv.Instrument(otelkv.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSyncer(spanRecorder{e})))),
	}
}

type eventRecorder struct{ seen *evidence }

func (eventRecorder) Start(ctx context.Context, _ mapper.Event) context.Context { return ctx }

func (r eventRecorder) End(_ context.Context, e mapper.Event) {
	r.seen.add("events", fmt.Appendf(nil, "%+v", e))
	r.seen.addError("events", e.Err)
}

type logRecorder struct{ seen *evidence }

func (r logRecorder) Write(line []byte) (int, error) {
	r.seen.add("log lines", line)
	return len(line), nil
}

type spanRecorder struct{ seen *evidence }

func (r spanRecorder) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	for _, span := range spans {
		r.seen.add("spans", fmt.Append(nil, span.Name(), span.Status(), span.Events()))
		for _, attribute := range span.Attributes() {
			r.seen.add("spans", fmt.Append(nil, attribute.Value.AsInterface()))
		}
	}
	return nil
}

func (spanRecorder) Shutdown(context.Context) error { return nil }
