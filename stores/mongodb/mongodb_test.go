package mongodb_test

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb"
	"github.com/kvmap/kvmap/stores/mongodb/internal/changes"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
	"github.com/kvmap/kvmap/stores/mongodb/internal/slots"
	"github.com/kvmap/kvmap/stores/storetest"
)

func TestMain(m *testing.M) { servertest.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, url string) stores.Store {
	t.Helper()
	s, err := mongodb.Open(t.Context(), url, stores.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// onBoth runs a test on a replica set and on two shards.
func onBoth(t *testing.T, test func(*testing.T, *servertest.Mongo)) {
	t.Parallel()
	for name, shards := range map[string]int{"set": 0, "shards": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if shards > 0 && testing.Short() {
				t.Skip("a cluster takes seconds to start")
			}
			test(t, servertest.SharedMongo(t, shards))
		})
	}
}

func TestConformance(t *testing.T) {
	onBoth(t, func(t *testing.T, m *servertest.Mongo) {
		// Creating collections is slow, so the cases take turns at one namespace.
		url := m.URL()
		ns := namespaceOf(t, m, url)
		storetest.Run(t, func(t *testing.T) stores.Store {
			for _, c := range []layout.Collection{layout.Entries, slots.Collection, changes.Entries, changes.Heads} {
				_, err := ns.Collection(c).DeleteMany(t.Context(), bson.D{})
				must(t, err)
			}
			return open(t, url)
		})
	})
}
