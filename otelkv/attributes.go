package otelkv

import (
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/kvmap/kvmap/mapper"
)

// kvmap's own attributes of a span.
const (
	planKey        = attribute.Key("kvmap.plan")
	fullScanKey    = attribute.Key("kvmap.full_scan")
	scannedKey     = attribute.Key("kvmap.records.scanned")
	rerunsKey      = attribute.Key("kvmap.transaction.reruns")
	cacheHitsKey   = attribute.Key("kvmap.cache.hits")
	cacheMissesKey = attribute.Key("kvmap.cache.misses")
)

// The operations that have metrics of their own.
const (
	opChange = "change"
	opSweep  = "sweep"
)

// other is the conventions' value for what is not on a list.
const other = "_OTHER"

// maxEntities bounds the entities that metrics tell apart, since a program can
// make up names without end, as with a kv map for each tenant.
const maxEntities = 100

// errorType is "" if the work did not fail. A missing record is an answer, not a failure.
func errorType(e mapper.Event) string {
	switch e.ErrKind {
	case "not_found":
		return ""
	case "other":
		return other
	}
	return e.ErrKind
}

// returnsRows tells a read that found nothing from a call that has no results.
func returnsRows(e mapper.Event) bool {
	switch e.Op {
	case "get", "get_many", "list", "all", "page", "select", "join", "load":
		return true
	}
	return false
}

// systemName gives a driver the conventions' name for its database, where that differs.
func systemName(store string) attribute.KeyValue {
	if store == "postgres" {
		return semconv.DBSystemNamePostgreSQL
	}
	return semconv.DBSystemNameKey.String(store)
}

// operation is all that tells one series of a metric from another.
type operation struct{ store, name, entity, errorType string }

func operationOf(e mapper.Event) operation {
	return operation{store: e.Store, name: e.Op, entity: e.Entity}
}

func (op operation) attributes() []attribute.KeyValue {
	attrs := make([]attribute.KeyValue, 0, 4)
	attrs = append(attrs, systemName(op.store), semconv.DBOperationName(op.name))
	if op.entity != "" {
		attrs = append(attrs, semconv.DBCollectionName(op.entity))
	}
	if op.errorType != "" {
		attrs = append(attrs, semconv.ErrorTypeKey.String(op.errorType))
	}
	return attrs
}

// series is an operation's attributes, in the forms that instruments take without allocating.
type series struct {
	add    []metric.AddOption
	record []metric.RecordOption
}

// seriesCache builds each series once, and keeps to maxEntities.
type seriesCache struct {
	mu       sync.RWMutex
	series   map[operation]series
	entities map[string]bool
}

func (c *seriesCache) get(op operation) series {
	c.mu.RLock()
	op = c.bounded(op)
	s, ok := c.series[op]
	c.mu.RUnlock()
	if ok {
		return s
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	op = c.bounded(op)
	if op.entity != "" {
		c.entities[op.entity] = true
	}
	set := metric.WithAttributeSet(attribute.NewSet(op.attributes()...))
	s = series{add: []metric.AddOption{set}, record: []metric.RecordOption{set}}
	c.series[op] = s
	return s
}

func (c *seriesCache) bounded(op operation) operation {
	if len(c.entities) >= maxEntities && op.entity != "" && !c.entities[op.entity] {
		op.entity = other
	}
	return op
}
