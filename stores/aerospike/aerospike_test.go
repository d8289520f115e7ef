package aerospike_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/aerospike"
	"github.com/kvmap/kvmap/stores/storetest"
)

func TestConformance(t *testing.T) {
	s := connect(t)
	storetest.Run(t, func(t *testing.T) stores.Store { return s.empty(t) })
}

func TestBadURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	addr, err := servertest.FreeAddr()
	must(t, err)
	for _, c := range []struct {
		rest string
		kind error
		says string
	}{
		{"", stores.ErrInvalid, "name an Aerospike namespace"},
		{"/a;b", stores.ErrInvalid, "name an Aerospike namespace"},
		{"/test?namespace=a", stores.ErrInvalid, "prefix"},
		{"/test?prefix=a/b", stores.ErrInvalid, "a prefix is"},
		{"/test?prefx=a", stores.ErrInvalid, "unknown parameter"},
		{"/test", stores.ErrUnsupported, "no durable deletes"},
		{"/test?durability=relaxed", stores.ErrUnavailable, "connection refused"},
	} {
		_, err := stores.Open(t.Context(), "aerospike://ada:s3cret@"+addr+c.rest, stores.Options{})
		if err == nil || !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want an error that says %q, and no password", c.rest, err, c.says)
		}
	}
}

func TestDynamicConfigurationIsRefused(t *testing.T) {
	defer func(old string) { as.AEROSPIKE_CLIENT_CONFIG_URL = old }(as.AEROSPIKE_CLIENT_CONFIG_URL)
	as.AEROSPIKE_CLIENT_CONFIG_URL = "client.yaml"
	_, err := aerospike.New(t.Context(), nil, aerospike.Config{Namespace: "test", Relaxed: true})
	wantError(t, err, stores.ErrUnsupported, "AEROSPIKE_CLIENT_CONFIG_URL")
}

func TestUnknownNamespaceIsNamed(t *testing.T) {
	s := connect(t)
	_, err := aerospike.New(t.Context(), s.Client, aerospike.Config{Namespace: "nowhere", Relaxed: true})
	wantError(t, err, stores.ErrInvalid, "no namespace nowhere")
	wantError(t, err, stores.ErrInvalid, s.namespace)
}

func TestReadOnlyNeedsNoRelaxedDurabilityAndWritesNothing(t *testing.T) {
	s := connect(t)
	fill(t, s.empty(t), 1, "Ada")
	store := servertest.Open(t, strings.Replace(s.url(), "durability=relaxed&", "", 1), stores.Options{ReadOnly: true})
	wantError(t, commit(t, store, user(number(0), "Bob")), stores.ErrInvalid, "read-only")
	wantError(t, store.DropSpace(t.Context(), "users"), stores.ErrInvalid, "read-only")
	if e, err := get(t, store, number(0)); err != nil || string(e.Value) != "Ada" {
		t.Errorf("got %q and error %v, want Ada", e.Value, err)
	}
}

func TestPrefixesAreApartAndTheApplicationKeepsItsClient(t *testing.T) {
	s := connect(t)
	fill(t, s.empty(t), 1, "Ada")
	for _, other := range []string{"", prefix[:len(prefix)-1]} {
		store, err := aerospike.New(t.Context(), s.Client, aerospike.Config{Namespace: s.namespace, Prefix: other, Relaxed: true})
		must(t, err)
		spaces, err := store.Spaces(t.Context())
		must(t, err)
		if slices.ContainsFunc(spaces, func(space string) bool { return strings.HasSuffix(space, "/users") }) {
			t.Errorf("prefix %q has the spaces %q", other, spaces)
		}
		must(t, store.Close())
	}
	_, err := s.Get(nil, s.key(t, 0))
	must(t, err)
}

func TestOtherClientsReadRecordsByTheirOwnKeys(t *testing.T) {
	s := connect(t)
	store := s.empty(t)
	for encoded, value := range map[string]any{string(text("ada")): "ada", string(number(-7)): -7, "\x01ada\x00": []byte("ada")} {
		must(t, commit(t, store, user([]byte(encoded), encoded)))
		policy := as.NewPolicy()
		policy.SendKey = true
		policy.FilterExpression = as.ExpKeyExists()
		r, err := s.Get(policy, s.key(t, value))
		must(t, err)
		if got := r.Bins["value"].([]byte); string(got) != encoded {
			t.Errorf("key %v has the value %q", value, got)
		}
	}
}

func TestStampsOutlastGenerations(t *testing.T) {
	s := connect(t)
	store := s.empty(t)
	w := user(number(1), "same")
	var stamps []stores.Stamp
	for range 2 {
		must(t, commit(t, store, stores.Write{Space: w.Space, Key: w.Key, Delete: true}))
		must(t, commit(t, store, w))
		e, err := get(t, store, w.Key)
		must(t, err)
		stamps = append(stamps, e.Stamp)
		if r, err := s.GetHeader(nil, s.key(t, 1)); err != nil || r.Generation != 1 {
			t.Fatalf("got %v and error %v, want generation 1", r, err)
		}
	}
	check := stores.Check{Kind: stores.Unchanged, Space: w.Space, Key: w.Key, Stamp: stamps[0]}
	wantError(t, commit(t, store, w, check), stores.ErrConflict, "")
	check.Stamp = stamps[1]
	must(t, commit(t, store, w, check))
}

func TestDeletesHonourChecksOfMissingAndExpiredRecords(t *testing.T) {
	store := connect(t).empty(t)
	w := user(number(1), "")
	remove := stores.Write{Space: w.Space, Key: w.Key, Delete: true}
	for range 2 {
		wantError(t, commit(t, store, remove, stores.Check{Kind: stores.Present, Space: w.Space, Key: w.Key}), stores.ErrConflict, "")
		must(t, commit(t, store, remove, stores.Check{Kind: stores.Absent, Space: w.Space, Key: w.Key}))
		w.Expires = 1
		must(t, commit(t, store, w))
	}
}

func TestDeletesDoNotFindTruncatedRecords(t *testing.T) {
	store := connect(t).empty(t)
	keys := fill(t, store, 200, "")
	must(t, store.DropSpace(t.Context(), "users"))
	for _, k := range keys {
		remove := stores.Write{Space: k.Space, Key: k.Bytes, Delete: true}
		wantError(t, commit(t, store, remove, stores.Check{Kind: stores.Present, Space: k.Space, Key: k.Bytes}), stores.ErrConflict, "")
	}
}

func TestTTLOutlastsTheExpiry(t *testing.T) {
	s := connect(t)
	store := s.empty(t)
	w := user(number(1), "")
	for _, c := range []struct {
		expires     int64
		least, most uint32
	}{
		{time.Now().Add(time.Hour).UnixMilli(), 3600, 3605},
		{0, as.TTLDontExpire, as.TTLDontExpire},
		{1, 1, 5},
		{time.Now().AddDate(11, 0, 0).UnixMilli(), as.TTLDontExpire, as.TTLDontExpire},
	} {
		w.Expires = c.expires
		must(t, commit(t, store, w))
		if r, err := s.GetHeader(nil, s.key(t, 1)); err != nil || r.Expiration < c.least || r.Expiration > c.most {
			t.Errorf("expiry %d: got %+v and error %v, want a TTL from %d to %d", c.expires, r, err, c.least, c.most)
		}
	}
}

func TestExpiryNeedsNsup(t *testing.T) {
	s := connect(t)
	node := s.GetNodes()[0]
	answer, err := node.RequestInfo(as.NewInfoPolicy(), "namespaces")
	must(t, err)
	for namespace := range strings.SplitSeq(answer["namespaces"], ";") {
		answer, err := node.RequestInfo(as.NewInfoPolicy(), "namespace/"+namespace)
		must(t, err)
		if strings.Contains(answer["namespace/"+namespace], ";nsup-period=0;") {
			s.namespace = namespace
			w := stores.Write{Space: "users", Key: number(1), Expires: time.Now().Add(time.Hour).UnixMilli()}
			wantError(t, commit(t, servertest.Open(t, s.url(), stores.Options{}), w), stores.ErrUnsupported, "nsup-period")
			return
		}
	}
	t.Skip("the server has no second namespace, with nsup-period 0")
}

func TestLargestKeyAndValueFitTogether(t *testing.T) {
	store := connect(t).empty(t)
	limits := store.Capabilities()
	w := stores.Write{
		Space: strings.Repeat("s", stores.MaxSpace), Key: make([]byte, limits.MaxKey), Value: make([]byte, limits.MaxValue),
		Expires: time.Now().Add(time.Hour).UnixMilli(),
	}
	must(t, commit(t, store, w))
	w.Value = append(w.Value, 0)
	wantError(t, commit(t, store, w), stores.ErrTooLarge, "limit")
}

func TestKeyMismatchIsReported(t *testing.T) {
	s := connect(t)
	store := s.empty(t)
	impostor, err := as.NewKeyWithDigest(s.namespace, prefix+"/users", "bob", s.key(t, "ada").Digest())
	must(t, err)
	d := s.putForeign(t, impostor, true, as.BinMap{"value": []byte("Bob")})
	wantError(t, commit(t, store, user(text("ada"), "Ada")), aerospike.ErrKeyMismatch, "KEY_MISMATCH")
	wantError(t, commit(t, store, stores.Write{Space: "users", Key: text("ada"), Delete: true}), aerospike.ErrKeyMismatch, d.String())
	_, scanErr := scanAll(t, store, 0)
	wantError(t, scanErr, aerospike.ErrKeyMismatch, d.String())
}

func TestOtherProgramsRecordsAreNotEntries(t *testing.T) {
	s := connect(t)
	store := s.empty(t)
	s.putForeign(t, s.key(t, 1), true, as.BinMap{"name": "Ada"})
	_, err := get(t, store, number(1))
	wantError(t, err, stores.ErrCorrupt, "not written by kvmap")
	_, err = scanAll(t, store, 0)
	wantError(t, err, stores.ErrCorrupt, "not written by kvmap")
	wantError(t, commit(t, store, user(number(1), ""), stores.Check{Kind: stores.Absent, Space: "users", Key: number(1)}), stores.ErrConflict, "")
	if spaces, err := store.Spaces(t.Context()); err != nil || len(spaces) > 0 {
		t.Errorf("got spaces %q and error %v, want none", spaces, err)
	}
}
