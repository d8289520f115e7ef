package sealsuite_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

func TestMain(m *testing.M) { teststores.Main(m) }

type note struct {
	_    struct{} `kv:"entity=notes"`
	ID   int64    `kv:"key,auto"`
	Text string
}

var (
	oldKey = bytes.Repeat([]byte{1}, 32)
	newKey = bytes.Repeat([]byte{2}, 32)
	secret = strings.Repeat("a secret ", 50)
	first  = tuple.AppendUint(nil, 1)
)

func ok(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func fails(t *testing.T, err, kind error, cause string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want %v with %q", err, kind, cause)
	}
}

func register(tb testing.TB, store stores.Store, tags string, keys ...[]byte) (*mapper.Collection[note, int64], error) {
	tb.Helper()
	var opts []mapper.Option
	if len(keys) > 0 {
		opts = append(opts, mapper.EncryptionKeys(keys...))
	}
	db, err := mapper.New(tb.Context(), store, opts...)
	ok(tb, err)
	if tags == "" {
		return mapper.Register[note, int64](tb.Context(), db)
	}
	return mapper.Register[note, int64](tb.Context(), db, mapper.Tag("_", tags))
}

func notes(tb testing.TB, store stores.Store, tags string, keys ...[]byte) *mapper.Collection[note, int64] {
	tb.Helper()
	c, err := register(tb, store, tags, keys...)
	ok(tb, err)
	return c
}

func storedFirst(t *testing.T, store stores.Store) (value []byte) {
	t.Helper()
	ok(t, store.Get(t.Context(), []stores.Key{{Space: "notes", Bytes: first}}, func(_ int, e stores.Entry) error {
		value = bytes.Clone(e.Value)
		return nil
	}))
	return value
}

func readsSecret(t *testing.T, c *mapper.Collection[note, int64]) {
	t.Helper()
	got, err := c.Get(t.Context(), 1)
	ok(t, err)
	if got.Text != secret {
		t.Errorf("read %q", got.Text)
	}
}

func TestTagsHoldForAProgramThatLacksThem(t *testing.T) {
	for _, tags := range []string{"encrypt", "compress", "encrypt,compress,codec=json"} {
		t.Run(tags, func(t *testing.T) {
			teststores.All(t, func(t *testing.T, place *teststores.Place) {
				store := place.Open(t)
				tagged := notes(t, store, tags, oldKey)
				ok(t, notes(t, store, "", oldKey).Put(t.Context(), &note{ID: 1, Text: secret}))
				readsSecret(t, tagged)
				value := storedFirst(t, store)
				if strings.Contains(tags, "encrypt") == bytes.Contains(value, []byte("secret")) ||
					strings.Contains(tags, "compress") != (len(value) < len(secret)) {
					t.Errorf("stored %q", value)
				}
			})
		})
	}
}

func TestCompressIsAddedBesideRecords(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		ok(t, notes(t, store, "").Put(t.Context(), &note{ID: 1, Text: secret}))
		readsSecret(t, notes(t, store, "compress"))
	})
}

func TestKeysInARollingDeploy(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		_, err := register(t, store, "encrypt")
		fails(t, err, mapper.ErrSchema, "no encryption key")
		ok(t, notes(t, store, "encrypt", oldKey).Put(t.Context(), &note{ID: 1, Text: secret}))
		oldID, _ := record.KeyID(storedFirst(t, store))
		_, err = register(t, store, "")
		fails(t, err, mapper.ErrSchema, "no encryption key")
		_, err = register(t, store, "encrypt", newKey)
		fails(t, err, mapper.ErrSchema, oldID.String())

		second := notes(t, store, "encrypt", oldKey, newKey)
		readsSecret(t, notes(t, store, "encrypt", oldKey))
		third := notes(t, store, "encrypt", newKey, oldKey)
		readsSecret(t, third)
		ok(t, third.Put(t.Context(), &note{ID: 1, Text: secret}))
		readsSecret(t, second)
		newID, _ := record.KeyID(storedFirst(t, store))
		_, err = register(t, store, "encrypt", oldKey)
		fails(t, err, mapper.ErrSchema, "ID "+newID.String())
	})
}

func TestBadKeysAndTagsAreRefused(t *testing.T) {
	for cause, keys := range map[string][][]byte{"empty": nil, "5 bytes": {oldKey, []byte("short")}, "zeros": {make([]byte, 32)}} {
		_, err := mapper.Open(t.Context(), "mem:", mapper.EncryptionKeys(keys...))
		fails(t, err, mapper.ErrInvalid, cause)
	}
	type login struct {
		_          struct{} `kv:"entity=logins"`
		Name       string   `kv:"key"`
		Team, Text string
	}
	db, err := mapper.Open(t.Context(), "mem:", mapper.EncryptionKeys(oldKey))
	ok(t, err)
	defer db.Close()
	encrypt := mapper.Tag("_", "encrypt")
	clearKey := mapper.Tag("Name", "clear")
	for cause, opts := range map[string][]mapper.RegisterOption{
		"keys are not encrypted": {encrypt},
		"needs tag encrypt":      {clearKey},
		"or an indexed field":    {encrypt, clearKey, mapper.Tag("Text", "clear")},
	} {
		_, err := mapper.Register[login, string](t.Context(), db, opts...)
		fails(t, err, mapper.ErrInvalid, cause)
	}
	_, err = mapper.Register[login, string](t.Context(), db, encrypt, clearKey, mapper.Tag("Team", "index,clear"))
	ok(t, err)
}

func TestPutKeepsARecordInClear(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		c := notes(t, store, "encrypt", oldKey)
		forged := record.NewSealer("notes").Append(nil, first, record.Record{Codec: record.Msgpack, Payload: []byte{0x80}})
		ok(t, store.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{{Space: "notes", Key: first, Value: forged}}}))
		_, err := c.Get(t.Context(), 1)
		fails(t, err, mapper.ErrCorrupt, "in clear")
		fails(t, c.Put(t.Context(), &note{ID: 1}), mapper.ErrCorrupt, "in clear")
		ok(t, c.Delete(t.Context(), 1))
	})
}

func TestAProgramWithoutKeysUsesOtherEntities(t *testing.T) {
	type owner struct {
		_  struct{} `kv:"entity=owners"`
		ID int64    `kv:"key"`
	}
	type diary struct {
		_     struct{} `kv:"entity=diaries,encrypt"`
		ID    int64    `kv:"key,auto"`
		Owner int64    `kv:"ref=owners,ondelete=cascade"`
	}
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		ctx := t.Context()
		store := place.Open(t)
		keyed, err := mapper.New(ctx, store, mapper.EncryptionKeys(oldKey))
		ok(t, err)
		keyedOwners, err := mapper.Register[owner, int64](ctx, keyed)
		ok(t, err)
		diaries, err := mapper.Register[diary, int64](ctx, keyed)
		ok(t, err)
		keyless, err := mapper.New(ctx, store)
		ok(t, err)
		owners, err := mapper.Register[owner, int64](ctx, keyless)
		ok(t, err)

		ok(t, owners.Put(ctx, &owner{ID: 1}))
		ok(t, diaries.Put(ctx, &diary{ID: 1, Owner: 1}))
		fails(t, owners.Delete(ctx, 1), mapper.ErrSchema, "no encryption key")
		ok(t, keyedOwners.Delete(ctx, 1))
		_, err = diaries.Get(ctx, 1)
		fails(t, err, mapper.ErrNotFound, "")
	})
}

func TestPutKeepsARecordThatDecompressesPastTheLimit(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		c := notes(t, store, "compress")
		bomb := record.NewSealer("notes").Append(nil, first, record.Record{Codec: record.Msgpack, Payload: binary.AppendUvarint(nil, 1<<30)})
		const compressedFlag = 0x10 // which also goes into the checksum's last byte
		bomb[0] ^= compressedFlag
		bomb[4] ^= compressedFlag
		ok(t, store.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{{Space: "notes", Key: first, Value: bomb}}}))
		fails(t, c.Put(t.Context(), &note{ID: 1}), mapper.ErrCorrupt, "would decompress")
		ok(t, c.Delete(t.Context(), 1))
	})
}
