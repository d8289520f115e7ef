package serve

import (
	"github.com/prometheus/client_golang/prometheus"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/otelkv"
)

// storeMetrics returns the option that makes a DB record package otelkv's metrics,
// and the registry that has them under their names for Prometheus.
func storeMetrics() (mapper.Option, prometheus.Gatherer, error) {
	registry := prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutTargetInfo(), exporter.WithoutScopeInfo())
	if err != nil {
		return nil, nil, err
	}
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	return otelkv.Instrument(otelkv.WithMeterProvider(meters), otelkv.WithTracerProvider(noop.NewTracerProvider())), registry, nil
}
