package aerospike_test

import (
	"bytes"
	"slices"
	"testing"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/aerospike"
	_ "github.com/kvmap/kvmap/stores/memory"
)

func TestDigestsLeadToKeysAndRecords(t *testing.T) {
	store := connect(t).empty(t)
	for _, space := range []string{"users", "odd:space"} {
		for i, key := range slices.Concat(otherKeys, nativeKeys()) {
			must(t, commit(t, store, stores.Write{Space: space, Key: key, Value: key}))
			d := aerospike.EntryDigest(prefix, space, key)
			got, err := aerospike.RecoverKey(t.Context(), store, d)
			if err != nil || got.Space != space || !bytes.Equal(got.Bytes, key) || (got.Native == nil) != (i < len(otherKeys)) {
				t.Errorf("key %x in %s: got %+v and error %v", key, space, got, err)
			}
			r, err := aerospike.ReadRecord(t.Context(), store, d)
			if err != nil || r.Key.Space != space || !bytes.Equal(r.Entry.Key, key) || !bytes.Equal(r.Entry.Value, key) {
				t.Errorf("record %x in %s: got %+v and error %v", key, space, r, err)
			}
		}
	}
}

func TestRecoveryTakesOneRequest(t *testing.T) {
	s := connect(t)
	fill(t, s.empty(t), 1, "")
	proxy, store := s.through(t)
	must(t, errorOf(aerospike.RecoverKey(t.Context(), store, aerospike.EntryDigest(prefix, "users", number(0)))))
	if trips := proxy.requests.Load(); trips != 1 {
		t.Errorf("got %d requests, want 1", trips)
	}
}

func TestDigestsOfOtherProgramsRecords(t *testing.T) {
	s := connect(t)
	store := s.empty(t)
	key, keyErr := as.NewKey(s.namespace, prefix+"-foreign", "ada")
	must(t, keyErr)
	d := s.putForeign(t, key, false, as.BinMap{"name": "Ada"})
	_, err := aerospike.RecoverKey(t.Context(), store, d)
	wantError(t, err, aerospike.ErrKeyNotStored, "without its key")
	r, err := aerospike.ReadRecord(t.Context(), store, d)
	if err != nil || r.Bins["name"] != "Ada" || r.Entry != nil || r.Key.Set != key.SetName() || r.Key.Space != "" || r.Key.Bytes != nil {
		t.Errorf("got %+v and error %v", r, err)
	}

	s.putForeign(t, key, true, as.BinMap{"name": "Ada"})
	if got, err := aerospike.RecoverKey(t.Context(), store, d); err != nil || got.Native != as.StringValue("ada") {
		t.Errorf("got %+v and error %v, want ada", got, err)
	}
}

func TestDigestsOfNothing(t *testing.T) {
	store := connect(t).empty(t)
	d := aerospike.EntryDigest(prefix, "users", number(1))
	wantError(t, errorOf(aerospike.RecoverKey(t.Context(), store, d)), aerospike.ErrNotFound, d.String())
	must(t, commit(t, store, stores.Write{Space: "users", Key: number(1), Expires: 1}))
	wantError(t, errorOf(aerospike.ReadRecord(t.Context(), store, d)), aerospike.ErrNotFound, d.String())
	must(t, store.Close())
	wantError(t, errorOf(aerospike.RecoverKey(t.Context(), store, d)), stores.ErrClosed, "closed")
}

func TestOtherStoresHaveNoDigests(t *testing.T) {
	_, err := aerospike.RecoverKey(t.Context(), servertest.Open(t, "mem:", stores.Options{}), aerospike.Digest{})
	wantError(t, err, stores.ErrUnsupported, "only an Aerospike store")
}
