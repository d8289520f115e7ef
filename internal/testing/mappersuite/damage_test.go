package mappersuite_test

import (
	"bytes"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

// overwrite replaces the value of a space's first entry behind the mapper's back.
func overwrite(t testing.TB, store stores.Store, space string, value []byte) {
	t.Helper()
	key := storedEntries(t, store, space)[0].Key
	ok(t, store.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{{Space: space, Key: key, Value: value}}}))
}

// forge is overwrite with a sound envelope.
func forge(t testing.TB, store stores.Store, space, codec string, payload []byte) {
	t.Helper()
	key := storedEntries(t, store, space)[0].Key
	overwrite(t, store, space, record.NewSealer(space).Append(nil, key, record.Record{Codec: codec, Generation: 1, Payload: payload}))
}

func TestAnyDamageToARecordIsCorrupt(t *testing.T) {
	db, store := mockedDB(t)
	for _, codec := range []string{"msgpack", "json", "stdjson"} {
		c := inCodec[named[int]](t, db, codec)
		ok(t, c.Put(t.Context(), &named[int]{1, "a"}, &named[int]{2, "b"}))
		entries := storedEntries(t, store, codec)
		sound := entries[0].Value
		damaged := [][]byte{entries[1].Value, append(bytes.Clone(sound), 0)}
		for bit := range 8 * len(sound) {
			flipped := bytes.Clone(sound)
			flipped[bit/8] ^= 1 << (bit % 8)
			damaged = append(damaged, flipped, sound[:bit/8])
		}
		for _, value := range damaged {
			overwrite(t, store, codec, value)
			fails(t, errorOf(c.Get(t.Context(), 1)), mapper.ErrCorrupt, codec+" 1")
		}
	}
}

func TestEveryReadOfADamagedRecordNamesIt(t *testing.T) {
	eachStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		db := newDB(t, store)
		people := populate(t, db)
		addresses := register[address, int64](t, db)
		ok(t, people.Put(ctx, &person{ID: 3, AddressKeys: []int64{2}}))
		overwrite(t, store, "addresses", []byte("damaged beyond doubt"))
		all := fetchAll(t, people)
		for _, err := range []error{
			errorOf(addresses.Get(ctx, 1)), errorOf(addresses.GetMany(ctx, []int64{2, 1})), errorOf(addresses.Where().List(ctx)),
			errorOf(addresses.Modify(ctx, 1, func(*address) error { return nil })),
			errorOf(people.With("Friend", "Homes").Get(ctx, 2)), errorOf(all[0].Addresses.Get(ctx)),
		} {
			fails(t, err, mapper.ErrCorrupt)
			wantPlace(t, err, "addresses", int64(1), "")
		}
		wantEqual(t, streets(loaded(t, &all[2].Addresses)), "b") // a sibling's damage is not its own
	})
}

func TestADamagedRecordCanBeReplacedOrDeleted(t *testing.T) {
	eachStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		db := newDB(t, store)
		c := keyedAs[int](t, db, "notes", ifKept(db, mapper.Tag("Name", "unique"))...)
		ok(t, c.Put(ctx, &named[int]{1, "a"}))
		overwrite(t, store, "notes", nil)
		ok(t, c.Put(ctx, &named[int]{1, "b"}, &named[int]{2, "a"}))
		overwrite(t, store, "notes", nil)
		ok(t, c.Delete(ctx, 1))
		ok(t, c.Put(ctx, &named[int]{3, "b"}))
		wantSound(t, db)
	})
}

func TestAStoredValueOfAnotherTypeNamesEntityKeyAndField(t *testing.T) {
	packed, err := msgpack.Marshal(map[string]any{"ID": 1, "V": "five"})
	ok(t, err)
	eachStore(t, func(t *testing.T, store stores.Store) {
		c := register[holder[int], int](t, newDB(t, store))
		ok(t, c.Put(t.Context(), &holder[int]{ID: 1}))
		for codec, payload := range map[string][]byte{"msgpack": packed, "json": []byte(`{"ID":1,"V":"five"}`)} {
			forge(t, store, "holders", codec, payload)
			err := errorOf(c.Get(t.Context(), 1))
			fails(t, err, mapper.ErrSchema, "string")
			wantPlace(t, err, "holders", 1, "V")
			forge(t, store, "holders", codec, payload[:3])
			fails(t, errorOf(c.Get(t.Context(), 1)), mapper.ErrCorrupt, "holders 1")
		}
		forge(t, store, "holders", "yaml", []byte("V: 5"))
		fails(t, errorOf(c.Get(t.Context(), 1)), mapper.ErrSchema, "holders 1", "yaml")
	})
}

func TestDamagedBookkeepingIsCorrupt(t *testing.T) {
	db, store := mockedDB(t)
	ok(t, register[article, int](t, db).Put(t.Context(), &article{}))
	overwrite(t, store, "$counters", []byte("damaged beyond doubt"))
	fails(t, register[article, int](t, newDB(t, store.Reopen())).Put(t.Context(), &article{}), mapper.ErrCorrupt, "articles", "counter")

	forge(t, store, "$catalog", "json", []byte(`{"format":99}`))
	fails(t, registerError[article, int](t, db), mapper.ErrSchema, "articles", "upgrade")
	overwrite(t, store, "$catalog", []byte("damaged beyond doubt"))
	fails(t, registerError[article, int](t, db), mapper.ErrCorrupt, "articles", "catalog")
}
