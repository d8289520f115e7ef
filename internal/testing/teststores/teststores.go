// Package teststores runs a test once on each kind of store.
//
// KVMAP_STORES, a list such as "mock,bolt", picks some of them. A package that
// uses this one calls Main from its TestMain. The kind aerospike is skipped unless
// KVMAP_AEROSPIKE_URL names a server.
package teststores

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
	_ "github.com/kvmap/kvmap/stores/all" // every kind
)

// Main runs a package's tests, and then stops the servers that they started.
func Main(m *testing.M) { servertest.Main(m) }

// Place is where one test keeps its data.
type Place struct {
	// Kind names the store, such as "bolt".
	Kind string
	// URL opens the place, from another process too. The mock has none.
	URL string

	mock *mock.Store
}

type kind struct {
	name string
	url  func(t testing.TB) string
	// mock is set where url is not.
	mock func() *mock.Store
}

func file(scheme string) kind {
	return kind{name: scheme, url: func(t testing.TB) string { return scheme + ":" + filepath.Join(t.TempDir(), "store") }}
}

func server(name string, engine *servertest.Engine) kind {
	return kind{name: name, url: func(t testing.TB) string { return servertest.Shared(t, engine).URL() }}
}

var atomicKinds = []kind{
	{name: "mock", mock: mock.NewStore}, file("bolt"), file("pebble"), file("sqlite"),
	server("postgres", servertest.Postgres), server("redis", servertest.Redis), server("etcd", servertest.Etcd),
}

var shardedKinds = []kind{
	{name: "sharded", mock: mock.NewShardedStore},
	{name: "cluster", url: func(t testing.TB) string { return servertest.SharedCluster(t, servertest.Redis, 3, 0).URL() }},
	{name: "aerospike", url: aerospikeURL},
}

var kinds = slices.Concat(atomicKinds, shardedKinds)

// All runs test as a subtest for each kind of store, with an empty place.
func All(t *testing.T, test func(t *testing.T, place *Place)) { t.Helper(); run(t, kinds, test) }

// Each is All for the stores that are ordered and atomic.
func Each(t *testing.T, test func(t *testing.T, place *Place)) { t.Helper(); run(t, atomicKinds, test) }

// Sharded is All for the stores that are neither.
func Sharded(t *testing.T, test func(t *testing.T, place *Place)) {
	t.Helper()
	run(t, shardedKinds, test)
}

func run(t *testing.T, kinds []kind, test func(t *testing.T, place *Place)) {
	t.Helper()
	picked := os.Getenv("KVMAP_STORES")
	for _, k := range kinds {
		if picked == "" || slices.Contains(strings.Split(picked, ","), k.name) {
			t.Run(k.name, func(t *testing.T) { test(t, k.place(t)) })
		}
	}
}

func (k kind) place(t testing.TB) *Place {
	if k.url == nil {
		return &Place{Kind: k.name, mock: k.mock()}
	}
	return &Place{Kind: k.name, URL: k.url(t)}
}

// Another returns a new, empty place of the same kind.
func (p *Place) Another(t testing.TB) *Place {
	return kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.name == p.Kind })].place(t)
}

// Open opens the place, and closes it when the test ends. A store that one
// process owns must be closed before it is opened again; two DBs can share one
// handle.
func (p *Place) Open(t testing.TB) stores.Store {
	t.Helper()
	if p.mock != nil {
		return p.mock.Reopen()
	}
	return servertest.Open(t, p.URL, stores.Options{})
}
