package adminclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// program is a DB with its admin handler, which allows writes.
type program struct {
	db      *mapper.DB
	handler http.Handler
}

func newProgram(t *testing.T, store stores.Store, opts ...mapper.Option) program {
	t.Helper()
	db, err := mapper.New(t.Context(), store, opts...)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	handler, err := admin.Handler(db, admin.Config{Token: "a-secret-of-some-length", Writes: true})
	check(t, err)
	return program{db: db, handler: handler}
}

// connect returns a client of a new server.
func connect(t *testing.T, handler http.Handler) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := New(server.URL+"/admin", "a-secret-of-some-length", false)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

func openStore(t *testing.T, client *Client) *Store {
	t.Helper()
	store, err := client.Open(t.Context())
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

// withoutSnapshots hides a store's optional methods.
type withoutSnapshots struct{ stores.Store }

func keyOf(i int) []byte { return fmt.Appendf(nil, "%06d", i) }

// fillSpace writes n entries, whose values are the key repeated.
func fillSpace(t *testing.T, store stores.Store, space string, n, repeats int) {
	t.Helper()
	for i := range n {
		write := stores.Write{Space: space, Key: keyOf(i), Value: bytes.Repeat(keyOf(i), repeats)}
		check(t, store.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{write}}))
	}
}

// scanAll scans some ranges to their ends. Each visit stops after every so many entries.
func scanAll(t *testing.T, store stores.Store, ranges []stores.Range, every int) [][]string {
	t.Helper()
	found := make([][]string, len(ranges))
	note := func(i int, e stores.Entry) (more bool) {
		found[i] = append(found[i], fmt.Sprintf("%s %s %d", e.Key, e.Value[:6], len(e.Value)))
		return len(found[i])%every != 0
	}
	scanned, err := store.Scan(t.Context(), ranges, func(i int, e stores.Entry) (bool, error) { return note(i, e), nil })
	check(t, err)
	for i, r := range ranges {
		found[i] = append(found[i], "the first call ended")
		for r.Resume = scanned[i].Resume; r.Resume != nil; {
			next, err := store.Scan(t.Context(), []stores.Range{r}, func(_ int, e stores.Entry) (bool, error) { return note(i, e), nil })
			check(t, err)
			r.Resume = next[0].Resume
		}
	}
	return found
}

func TestScansMatchThoseOfTheStore(t *testing.T) {
	local := memory.New()
	fillSpace(t, local, "small", 3000, 20)
	fillSpace(t, local, "large", 5, adminwire.MaxPage/10)
	remote := openStore(t, connect(t, newProgram(t, local).handler))
	ranges := []stores.Range{
		{Space: "small", Start: keyOf(5), End: keyOf(9)},
		{Space: "empty"},
		{Space: "small"},
		{Space: "large", Reverse: true},
		{Space: "small", Limit: 1000, Reverse: true},
		{Space: "small", Resume: keyOf(2990), Limit: 3},
	}
	for _, every := range []int{777, 1 << 30} {
		got := scanAll(t, remote, ranges, every)
		for i, want := range scanAll(t, local, ranges, every) {
			if !slices.Equal(got[i], want) {
				t.Errorf("range %d, stopping every %d: got %d entries, which differ from the store's %d", i, every, len(got[i]), len(want))
			}
		}
	}
}

func TestAScanInChunksTakesFewRequests(t *testing.T) {
	local := memory.New()
	fillSpace(t, local, "small", 3000, 20)
	p := newProgram(t, local)
	var requests atomic.Int32
	remote := openStore(t, connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, adminwire.Scan.Name) {
			requests.Add(1)
		}
		p.handler.ServeHTTP(w, r)
	})))
	found := scanAll(t, remote, []stores.Range{{Space: "small", Limit: 10}}, 1<<30)[0]
	if len(found) < 3000 || requests.Load() > 3 {
		t.Errorf("%d entries took %d requests", len(found), requests.Load())
	}
}

func TestAnUnorderedScanResumesWithinAPage(t *testing.T) {
	local := mock.NewShardedStore()
	fillSpace(t, local, "small", 1500, 20)
	remote := openStore(t, connect(t, newProgram(t, local).handler))
	got := scanAll(t, remote, []stores.Range{{Space: "small"}}, 100)[0]
	want := scanAll(t, local, []stores.Range{{Space: "small"}}, 100)[0]
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %d entries, which differ from the store's %d", len(got), len(want))
	}
}

func TestAGetTakesMoreThanFitsInOneAnswer(t *testing.T) {
	local := memory.New()
	fillSpace(t, local, "large", 6, adminwire.MaxPage/10)
	remote := openStore(t, connect(t, newProgram(t, local).handler))
	keys := make([]stores.Key, adminwire.MaxItems+3)
	for i := range keys {
		keys[i] = stores.Key{Space: "large", Bytes: keyOf(i % adminwire.MaxItems)}
	}
	var places []int
	check(t, remote.Get(t.Context(), keys, func(i int, e stores.Entry) error {
		if !bytes.HasPrefix(e.Value, keys[i].Bytes) {
			t.Errorf("place %d got the value of %.6s", i, e.Value)
		}
		places = append(places, i)
		return nil
	}))
	slices.Sort(places)
	if want := []int{0, 1, 2, 3, 4, 5, adminwire.MaxItems, adminwire.MaxItems + 1, adminwire.MaxItems + 2}; !slices.Equal(places, want) {
		t.Errorf("got %v, want %v", places, want)
	}
}

func TestWithoutSnapshotsACommitChecksEveryPageThatWasRead(t *testing.T) {
	ctx := t.Context()
	local := memory.New()
	fillSpace(t, local, "small", 3000, 20)
	remote := openStore(t, connect(t, newProgram(t, withoutSnapshots{local}).handler))
	read := func() *stores.Batch {
		one := stores.Check{Kind: stores.Unchanged, Space: "small", Key: keyOf(0)}
		check(t, remote.Get(ctx, []stores.Key{{Space: one.Space, Bytes: one.Key, Stamp: true}}, func(_ int, e stores.Entry) error {
			one.Stamp = e.Stamp
			return nil
		}))
		r := stores.Range{Space: "small", Stamp: true}
		scanned, err := remote.Scan(ctx, []stores.Range{r}, func(int, stores.Entry) (bool, error) { return true, nil })
		check(t, err)
		return &stores.Batch{Checks: []stores.Check{one, r.Covered(scanned[0])}}
	}
	for _, c := range []struct{ changed, wantIndex int }{{0, 0}, {1, 1}, {1500, 1}, {2999, 1}, {5000, 1}} {
		batch := read()
		check(t, remote.Commit(ctx, batch))
		check(t, local.Commit(ctx, &stores.Batch{Writes: []stores.Write{{Space: "small", Key: keyOf(c.changed), Value: []byte("changed")}}}))
		failed, ok := errors.AsType[*stores.CheckError](remote.Commit(ctx, batch))
		if !ok || failed.Index != c.wantIndex {
			t.Errorf("after a change of %d got %v, want a failure of check %d", c.changed, failed, c.wantIndex)
		}
	}
}

func TestTheStoreTakesNoWrites(t *testing.T) {
	remote := openStore(t, connect(t, newProgram(t, memory.New()).handler))
	write := &stores.Batch{Writes: []stores.Write{{Space: "users", Key: keyOf(1)}}}
	for _, err := range []error{remote.Commit(t.Context(), write), remote.DropSpace(t.Context(), "users")} {
		if !errors.Is(err, stores.ErrInvalid) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnInterruptedReadIsCanceled(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	client := connect(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		interrupt()
		panic(http.ErrAbortHandler)
	}))
	if _, err := client.Open(ctx); !errors.Is(err, context.Canceled) || errors.Is(err, stores.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}
