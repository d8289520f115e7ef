package mongodb_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/event"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

func namespaceOf(t testing.TB, m *servertest.Mongo, storeURL string) *layout.Namespace {
	u, err := url.Parse(storeURL)
	must(t, err)
	return layout.NewNamespace(m.Client, servertest.MongoDatabase, u.Query().Get("namespace"), time.Minute)
}

func numbered(i int) []byte { return fmt.Appendf(nil, "\xfe%05d", i) }

// fill inserts n numbered entries into the space s, and returns their keys.
func fill(t testing.TB, ns *layout.Namespace, n, valueSize int) []stores.Key {
	var keys []stores.Key
	var docs []bson.Raw
	for i := range n {
		w := stores.Write{Space: "s", Key: numbered(i), Value: make([]byte, valueSize)}
		keys = append(keys, stores.Key{Space: w.Space, Bytes: w.Key})
		docs = append(docs, layout.AppendDocument(nil, &w, layout.NewRevision()))
	}
	_, err := ns.Collection(layout.Entries).InsertMany(t.Context(), docs, options.InsertMany().SetOrdered(false))
	must(t, err)
	return keys
}

type reader interface {
	Get(context.Context, []stores.Key, func(int, stores.Entry) error) error
	Scan(context.Context, []stores.Range, func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error)
	Count(context.Context, stores.Range) (int, error)
}

// wantAll checks that a get, a scan and a count each find the keys once.
func wantAll(t *testing.T, r reader, keys []stores.Key) {
	t.Helper()
	got, scanned := 0, 0
	must(t, r.Get(t.Context(), keys, func(int, stores.Entry) error {
		got++
		return nil
	}))
	_, err := r.Scan(t.Context(), []stores.Range{{Space: "s"}}, func(_ int, e stores.Entry) (bool, error) {
		if !bytes.Equal(e.Key, numbered(scanned)) {
			return false, fmt.Errorf("entry %d has the key %q", scanned, e.Key)
		}
		scanned++
		return true, nil
	})
	must(t, err)
	counted, err := r.Count(t.Context(), stores.Range{Space: "s"})
	must(t, err)
	if n := len(keys); got != n || scanned != n || counted != n {
		t.Fatalf("of %d entries, got %d, scanned %d and counted %d", n, got, scanned, counted)
	}
}

func TestReadsGoOnPastAFullReply(t *testing.T) {
	onBoth(t, func(t *testing.T, m *servertest.Mongo) {
		url := m.URL()
		wantAll(t, open(t, url), fill(t, namespaceOf(t, m, url), 18, 1<<20))
	})
}

func TestLinearizableReads(t *testing.T) {
	onBoth(t, func(t *testing.T, m *servertest.Mongo) {
		url := m.URL()
		s := open(t, url+"&readConcernLevel=linearizable")
		keys := fill(t, namespaceOf(t, m, url), 5, 1)
		wantAll(t, s, keys)
		snapshot, err := stores.OpenSnapshot(t.Context(), s)
		must(t, err)
		wantAll(t, snapshot, keys)
	})
}

func TestRangesShareARequestOnAnyClient(t *testing.T) {
	onBoth(t, func(t *testing.T, m *servertest.Mongo) {
		var finds atomic.Int32
		monitor := &event.CommandMonitor{Started: func(_ context.Context, e *event.CommandStartedEvent) {
			if e.CommandName == "find" {
				finds.Add(1)
			}
		}}
		client, err := mongo.Connect(options.Client().ApplyURI(m.BaseURL()).SetMonitor(monitor).
			SetReadPreference(readpref.Secondary()).SetReadConcern(readconcern.Available()).
			SetWriteConcern(writeconcern.Unacknowledged()).SetRetryWrites(false).SetRetryReads(false))
		must(t, err)
		defer client.Disconnect(t.Context()) //nolint:errcheck // the test is over
		ns := namespaceOf(t, m, m.URL())
		s, err := mongodb.New(t.Context(), client, mongodb.Config{Namespace: ns.Name})
		must(t, err)
		defer s.Close()
		wantAll(t, s, fill(t, ns, 1000, 1))

		for _, c := range []struct {
			limit, each int
			reverse     bool
		}{{0, 5, false}, {0, 5, true}, {1, 1, false}, {2, 2, true}} {
			var ranges []stores.Range
			var want, got []string
			for i := range 100 {
				first := i * 37 % 100 * 10
				ranges = append(ranges, stores.Range{
					Space: "s", Start: numbered(first), End: numbered(first + 5), Limit: c.limit, Reverse: c.reverse,
				})
				for j := range c.each {
					if c.reverse {
						j = 4 - j
					}
					want = append(want, string(numbered(first+j)))
				}
			}
			finds.Store(0)
			_, err := s.Scan(t.Context(), ranges, func(_ int, e stores.Entry) (bool, error) {
				got = append(got, string(e.Key))
				return true, nil
			})
			must(t, err)
			if !slices.Equal(got, want) || c.limit == 0 && finds.Load() != 1 {
				t.Errorf("%+v: %d requests gave %q", c, finds.Load(), got)
			}
		}
	})
}

func TestScansReadOnlyWhatTheyReturn(t *testing.T) {
	t.Parallel()
	m := servertest.SharedMongo(t, 0)
	s, err := mongodb.New(t.Context(), m.Client, mongodb.Config{Database: "profiled"})
	must(t, err)
	defer s.Close()
	ns := layout.NewNamespace(m.Client, "profiled", "default", time.Minute)
	must(t, s.DropSpace(t.Context(), "s"))
	fill(t, ns, 2000, 1)
	must(t, ns.Database.RunCommand(t.Context(), bson.D{{Key: "profile", Value: 2}}).Err())
	for _, reverse := range []bool{false, true} {
		var ranges []stores.Range
		for i := range 128 {
			ranges = append(ranges, stores.Range{Space: "s", Start: numbered(i * 15), End: numbered(i*15 + 2), Reverse: reverse})
		}
		ranges = append(ranges, stores.Range{Space: "s", Limit: 3, Reverse: reverse})
		_, err = s.Scan(t.Context(), ranges, func(int, stores.Entry) (bool, error) { return true, nil })
		must(t, err)
	}
	must(t, ns.Database.RunCommand(t.Context(), bson.D{{Key: "profile", Value: 0}}).Err())
	var finds []struct {
		Examined int  `bson:"docsExamined"`
		Keys     int  `bson:"keysExamined"`
		Returned int  `bson:"nreturned"`
		Sorted   bool `bson:"hasSortStage"`
	}
	cursor, err := ns.Database.Collection("system.profile").Find(t.Context(), bson.M{"op": "query", "ns": ns.FullName(layout.Entries)})
	must(t, err)
	must(t, cursor.All(t.Context(), &finds))
	if len(finds) < 4 {
		t.Fatalf("the profile has %d requests", len(finds))
	}
	for _, find := range finds {
		if find.Sorted || find.Examined > find.Returned || find.Keys > 2*find.Returned {
			t.Errorf("a request was %+v", find)
		}
	}
}

func TestReadsAreWholeWhileAChunkMoves(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("a cluster takes seconds to start")
	}
	m := servertest.SharedMongo(t, 2)
	url := m.URL()
	s := open(t, url)
	ns := namespaceOf(t, m, url)
	keys := fill(t, ns, 2500, 1)
	snapshot, err := stores.OpenSnapshot(t.Context(), s)
	must(t, err)
	chunks, err := m.Chunks(t.Context(), "^"+ns.FullName(layout.Entries)+"$")
	must(t, err)
	moved := make(chan error, 1)
	go func() { moved <- m.MoveChunk(chunks[0]) }()
	for last := false; !last; {
		last = len(moved) > 0
		wantAll(t, s, keys)
		wantAll(t, snapshot, keys)
	}
	must(t, <-moved)
	must(t, s.DropSpace(t.Context(), "s"))
	wantAll(t, s, nil)
	wantAll(t, snapshot, keys)
}

func TestAForeignDocumentIsCorrupt(t *testing.T) {
	t.Parallel()
	m := servertest.SharedMongo(t, 0)
	url := m.URL()
	s := open(t, url)
	_, err := namespaceOf(t, m, url).Collection(layout.Entries).InsertOne(t.Context(), bson.M{"_id": "s k", "v": "text"})
	must(t, err)
	err = s.Get(t.Context(), []stores.Key{{Space: "s", Bytes: []byte("k")}}, func(int, stores.Entry) error { return nil })
	if !errors.Is(err, stores.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkGet compares gets of 1 and 100 keys with the same reads by MongoDB's client.
// The two take turns, and their medians are compared.
func BenchmarkGet(b *testing.B) {
	m := servertest.SharedMongo(b, 0)
	url := m.URL()
	s := open(b, url)
	ns := namespaceOf(b, m, url)
	keys := fill(b, ns, 100, 200)
	entries := ns.Collection(layout.Entries)
	var ids []string
	for _, key := range keys {
		ids = append(ids, layout.ID(key.Space, key.Bytes))
	}
	ctx := b.Context()
	compare := func(keys []stores.Key, client func()) func(*testing.B) {
		return func(b *testing.B) {
			var ours, theirs []time.Duration
			for b.Loop() {
				began := time.Now()
				must(b, s.Get(ctx, keys, func(int, stores.Entry) error { return nil }))
				between := time.Now()
				client()
				theirs = append(theirs, time.Since(between))
				ours = append(ours, between.Sub(began))
			}
			slices.Sort(ours)
			slices.Sort(theirs)
			b.ReportMetric(float64(ours[len(ours)/2]), "ns/op")
			b.ReportMetric(float64(ours[len(ours)/2])/float64(theirs[len(ours)/2]), "x-client")
		}
	}
	b.Run("1", compare(keys[:1], func() { must(b, entries.FindOne(ctx, bson.D{{Key: "_id", Value: ids[0]}}).Err()) }))
	b.Run("100", compare(keys, func() {
		cursor, err := entries.Find(ctx, bson.M{"_id": bson.M{"$in": ids}})
		must(b, err)
		for range ids {
			cursor.Next(ctx)
		}
		must(b, cursor.Err())
	}))
}
