package otelkv_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/otelkv"
)

type user struct {
	_    struct{} `kv:"entity=users"`
	ID   string   `kv:"key"`
	City string   `kv:"index"`
	Name string
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// fixture is an instrumented DB with three users, whose keys and values all say "secret".
type fixture struct {
	*testing.T
	store  *mock.Store
	db     *mapper.DB
	users  *mapper.Collection[user, string]
	spans  *tracetest.SpanRecorder
	reader *sdkmetric.ManualReader
}

func newFixture(t *testing.T, opts ...mapper.Option) fixture {
	f := fixture{T: t, store: mock.NewStore(), spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	instrument := otelkv.Instrument(
		otelkv.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(f.spans))),
		otelkv.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(f.reader))))
	f.db = must(mapper.New(t.Context(), f.store, append(opts, instrument)...))
	t.Cleanup(func() { check(f.db.Close()) })
	f.users = must(mapper.Register[user, string](t.Context(), f.db))
	for _, id := range []string{"secret1", "secret2", "secret3"} {
		check(f.users.Put(t.Context(), &user{ID: id, City: id, Name: id}))
	}
	f.spans.Reset()
	return f
}

func has(set attribute.Set, pairs []string) bool {
	for _, pair := range pairs {
		key, want, _ := strings.Cut(pair, "=")
		value, ok := set.Value(attribute.Key(key))
		if ok != (want != "") || ok && fmt.Sprint(value.AsInterface()) != want {
			return false
		}
	}
	return true
}

// span returns the last span of a name, and demands its attributes as "key=value", or "key=" for none.
func (f fixture) span(name string, pairs ...string) sdktrace.ReadOnlySpan {
	f.Helper()
	for _, span := range slices.Backward(f.spans.Ended()) {
		if span.Name() != name {
			continue
		}
		if set := attribute.NewSet(span.Attributes()...); !has(set, pairs) {
			f.Errorf("%s has %s, want %v", name, set.Encoded(attribute.DefaultEncoder()), pairs)
		}
		return span
	}
	f.Fatalf("no span is named %q", name)
	return nil
}

func (f fixture) metric(name string) metricdata.Aggregation {
	var collected metricdata.ResourceMetrics
	check(f.reader.Collect(f.Context(), &collected))
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name == name {
				return m.Data
			}
		}
	}
	return nil
}

// wantTotal demands a counter's sum, or a histogram's count, over the series with some attributes.
func (f fixture) wantTotal(want int, name string, pairs ...string) {
	f.Helper()
	got := 0
	switch data := f.metric(name).(type) {
	case metricdata.Sum[int64]:
		for _, p := range data.DataPoints {
			if has(p.Attributes, pairs) {
				got += int(p.Value)
			}
		}
	case metricdata.Histogram[float64]:
		for _, p := range data.DataPoints {
			if has(p.Attributes, pairs) {
				got += int(p.Count)
			}
		}
	}
	if got != want {
		f.Errorf("%s%v is %d, want %d", name, pairs, got, want)
	}
}

const duration = "db.client.operation.duration"

func TestACallFollowsTheConventions(t *testing.T) {
	f := newFixture(t)
	must(f.users.Get(t.Context(), "secret1"))
	naming := []string{"db.system.name=mock", "db.operation.name=get", "db.collection.name=users", "error.type="}
	span := f.span("get users", append(naming, "db.response.returned_rows=1")...)
	if span.SpanKind() != trace.SpanKindClient || span.Status().Code != codes.Unset {
		t.Errorf("the span's kind is %v, and its status %v", span.SpanKind(), span.Status())
	}
	f.wantTotal(1, duration, naming...)
	bounds := f.metric(duration).(metricdata.Histogram[float64]).DataPoints[0].Bounds
	if !slices.Equal(bounds, []float64{0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10}) {
		t.Errorf("the buckets are %v", bounds)
	}
}

func TestAScanWithoutAnIndexShows(t *testing.T) {
	f := newFixture(t)
	must(f.users.Where(mapper.Eq("Name", "secret1")).List(t.Context()))
	f.span("list users", "kvmap.full_scan=true", "kvmap.records.scanned=3", "db.response.returned_rows=1")
	indexed := f.users.Where(mapper.Eq("City", "secret1"))
	must(indexed.List(t.Context()))
	f.span("list users", "kvmap.full_scan=false", "kvmap.records.scanned=1", "kvmap.plan="+indexed.Explain())
	f.wantTotal(1, "kvmap.full_scans", "db.collection.name=users")
	f.wantTotal(4, "kvmap.records.scanned", "db.operation.name=list")
}

func TestAMissingRecordIsNoFailure(t *testing.T) {
	f := newFixture(t)
	if _, err := f.users.Get(t.Context(), "nobody"); !errors.Is(err, mapper.ErrNotFound) {
		t.Fatal(err)
	}
	if status := f.span("get users", "error.type=", "db.response.returned_rows=0").Status(); status.Code != codes.Unset {
		t.Errorf("the status is %v", status)
	}
	f.wantTotal(1, duration, "db.operation.name=get", "error.type=")

	m := must(kv.Open[int](t.Context(), f.db, "m"))
	check(m.Set(t.Context(), "k", 1))
	must(m.CompareAndSwap(t.Context(), "k", 2, 3))
	f.span("modify kv.m", "error.type=")
}

func TestAFailureShowsItsKindAndNoData(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	must(f.users.Where(mapper.Eq("City", "secret1"), mapper.Prefix("Name", "secret")).List(ctx))
	if f.users.Insert(ctx, &user{ID: "secret1"}) == nil {
		t.Fatal("inserted a key twice")
	}
	if f.db.Update(ctx, func(context.Context) error { return errors.New("secret") }) == nil {
		t.Fatal("Update lost its error")
	}
	if status := f.span("insert users", "error.type=exists").Status(); status.Code != codes.Error {
		t.Errorf("the status is %v", status)
	}
	f.span("update", "error.type=_OTHER", "db.collection.name=")
	f.wantTotal(1, duration, "error.type=exists")
	for _, span := range f.spans.Ended() {
		set := attribute.NewSet(span.Attributes()...)
		text := fmt.Sprint(span.Name(), set.Encoded(attribute.DefaultEncoder()), span.Status(), span.Events())
		if strings.Contains(text, "secret") {
			t.Errorf("a span shows data: %s", text)
		}
	}
}

func TestATransactionHoldsItsCallsAndCountsReruns(t *testing.T) {
	f := newFixture(t)
	f.store.On(mock.Commit).Conflict()
	check(f.db.Update(t.Context(), func(ctx context.Context) error {
		u, err := f.users.Get(ctx, "secret1")
		if err != nil {
			return err
		}
		u.Name = "Ada"
		return f.users.Put(ctx, u)
	}))
	update := f.span("update", "kvmap.transaction.reruns=1")
	if f.span("get users").Parent().SpanID() != update.SpanContext().SpanID() {
		t.Error("the get is not under the update")
	}
	f.wantTotal(1, "kvmap.transaction.reruns")
}

func TestTheCacheIsCounted(t *testing.T) {
	f := newFixture(t, mapper.Cache(1<<20, 0))
	for range 20 {
		must(f.users.Get(t.Context(), "secret1"))
	}
	hits := 0
	for _, span := range f.spans.Ended() {
		if has(attribute.NewSet(span.Attributes()...), []string{"kvmap.cache.hits=1"}) {
			hits++
		}
	}
	f.wantTotal(hits, "kvmap.cache.hits", "db.operation.name=get")
	f.wantTotal(20-hits, "kvmap.cache.misses", "db.operation.name=get")
}

func TestMetricsTellOnlySoManyEntitiesApart(t *testing.T) {
	f := newFixture(t)
	for i := range 110 {
		check(must(kv.Open[int](t.Context(), f.db, fmt.Sprint(i))).Set(t.Context(), "k", 1))
	}
	f.wantTotal(11, duration, "db.operation.name=put", "db.collection.name=_OTHER")
	f.span("put kv.109", "db.collection.name=kv.109")
}

func ExampleInstrument() {
	ctx := context.Background()
	db := must(mapper.Open(ctx, "mem:", otelkv.Instrument()))
	defer db.Close()
	users := must(mapper.Register[user, string](ctx, db))

	spans := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
	check(users.Put(ctx, &user{ID: "ada"}))
	for _, span := range spans.Ended() {
		fmt.Println(span.Name())
	}
	// Output: put users
}
