package changes_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb"
	"github.com/kvmap/kvmap/stores/mongodb/internal/changes"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

func TestMain(m *testing.M) { servertest.Main(m) }

const journal = "things$log"

// fixture appends with slots of the test's choice. Its followers have another handle, as in another process.
type fixture struct {
	testing.TB
	ns     *layout.Namespace
	logs   *changes.Logs
	reader stores.Store
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t testing.TB, server *servertest.Mongo) *fixture {
	address := server.URL()
	name := must(url.Parse(address)).Query().Get("namespace")
	f := &fixture{TB: t, ns: layout.NewNamespace(server.Client, servertest.MongoDatabase, name, time.Minute)}
	f.ns.Sharded = server.Router != nil
	f.reader = must(mongodb.New(t.Context(), server.Client, mongodb.Config{Database: servertest.MongoDatabase, Namespace: name}))
	f.logs = changes.New(f.ns)
	t.Cleanup(func() {
		f.logs.Close()
		f.reader.Close()
	})
	return f
}

func onEachDeployment(t *testing.T, test func(*fixture)) {
	t.Run("replica set", func(t *testing.T) { test(newFixture(t, servertest.SharedMongo(t, 0))) })
	t.Run("sharded", func(t *testing.T) { test(newFixture(t, twoShards(t))) })
}

func twoShards(t *testing.T) *servertest.Mongo {
	if testing.Short() {
		t.Skip("needs a sharded cluster")
	}
	return servertest.SharedMongo(t, 2)
}

// commit appends the text that body returns, in the transaction that it gives body.
func (f *fixture) commit(slot string, body func(context.Context) (string, error)) error {
	session := must(f.ns.Client.StartSession())
	defer session.EndSession(f.Context())
	_, err := session.WithTransaction(f.Context(), func(ctx context.Context) (any, error) {
		text, err := body(ctx)
		if err != nil {
			return nil, err
		}
		ops := must(f.logs.Ops(ctx, slot, []stores.Append{{Log: journal, Value: []byte(text)}}, 0, 1))
		reply, err := f.ns.Client.Database("admin").RunCommand(ctx, bson.D{
			{Key: "bulkWrite", Value: 1}, {Key: "ops", Value: ops},
			{Key: "nsInfo", Value: []bson.M{{"ns": f.ns.FullName(changes.Entries)}, {"ns": f.ns.FullName(changes.Heads)}}},
		}).Raw()
		if err == nil && reply.Lookup("nErrors").AsInt64() > 0 {
			err = errors.New(reply.String())
		}
		return nil, err
	}, options.Transaction().SetReadConcern(readconcern.Snapshot()))
	return err
}

// add appends each text in a commit and a slot of its own.
func (f *fixture) add(texts ...string) {
	f.Helper()
	for _, text := range texts {
		if err := f.commit(text, func(context.Context) (string, error) { return text, nil }); err != nil {
			f.Fatal(err)
		}
	}
}

func (f *fixture) end() []byte { return must(f.logs.End(f.Context(), journal, bson.Timestamp{})) }

type follower func() (stores.LogEntry, error, bool)

func (f *fixture) follow(start stores.LogStart) follower {
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	start.Log = journal
	next, stop := iter.Pull2(stores.FollowLog(ctx, f.reader, start))
	f.Cleanup(func() {
		cancel()
		stop()
	})
	return next
}

func (f *fixture) want(next follower, texts ...string) (last stores.LogEntry) {
	f.Helper()
	for _, text := range texts {
		e, err, _ := next()
		if err != nil || string(e.Value) != text {
			f.Fatalf("got the entry %q and error %v, want %q", e.Value, err, text)
		}
		last = e
	}
	return last
}

func (f *fixture) wantGap(after []byte) {
	f.Helper()
	if e, err, _ := f.follow(stores.LogStart{After: after})(); !errors.Is(err, stores.ErrTooOld) {
		f.Fatalf("got the entry %q and error %v, want ErrTooOld", e.Value, err)
	}
}

// Each commit counts up in one document, and appends the count on any shard. The oplogs have
// such commits in another order than their timestamps.
func TestEntriesAreInCommitOrderAndEndsAreExact(t *testing.T) {
	onEachDeployment(t, func(f *fixture) {
		const writers, rounds = 4, 15
		countUp := func(ctx context.Context) (string, error) {
			var counter struct{ N int }
			err := f.ns.Collection(layout.Entries).FindOneAndUpdate(ctx, bson.M{"_id": "counter"}, bson.M{"$inc": bson.M{"n": 1}}).Decode(&counter)
			return strconv.Itoa(counter.N), err
		}
		must(f.ns.Collection(layout.Entries).InsertOne(f.Context(), bson.M{"_id": "counter", "n": 0}))
		var ends [writers][][]byte
		var group sync.WaitGroup
		defer group.Wait()
		for w := range writers {
			group.Go(func() {
				for round := range rounds {
					if err := f.commit(fmt.Sprint(w, round%3), countUp); err != nil {
						f.Error(err)
					}
					ends[w] = append(ends[w], f.end())
				}
			})
		}
		var texts []string
		var positions [][]byte
		live := f.follow(stores.LogStart{})
		for i := range writers * rounds {
			texts = append(texts, strconv.Itoa(i))
			positions = append(positions, f.want(live, texts[i]).After)
		}
		group.Wait()
		for _, end := range slices.Concat(ends[:]...) {
			if !slices.ContainsFunc(positions, func(p []byte) bool { return bytes.Equal(p, end) }) {
				f.Fatalf("the end %x is after no entry", end)
			}
		}
		f.want(f.follow(stores.LogStart{Oldest: true}), texts...)
		for i := 0; i < len(texts); i += 13 {
			f.want(f.follow(stores.LogStart{After: positions[i]}), texts[i+1:]...)
		}
	})
}

func TestMergingHeadsKeepsPositions(t *testing.T) {
	onEachDeployment(t, func(f *fixture) {
		f.add("a")
		afterA := f.end()
		for range 2 {
			f.add("b", "c")
			end := f.end()
			if err := f.logs.Merge(f.Context(), journal, bson.Timestamp{T: math.MaxInt32}); err != nil {
				f.Fatal(err)
			}
			heads := must(f.ns.Collection(changes.Heads).CountDocuments(f.Context(), bson.D{}))
			if now := f.end(); heads != 1 || !bytes.Equal(now, end) {
				f.Fatalf("a merge left %d heads, and moved the end from %x to %x", heads, end, now)
			}
		}
		f.want(f.follow(stores.LogStart{After: afterA}), "b", "c", "b", "c")
	})
}

func TestPositionsOfLostCommitsAreAGap(t *testing.T) {
	onEachDeployment(t, func(f *fixture) {
		f.add("kept")
		kept := f.end()
		f.add("lost")
		lost := f.end()
		must(f.ns.Collection(changes.Heads).DeleteOne(f.Context(), bson.M{"_id": journal + " lost"}))
		f.wantGap(lost)
		for _, text := range []string{"x", "y", "z"} {
			f.add(text)
			f.wantGap(lost)
		}
		f.want(f.follow(stores.LogStart{After: kept}), "x", "y", "z")
	})
}

func TestRemovedEntriesAreAGap(t *testing.T) {
	onEachDeployment(t, func(f *fixture) {
		f.add("a", "b")
		afterB := f.end()
		must(f.ns.Collection(changes.Entries).DeleteMany(f.Context(), bson.D{}))
		f.wantGap(nil)
		f.add("c", "d")
		f.wantGap(nil)
		f.want(f.follow(stores.LogStart{After: afterB}), "c", "d")
		f.want(f.follow(stores.LogStart{Oldest: true}), "c", "d")
	})
}

func TestMovedChunksAddNoEntries(t *testing.T) {
	server := twoShards(t)
	f := newFixture(t, server)
	f.add("a", "b", "c", "d")
	for _, c := range []layout.Collection{changes.Heads, changes.Entries} {
		chunks := must(server.Chunks(t.Context(), "^"+regexp.QuoteMeta(f.ns.FullName(c))+"$"))
		if err := server.MoveChunk(chunks[0]); err != nil {
			t.Fatal(err)
		}
	}
	f.add("a", "e")
	f.want(f.follow(stores.LogStart{}), "a", "b", "c", "d", "a", "e")
}

func TestOnlyCommitsThatTheOplogHasLostAreAGap(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a server of its own")
	}
	f := newFixture(t, servertest.NewMongo(t, servertest.MongoConfig{Args: []string{"--syncdelay", "1"}}))
	f.add("a", "b")
	idle := f.end()
	oldest := func() bson.Timestamp {
		var first struct{ TS bson.Timestamp }
		if err := f.ns.Client.Database("local").Collection("oplog.rs").FindOne(t.Context(), bson.D{}).Decode(&first); err != nil {
			t.Fatal(err)
		}
		return first.TS
	}
	var written bson.Timestamp
	written.T, written.I = must(f.ns.Database.RunCommand(t.Context(), bson.M{"ping": 1}).Raw()).Lookup("operationTime").Timestamp()
	for !oldest().After(written) {
		must(f.ns.Database.Collection("filler").InsertOne(t.Context(), bson.M{"v": make([]byte, 4<<20)}))
		time.Sleep(20 * time.Millisecond)
	}
	f.add("c", "d")
	f.want(f.follow(stores.LogStart{After: idle}), "c", "d")
	f.want(f.follow(stores.LogStart{Oldest: true}), "c", "d")
	f.wantGap(nil)
}

func TestAUserWhoMayOnlyReadFollows(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a cluster of its own")
	}
	server := servertest.NewMongo(t, servertest.MongoConfig{Shards: 1, Login: true})
	f := newFixture(t, server)
	must(f.ns.Client.Database("admin").RunCommand(t.Context(), bson.D{
		{Key: "createUser", Value: "reader"}, {Key: "pwd", Value: servertest.Password},
		{Key: "roles", Value: []bson.M{{"role": "read", "db": servertest.MongoDatabase}, {"role": "read", "db": "config"}}},
	}).Raw())
	address := must(url.Parse(server.BaseURL() + "&namespace=" + f.ns.Name))
	address.User = url.UserPassword("reader", servertest.Password)
	f.reader.Close()
	f.reader = must(mongodb.Open(t.Context(), address.String(), stores.Options{ReadOnly: true}))
	f.add("a", "b")
	next := f.follow(stores.LogStart{})
	f.want(next, "a", "b")
	f.add("c", "d")
	f.want(next, "c", "d")
}

// BenchmarkDelay measures from a commit's return to its entries, in another handle. A burst of several needs the oplog.
func BenchmarkDelay(b *testing.B) {
	for _, shards := range []int{0, 2} {
		for _, burst := range [][]string{{"a"}, {"a", "b", "c"}} {
			b.Run(fmt.Sprintf("shards=%d/burst=%d", shards, len(burst)), func(b *testing.B) {
				f := newFixture(b, servertest.SharedMongo(b, shards))
				next := f.follow(stores.LogStart{})
				var delays []time.Duration
				for b.Loop() {
					f.add(burst...)
					committed := time.Now()
					f.want(next, burst...)
					delays = append(delays, time.Since(committed))
				}
				slices.Sort(delays)
				b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "median-ms")
				b.ReportMetric(delays[len(delays)-1].Seconds()*1000, "max-ms")
			})
		}
	}
}
