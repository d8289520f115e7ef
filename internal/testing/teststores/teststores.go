// Package teststores runs a test once on each kind of store.
//
// KVMAP_STORES, a list such as "mock,bolt", picks some of them. A package that
// uses this one calls Main from its TestMain. The kind aerospike is skipped unless
// KVMAP_AEROSPIKE_URL names a server. The kind mongos, a MongoDB cluster of two shards,
// is slow, and runs only if KVMAP_STORES or the package asks for it.
//
// Under go test -short the kinds are mock, bolt and sharded, unless KVMAP_STORES picks
// others, and one that needs a server is always skipped.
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

// Main runs a package's tests, and then stops the servers that they started. The
// package's tests also run on the optional kinds that it names.
func Main(m *testing.M, optionalKinds ...string) {
	askedFor = optionalKinds
	servertest.Main(m)
}

// askedFor has the optional kinds that Main was given.
var askedFor []string

// Place is where one test keeps its data.
type Place struct {
	// Kind names the store, such as "bolt".
	Kind string
	// URL opens the place, from another process too. The mock has none.
	URL string

	mock *mock.Store
}

// kind is a kind of store. Exactly one of its functions is set.
type kind struct {
	name string
	// optional kinds run only if they are asked for.
	optional bool
	// newURL returns the URL of a new, empty store.
	newURL  func(t testing.TB) string
	newMock func() *mock.Store
}

func fileKind(scheme string) kind {
	newURL := func(t testing.TB) string { return scheme + ":" + filepath.Join(t.TempDir(), "store") }
	return kind{name: scheme, newURL: newURL}
}

func serverKind(name string, engine *servertest.Engine) kind {
	newURL := func(t testing.TB) string { return servertest.Shared(t, engine).URL() }
	return kind{name: name, newURL: newURL}
}

func redisClusterURL(t testing.TB) string {
	return servertest.SharedCluster(t, servertest.Redis, 3, 0).URL()
}

// atomicKinds keep their keys in order, and commit any number of them at once.
var atomicKinds = []kind{
	{name: "mock", newMock: mock.NewStore},
	fileKind("bolt"),
	fileKind("pebble"),
	fileKind("sqlite"),
	serverKind("postgres", servertest.Postgres),
	serverKind("redis", servertest.Redis),
	serverKind("etcd", servertest.Etcd),
	{name: "mongodb", newURL: new(mongoPool).newURL},
	{name: "mongos", newURL: (&mongoPool{shards: 2}).newURL, optional: true},
}

// shardedKinds have no order, and commit one record at a time.
var shardedKinds = []kind{
	{name: "sharded", newMock: mock.NewShardedStore},
	{name: "cluster", newURL: redisClusterURL},
	{name: "aerospike", newURL: aerospikeURL},
}

var allKinds = slices.Concat(atomicKinds, shardedKinds)

// shortKinds are the quickest that cover a file, and both atomic and sharded stores.
const shortKinds = "mock,bolt,sharded"

// All runs test as a subtest for each kind of store, with an empty place.
func All(t *testing.T, test func(t *testing.T, place *Place)) {
	t.Helper()
	run(t, allKinds, test)
}

// Each is All for the stores that are ordered and atomic.
func Each(t *testing.T, test func(t *testing.T, place *Place)) {
	t.Helper()
	run(t, atomicKinds, test)
}

// Sharded is All for the stores that are neither.
func Sharded(t *testing.T, test func(t *testing.T, place *Place)) {
	t.Helper()
	run(t, shardedKinds, test)
}

func run(t *testing.T, kinds []kind, test func(t *testing.T, place *Place)) {
	t.Helper()
	for _, k := range kinds {
		if k.isPicked() {
			t.Run(k.name, func(t *testing.T) { test(t, k.newPlace(t)) })
		}
	}
}

func (k kind) isPicked() bool {
	picked := os.Getenv("KVMAP_STORES")
	if picked == "" && testing.Short() {
		picked = shortKinds
	}
	if picked == "" {
		return !k.optional || slices.Contains(askedFor, k.name)
	}
	return slices.Contains(strings.Split(picked, ","), k.name)
}

func (k kind) newPlace(t testing.TB) *Place {
	if k.newMock != nil {
		return &Place{Kind: k.name, mock: k.newMock()}
	}
	return &Place{Kind: k.name, URL: k.newURL(t)}
}

// Another returns a new, empty place of the same kind.
func (p *Place) Another(t testing.TB) *Place {
	i := slices.IndexFunc(allKinds, func(k kind) bool { return k.name == p.Kind })
	return allKinds[i].newPlace(t)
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
