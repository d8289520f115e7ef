package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// printTrace prints a span and all that are under it, as a tracing service would draw them.
func printTrace(out io.Writer, spans []sdktrace.ReadOnlySpan, root trace.SpanID) {
	for _, span := range spans {
		if span.SpanContext().SpanID() == root {
			printSpan(out, spans, span, "", "")
		}
	}
}

// printSpan puts branch before the span's first line, and indent before those below it.
func printSpan(out io.Writer, spans []sdktrace.ReadOnlySpan, span sdktrace.ReadOnlySpan, branch, indent string) {
	attrs := attribute.NewSet(span.Attributes()...)
	fmt.Fprintf(out, "%s%s (%v)", branch, span.Name(), span.EndTime().Sub(span.StartTime()).Round(time.Microsecond))
	if scanned, ok := attrs.Value("kvmap.records.scanned"); ok {
		fmt.Fprintf(out, " scanned=%d", scanned.AsInt64())
	}
	if returned, ok := attrs.Value("db.response.returned_rows"); ok {
		fmt.Fprintf(out, " returned=%d", returned.AsInt64())
	}
	if fullScan, _ := attrs.Value("kvmap.full_scan"); fullScan.AsBool() {
		fmt.Fprint(out, "  <-- NO INDEX")
	}
	fmt.Fprintln(out)
	if plan, ok := attrs.Value("kvmap.plan"); ok {
		fmt.Fprintf(out, "%splan: %s\n", indent, plan.AsString())
	}

	children := slices.DeleteFunc(slices.Clone(spans), func(s sdktrace.ReadOnlySpan) bool {
		return s.Parent().SpanID() != span.SpanContext().SpanID()
	})
	for i, child := range children {
		if i == len(children)-1 {
			printSpan(out, spans, child, indent+"└─ ", indent+"   ")
		} else {
			printSpan(out, spans, child, indent+"├─ ", indent+"│  ")
		}
	}
}
