package mapper_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
	"github.com/kvmap/kvmap/stores/memory"
)

type observedPet struct {
	_    struct{} `kv:"entity=pets"`
	ID   int      `kv:"key"`
	Name string
	Age  int `kv:"index"`
}

// eventLog keeps the events, each with the operations around it before its own.
type eventLog struct {
	mu     sync.Mutex
	events []mapper.Event
}

type opPath struct{}

func (*eventLog) Start(ctx context.Context, e mapper.Event) context.Context {
	outer, _ := ctx.Value(opPath{}).(string)
	return context.WithValue(ctx, opPath{}, outer+"/"+e.Op)
}

func (l *eventLog) End(ctx context.Context, e mapper.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.Op = ctx.Value(opPath{}).(string)
	l.events = append(l.events, e)
}

func (l *eventLog) last(t *testing.T, op string) mapper.Event {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range slices.Backward(l.events) {
		if e.Op == op {
			return e
		}
	}
	t.Fatalf("no %s in %+v", op, l.events)
	return mapper.Event{}
}

func observedPets(t testing.TB, url string, n int, opts ...mapper.Option) (*mapper.DB, *mapper.Collection[observedPet, int]) {
	db, err := mapper.Open(t.Context(), url, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	pets, err := mapper.Register[observedPet, int](t.Context(), db)
	if err != nil {
		t.Fatal(err)
	}
	all := make([]*observedPet, n)
	for i := range all {
		all[i] = &observedPet{ID: i + 1, Name: fmt.Sprint("secret", i), Age: i % 10}
	}
	if err := pets.Put(t.Context(), all...); err != nil {
		t.Fatal(err)
	}
	return db, pets
}

func TestObserverCountsAndNests(t *testing.T) {
	const n = 20000 // enough for a parallel scan
	ctx := t.Context()
	var log eventLog
	db, pets := observedPets(t, filepath.Join(t.TempDir(), "db"), n, mapper.Observe(&log), mapper.Cache(1<<20, 0))
	check := func(op string, err error, want string) {
		t.Helper()
		e := log.last(t, op)
		got := fmt.Sprintf("%s full=%t scanned=%d returned=%d runs=%d %s", e.Store, e.FullScan, e.Scanned, e.Returned, e.Runs, e.ErrKind)
		if got != want || !errors.Is(err, e.Err) || strings.Contains(e.Plan, "secret") {
			t.Errorf("%s: got %q, want %q (%v, %+v)", op, got, want, err, e)
		}
	}
	check("/put", nil, "bolt full=false scanned=0 returned=20000 runs=1 ")
	_, err := pets.Get(ctx, -1)
	check("/get", err, "bolt full=false scanned=0 returned=0 runs=0 not_found")
	if e := log.last(t, "/get"); e.CacheMisses != 1 || e.CacheHits != 0 {
		t.Errorf("the cache's counts are wrong: %+v", e)
	}
	_, err = pets.Where(mapper.Eq("Name", "secret7")).List(ctx)
	check("/list", err, "bolt full=true scanned=20000 returned=1 runs=0 ")
	for _, err = range pets.Where(mapper.Eq("Age", 3)).All(ctx) {
		if err != nil {
			break
		}
	}
	check("/all", err, "bolt full=false scanned=2000 returned=2000 runs=0 ")

	first := true
	err = db.Update(ctx, func(inner context.Context) error {
		pet, err := pets.Get(inner, 1)
		if err != nil {
			return err
		}
		if first {
			first = false
			if err := pets.Put(ctx, &observedPet{ID: 1, Name: "other"}); err != nil {
				return err
			}
		}
		return pets.Put(inner, pet)
	})
	check("/update", err, "bolt full=false scanned=0 returned=0 runs=2 ")
	check("/update/get", nil, "bolt full=false scanned=1 returned=1 runs=0 ")
}

type panickingObserver struct{}

func (panickingObserver) Start(context.Context, mapper.Event) context.Context { panic("start") }
func (panickingObserver) End(context.Context, mapper.Event)                   { panic("end") }

func TestObserverThatPanicsLeavesTheTransactionWhole(t *testing.T) {
	var lines strings.Builder
	db, pets := observedPets(t, "mem:", 1, mapper.Observe(panickingObserver{}), mapper.Logger(slog.New(slog.NewTextHandler(&lines, nil))))
	err := db.Update(t.Context(), func(ctx context.Context) error {
		return errors.Join(pets.Put(ctx, &observedPet{ID: 2}), pets.Put(ctx, &observedPet{ID: 3}))
	})
	n, countErr := pets.Where().Count(t.Context())
	if err != nil || countErr != nil || n != 3 || strings.Count(lines.String(), "an observer panicked") != 1 {
		t.Fatal(err, countErr, n, lines.String())
	}
}

func TestLoggerShowsNoValuesAndDoesNotFlood(t *testing.T) {
	var lines strings.Builder
	_, pets := observedPets(t, "mem:", 5, mapper.Logger(slog.New(slog.NewTextHandler(&lines, nil))), mapper.SlowCalls(time.Nanosecond))
	for range 3 {
		if _, err := pets.Where(mapper.Eq("Name", "secret1")).List(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if got := lines.String(); strings.Count(got, "full_scan=true") != 1 || strings.Contains(got, "secret") {
		t.Fatal(got)
	}
}

type reportingStore struct {
	stores.Store
	stores.Background
}

func TestLoggerGetsBackgroundFailuresThroughWrappers(t *testing.T) {
	var lines strings.Builder
	store := &reportingStore{Store: memory.New()}
	logger := mapper.Logger(slog.New(slog.NewTextHandler(&lines, nil)))
	db, err := mapper.New(t.Context(), remote.Guard(store, stores.Options{}), logger, mapper.Cache(1<<20, 0))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for range 2 {
		store.Fail("sweep", "nothing was deleted", errors.New("disk full"))
	}
	if got := lines.String(); strings.Count(got, `error="disk full"`) != 1 {
		t.Fatal(got)
	}
}

type idleObserver struct{}

func (idleObserver) Start(ctx context.Context, _ mapper.Event) context.Context { return ctx }
func (idleObserver) End(context.Context, mapper.Event)                         {}

func BenchmarkObserver(b *testing.B) {
	for i, opts := range [][]mapper.Option{nil, {mapper.Observe(idleObserver{})}} {
		_, pets := observedPets(b, "mem:", 100, opts...)
		run := func(name string, call func(context.Context) error) {
			b.Run(fmt.Sprintf("%s/observers=%d", name, i), func(b *testing.B) {
				b.ReportAllocs()
				for ctx := b.Context(); b.Loop(); {
					if err := call(ctx); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		run("get", func(ctx context.Context) error {
			_, err := pets.Get(ctx, 1)
			return err
		})
		run("put", func(ctx context.Context) error { return pets.Put(ctx, &observedPet{ID: 1}) })
		run("list", func(ctx context.Context) error {
			_, err := pets.Where(mapper.Eq("Age", 3)).List(ctx)
			return err
		})
	}
}

func TestObserverSeesJoinsChangesAndBackgroundWork(t *testing.T) {
	type owner struct {
		_       struct{} `kv:"entity=owners,changes=1h"`
		ID      int      `kv:"key"`
		PetKeys []int    `kv:"ref=pets"`

		Pets  []*observedPet         `kv:"join=PetKeys"`
		Later lazy.Many[observedPet] `kv:"join=PetKeys"`
	}
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var log eventLog
	db, _ := observedPets(t, filepath.Join(t.TempDir(), "db"), 3, mapper.Observe(&log))
	owners, err := mapper.Register[owner, int](ctx, db)
	must(err)
	must(owners.Put(ctx, &owner{ID: 1, PetKeys: []int{1, 2}}))
	o, err := owners.With("Pets").Get(ctx, 1)
	must(err)
	_, err = o.Later.Get(ctx)
	must(err)
	for _, op := range []string{"/get/join", "/load"} {
		if e := log.last(t, op); e.Entity != "pets" || e.Scanned != 2 || e.Returned != 2 {
			t.Errorf("%+v", e)
		}
	}
	for _, err := range owners.Watch(ctx, "") {
		must(err)
		break
	}
	if e := log.last(t, "/change"); e.Lag <= 0 || e.Lag > time.Hour || e.Returned != 1 {
		t.Errorf("%+v", e)
	}

	store := memory.New()
	swept, err := mapper.New(ctx, store, mapper.Observe(&log))
	must(err)
	defer swept.Close()
	expires := time.Now().Add(20 * time.Millisecond)
	must(store.Commit(ctx, &stores.Batch{Writes: []stores.Write{{Space: "s", Key: []byte("a"), Expires: expires.UnixMilli()}}}))
	time.Sleep(time.Until(expires) + time.Millisecond)
	must(store.Commit(ctx, &stores.Batch{Writes: []stores.Write{{Space: "s", Key: []byte("b")}}})) // which sweeps
	if e := log.last(t, "/sweep"); !e.Background || e.Returned != 1 || e.Store != "memory" {
		t.Errorf("%+v", e)
	}
}
