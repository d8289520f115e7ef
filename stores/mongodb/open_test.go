package mongodb_test

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

func tryOpen(ctx context.Context, url string) error {
	s, err := stores.Open(ctx, url, stores.Options{})
	if err != nil {
		return err
	}
	return s.Close()
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

func TestAStandaloneServerIsRefused(t *testing.T) {
	t.Parallel()
	url := servertest.New(t, servertest.StandaloneMongoDB).URL()
	wantError(t, tryOpen(t.Context(), url+"&durability=relaxed"), stores.ErrUnsupported, "--replSet")
}

func TestOpenCreatesOnlyWhenItMayWrite(t *testing.T) {
	onBoth(t, func(t *testing.T, m *servertest.Mongo) {
		url := m.URL()
		ns := namespaceOf(t, m, url)
		for _, missing := range []string{url, strings.Replace(url, "/kvmap?", "/missing?", 1)} {
			empty := servertest.Open(t, missing, stores.Options{ReadOnly: true})
			wantAll(t, empty, nil)
			snapshot, err := stores.OpenSnapshot(t.Context(), empty)
			must(t, err)
			wantAll(t, snapshot, nil)
		}
		names, err := ns.Database.ListCollectionNames(t.Context(), bson.M{"name": bson.Regex{Pattern: ns.Name + `\.`}})
		if err != nil || len(names) > 0 {
			t.Fatalf("a read-only Open left %v, %v", names, err)
		}

		// The entries are there already, as after a replica set has become a shard.
		keys := fill(t, ns, 10, 1)
		var opening errgroup.Group
		for range 4 {
			opening.Go(func() error { return tryOpen(t.Context(), url) })
		}
		must(t, opening.Wait())
		wantAll(t, servertest.Open(t, url, stores.Options{ReadOnly: true}), keys)
		chunks, err := m.Chunks(t.Context(), "^"+ns.FullName(layout.Entries)+"$")
		if err != nil || (len(chunks) > 0) != (m.Router != nil) {
			t.Errorf("the chunks are %v, %v", chunks, err)
		}
	})
}

func TestACollectionWithACollationIsRefused(t *testing.T) {
	t.Parallel()
	m := servertest.SharedMongo(t, 0)
	url := m.URL()
	ns := namespaceOf(t, m, url)
	french := options.CreateCollection().SetCollation(&options.Collation{Locale: "fr"})
	must(t, ns.Database.CreateCollection(t.Context(), ns.CollectionName(layout.Entries), french))
	wantError(t, tryOpen(t.Context(), url), stores.ErrUnsupported, "collation")
}

func TestANilClientIsRefused(t *testing.T) {
	_, err := mongodb.New(t.Context(), nil, mongodb.Config{})
	wantError(t, err, stores.ErrInvalid, "nil")
}

// stopJournaling makes a replica set's majority acknowledge writes that are only in memory.
func stopJournaling(t *testing.T, set *servertest.MongoSet) {
	client, err := mongo.Connect(options.Client().SetHosts([]string{set.Members[0].Addr}).SetDirect(true))
	must(t, err)
	admin := client.Database("admin")
	var reply struct{ Config bson.M }
	must(t, admin.RunCommand(t.Context(), bson.M{"replSetGetConfig": 1}).Decode(&reply))
	reply.Config["writeConcernMajorityJournalDefault"] = false
	reply.Config["version"] = 1000
	must(t, admin.RunCommand(t.Context(), bson.M{"replSetReconfig": reply.Config}).Err())
	must(t, client.Disconnect(t.Context()))
}

func TestAMajorityWithoutTheJournalIsRefused(t *testing.T) {
	t.Parallel()
	for name, shards := range map[string]int{"set": 0, "shard": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := servertest.NewMongo(t, servertest.MongoConfig{Shards: shards})
			stopJournaling(t, m.Sets[0])
			url := m.URL()
			wantError(t, tryOpen(t.Context(), url), stores.ErrUnsupported, "writeConcernMajorityJournalDefault")
			if shards == 0 {
				must(t, tryOpen(t.Context(), url+"&durability=relaxed"))
			}
		})
	}
}

func TestTheDocumentedPrivilegesAreEnough(t *testing.T) {
	t.Parallel()
	for name, shards := range map[string]int{"set": 0, "shard": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := servertest.NewMongo(t, servertest.MongoConfig{Shards: shards, Login: true})
			admin := m.Client.Database("admin")
			u, err := url.Parse(m.URL())
			must(t, err)
			login := func(user string, roles ...bson.M) string {
				must(t, admin.RunCommand(t.Context(), bson.D{
					{Key: "createUser", Value: user}, {Key: "pwd", Value: "s3cret"}, {Key: "roles", Value: roles},
				}).Err())
				u.User = url.UserPassword(user, "s3cret")
				return u.String()
			}
			privilege := bson.M{"resource": bson.M{"cluster": true}, "actions": bson.A{"replSetGetConfig"}}
			if shards > 0 {
				privilege = bson.M{"resource": bson.M{"db": "kvmap", "collection": ""}, "actions": bson.A{"enableSharding"}}
			}
			must(t, admin.RunCommand(t.Context(), bson.D{
				{Key: "createRole", Value: "opener"}, {Key: "privileges", Value: bson.A{privilege}}, {Key: "roles", Value: bson.A{}},
			}).Err())
			readWrite := bson.M{"role": "readWrite", "db": "kvmap"}

			err = tryOpen(t.Context(), login("plain", readWrite))
			if action := privilege["actions"].(bson.A)[0].(string); err == nil || !strings.Contains(err.Error(), action) {
				t.Errorf("without %s: %v", action, err)
			}
			writerURL := login("writer", readWrite, bson.M{"role": "opener", "db": "admin"})
			writer := open(t, writerURL)
			scanned, err := writer.Scan(t.Context(), []stores.Range{{Space: "s", Stamp: true}}, nil)
			must(t, err)
			must(t, writer.Commit(t.Context(), &stores.Batch{
				Checks:  []stores.Check{(&stores.Range{Space: "s"}).Covered(scanned[0])},
				Writes:  []stores.Write{{Space: "s", Key: numbered(0)}},
				Appends: []stores.Append{{Log: "log", Value: []byte("12345678")}},
			}))

			readOnly := servertest.Open(t, login("reader", bson.M{"role": "read", "db": "kvmap"}), stores.Options{ReadOnly: true})
			snapshot, err := stores.OpenSnapshot(t.Context(), readOnly)
			must(t, err)
			wantAll(t, snapshot, []stores.Key{{Space: "s", Bytes: numbered(0)}})
			for _, err := range stores.FollowLog(t.Context(), readOnly, stores.LogStart{Log: "log", Oldest: true}) {
				must(t, err)
				break
			}
			must(t, writer.DropSpace(t.Context(), "log"))

			err = tryOpen(t.Context(), strings.Replace(writerURL, "s3cret", "s3cret2", 1))
			if err == nil || errors.Is(err, stores.ErrUnavailable) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("with a wrong password: %v", err)
			}
		})
	}
}

func TestAnOutageIsUnavailable(t *testing.T) {
	t.Parallel()
	proxy := servertest.NewProxy(t, servertest.Shared(t, servertest.MongoDB))
	url := proxy.URL()
	must(t, tryOpen(t.Context(), url))
	url += "&timeout=1s"
	s := servertest.Open(t, url, stores.Options{ReadOnly: true})
	get := func(ctx context.Context) error {
		return s.Get(ctx, []stores.Key{{Space: "s", Bytes: []byte("k")}}, nil)
	}

	proxy.Cut()
	must(t, get(t.Context()))
	proxy.Hang()
	short, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	wantError(t, get(short), context.DeadlineExceeded, "")
	wantError(t, get(t.Context()), stores.ErrUnavailable, "1s")
	wantError(t, tryOpen(t.Context(), url), stores.ErrUnavailable, "1s")
	proxy.Resume()
	must(t, get(t.Context()))
}

func TestASnapshotPastTheHistoryIsLost(t *testing.T) {
	t.Parallel()
	m := servertest.NewMongo(t, servertest.MongoConfig{Args: []string{"--setParameter", "minSnapshotHistoryWindowInSeconds=0"}})
	url := m.URL()
	snapshot, err := stores.OpenSnapshot(t.Context(), open(t, url))
	for ; err == nil; time.Sleep(20 * time.Millisecond) {
		_, err = namespaceOf(t, m, url).Database.Collection("other").InsertOne(t.Context(), bson.M{})
		must(t, err)
		_, err = snapshot.Count(t.Context(), stores.Range{Space: "s"})
	}
	wantError(t, err, stores.ErrSnapshotLost, "minSnapshotHistoryWindowInSeconds")
}
