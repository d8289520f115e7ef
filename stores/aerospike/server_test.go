package aerospike_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/aerospike"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

// prefix is the same for every test, since a server never forgets a set and holds
// only 4,095. Two runs cannot share a namespace at once.
const prefix = "kvmap-driver-test"

// server is the cluster that KVMAP_AEROSPIKE_URL names, with a client of its own.
type server struct {
	*as.Client
	addr, namespace string
}

func connect(t testing.TB) *server {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the tests that need a server")
	}
	url := os.Getenv("KVMAP_AEROSPIKE_URL")
	if url == "" {
		t.Skip("set KVMAP_AEROSPIKE_URL to aerospike://HOST/NAMESPACE, for a namespace with nsup-period above 0")
	}
	u, err := remote.ParseURL(url, "3000", "prefix")
	must(t, err)
	return dial(t, u.Addrs[0], u.Path)
}

func dial(t testing.TB, addr, namespace string) *server {
	t.Helper()
	hosts, err := as.NewHosts(addr)
	must(t, err)
	client, err := as.NewClientWithPolicyAndHost(nil, hosts...)
	must(t, err)
	t.Cleanup(client.Close)
	return &server{client, addr, namespace}
}

func (s *server) url() string {
	return "aerospike://" + s.addr + "/" + s.namespace + "?durability=relaxed&prefix=" + prefix
}

// empty opens the tests' store, and drops what an earlier test left.
func (s *server) empty(t testing.TB) stores.Store {
	t.Helper()
	store := servertest.Open(t, s.url(), stores.Options{})
	spaces, err := store.Spaces(t.Context())
	must(t, err)
	for _, space := range spaces {
		must(t, store.DropSpace(t.Context(), space))
	}
	return store
}

// key is what another client calls a key in the space users.
func (s *server) key(t testing.TB, value any) *as.Key {
	t.Helper()
	key, err := as.NewKey(s.namespace, prefix+"/users", value)
	must(t, err)
	return key
}

// putForeign writes a record as another program would, until the test ends.
func (s *server) putForeign(t *testing.T, key *as.Key, sendKey bool, bins as.BinMap) aerospike.Digest {
	t.Helper()
	policy := as.NewWritePolicy(0, as.TTLDontExpire)
	policy.SendKey = sendKey
	must(t, s.Put(policy, key, bins))
	t.Cleanup(func() {
		_, err := s.Delete(nil, key)
		must(t, err)
	})
	return aerospike.Digest(key.Digest())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError demands an error that says that nothing happened, unless kind says otherwise.
func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) ||
		errors.Is(err, stores.ErrUnknownOutcome) != errors.Is(kind, stores.ErrUnknownOutcome) {
		t.Errorf("got %v, want an error that matches %q and says %q", err, kind, text)
	}
}

func text(s string) []byte { return tuple.AppendString(nil, []byte(s)) }

func number(n int) []byte { return tuple.AppendInt(nil, int64(n)) }

func user(key []byte, value string) stores.Write {
	return stores.Write{Space: "users", Key: key, Value: []byte(value)}
}

func commit(t testing.TB, store stores.Store, w stores.Write, checks ...stores.Check) error {
	return store.Commit(t.Context(), &stores.Batch{Checks: checks, Writes: []stores.Write{w}})
}

func get(t testing.TB, store stores.Store, key []byte) (found stores.Entry, err error) {
	err = store.Get(t.Context(), []stores.Key{{Space: "users", Bytes: key, Stamp: true}}, func(_ int, e stores.Entry) error {
		found = e
		return nil
	})
	return found, err
}

func fill(t testing.TB, store stores.Store, n int, value string) (keys []stores.Key) {
	t.Helper()
	for i := range n {
		must(t, commit(t, store, user(number(i), value)))
		keys = append(keys, stores.Key{Space: "users", Bytes: number(i)})
	}
	return keys
}

// scanAll counts the visits to each key, in pages.
func scanAll(t *testing.T, store stores.Store, limit int) (visits map[string]int, err error) {
	visits = map[string]int{}
	for r := (stores.Range{Space: "users", Limit: limit}); ; {
		scanned, err := store.Scan(t.Context(), []stores.Range{r}, func(_ int, e stores.Entry) (bool, error) {
			visits[string(e.Key)]++
			return true, nil
		})
		if err != nil || scanned[0].Resume == nil {
			return visits, err
		}
		r.Resume = scanned[0].Resume
	}
}
