package sealsuite_test

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/shopspring/decimal"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/typepb"

	"github.com/kvmap/kvmap/codec"
	_ "github.com/kvmap/kvmap/codec/protobuf"
	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type pluginCodec struct{}

func (pluginCodec) Name() string                       { return "plugin" }
func (pluginCodec) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (pluginCodec) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

func init() { codec.Register(pluginCodec{}) }

func openDB(t *testing.T, store stores.Store, opts ...mapper.Option) *mapper.DB {
	t.Helper()
	db, err := mapper.New(t.Context(), store, opts...)
	ok(t, err)
	return db
}

func hidesSecret(t *testing.T, store stores.Store) {
	t.Helper()
	spaces, err := store.Spaces(t.Context())
	ok(t, err)
	for _, space := range spaces {
		ok(t, txn.Each(t.Context(), store, stores.Range{Space: space}, func(e stores.Entry) error {
			if bytes.Contains(e.Key, []byte("a secret")) || bytes.Contains(e.Value, []byte("a secret")) {
				t.Errorf("%s has it in clear", space)
			}
			return nil
		}))
	}
}

// survivesEveryStage writes a record in clear, and finds it by index after a conversion, and after a change of key.
func survivesEveryStage[T, K any](t *testing.T, record *T, cond mapper.Cond, equal func(a, b *T) bool, tags ...mapper.RegisterOption) {
	t.Helper()
	ctx := t.Context()
	store := mock.NewStore()
	plain, err := mapper.Register[T, K](ctx, openDB(t, store), tags...)
	ok(t, err)
	ok(t, plain.Insert(ctx, record))
	for _, keys := range [][][]byte{{oldKey}, {newKey, oldKey}, {newKey}} {
		db := openDB(t, store, mapper.EncryptionKeys(keys...))
		c, err := mapper.Register[T, K](ctx, db, append(tags, mapper.Tag("_", "encrypt,compress"))...)
		ok(t, err)
		ok(t, db.Rekey(ctx))
		got, err := c.Where(cond).First(ctx)
		ok(t, err)
		if !equal(got, record) {
			t.Errorf("read %v, want %v", got, record)
		}
		ok(t, c.Put(ctx, got))
		hidesSecret(t, store)
	}
}

func TestEveryCodecSurvivesConversionAndRekey(t *testing.T) {
	type payment struct {
		_      struct{}        `kv:"entity=payments"`
		ID     uuid.UUID       `kv:"key,auto"`
		Card   uuid.UUID       `kv:"unique"`
		Amount decimal.Decimal `kv:"index"`
		Text   string
	}
	equal := func(a, b *payment) bool {
		return a.ID == b.ID && a.Card == b.Card && a.Amount.Equal(b.Amount) && a.Text == b.Text
	}
	for _, name := range []string{"msgpack", "json", "plugin"} {
		t.Run(name, func(t *testing.T) {
			p := &payment{Card: uuid.New(), Amount: decimal.RequireFromString("1.50"), Text: secret}
			cond := mapper.Eq("Amount", decimal.RequireFromString("1.5"))
			survivesEveryStage[payment, uuid.UUID](t, p, cond, equal, mapper.Tag("_", "codec="+name))
		})
	}
	t.Run("protobuf", func(t *testing.T) {
		survivesEveryStage[typepb.Field, int32](t, &typepb.Field{Name: secret}, mapper.Eq("Name", secret),
			func(a, b *typepb.Field) bool { return proto.Equal(a, b) },
			mapper.Tag("_", "entity=fields"), mapper.Tag("Number", "key,auto"), mapper.Tag("Name", "unique"))
	})
}

func TestACacheFollowsAConversionAndAChangeOfKey(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		t.Parallel()
		ctx := t.Context()
		store := place.Open(t)
		db := openDB(t, store, mapper.EncryptionKeys(newKey, oldKey), mapper.Cache(1<<20, time.Hour))
		cached, err := mapper.Register[note, int64](ctx, db)
		ok(t, err)
		ok(t, cached.Put(ctx, &note{ID: 1, Text: secret}))
		readsSecret(t, cached)
		notes(t, store, "encrypt", oldKey)
		_, err = cached.Get(ctx, 1) // as after any migration, one read may have to be repeated
		if err != nil {
			fails(t, err, mapper.ErrSchema, "read again")
		}
		readsSecret(t, cached)
		ok(t, db.Rekey(ctx))
		readsSecret(t, cached)
		readsSecret(t, notes(t, store, "", newKey))
	})
}

func TestAReadOnlyDBChangesNoKey(t *testing.T) {
	ctx := t.Context()
	path := filepath.Join(t.TempDir(), "notes.db")
	with := func(use func(*mapper.DB, *mapper.Collection[note, int64]), opts ...mapper.Option) {
		db, err := mapper.Open(ctx, path, opts...)
		ok(t, err)
		defer db.Close()
		c, err := mapper.Register[note, int64](ctx, db, mapper.Tag("_", "encrypt"))
		ok(t, err)
		use(db, c)
	}
	with(func(_ *mapper.DB, c *mapper.Collection[note, int64]) {
		ok(t, c.Put(ctx, &note{ID: 1, Text: secret}))
	}, mapper.EncryptionKeys(oldKey))
	with(func(db *mapper.DB, c *mapper.Collection[note, int64]) {
		readsSecret(t, c)
		fails(t, db.Rekey(ctx), mapper.ErrInvalid, "read-only")
	}, mapper.EncryptionKeys(newKey, oldKey), mapper.ReadOnly())
}

func TestAJoinAndAnOndeleteNeedKeysOnlyToRead(t *testing.T) {
	type shelf struct {
		_      struct{} `kv:"entity=shelves"`
		ID     int64    `kv:"key"`
		NoteID int64    `kv:"ref=notes,ondelete=restrict"`
	}
	type joinedShelf struct {
		_      struct{} `kv:"entity=shelves"`
		ID     int64    `kv:"key"`
		NoteID int64    `kv:"ref=notes,ondelete=restrict"`
		Note   *note    `kv:"join=NoteID"`
	}
	ctx := t.Context()
	store := mock.NewStore()
	ok(t, notes(t, store, "encrypt", oldKey).Put(ctx, &note{ID: 1, Text: secret}))
	shelves, err := mapper.Register[shelf, int64](ctx, openDB(t, store))
	ok(t, err)
	ok(t, shelves.Put(ctx, &shelf{ID: 1, NoteID: 1}))
	fails(t, shelves.Put(ctx, &shelf{ID: 2, NoteID: 2}), mapper.ErrConstraint, "")
	_, err = mapper.Register[joinedShelf, int64](ctx, openDB(t, store))
	fails(t, err, mapper.ErrSchema, "no encryption key")

	joined, err := mapper.Register[joinedShelf, int64](ctx, openDB(t, store, mapper.EncryptionKeys(oldKey)))
	ok(t, err)
	got, err := joined.With("Note").Get(ctx, 1)
	ok(t, err)
	if got.Note.Text != secret {
		t.Errorf("joined %v", got.Note)
	}
}

type ward struct {
	_     struct{}   `kv:"entity=wards"`
	ID    int64      `kv:"key,auto"`
	Cases []*illness `kv:"backref=WardID"`
}

type illness struct {
	_      struct{} `kv:"entity=illnesses"`
	ID     int64    `kv:"key,auto"`
	WardID int64    `kv:"ref=wards,index"`
	Ward   *ward    `kv:"join=WardID"`
	Notes  string
}

func TestAnAddedTagEncryptsAnEntityThatARelationRegisteredFirst(t *testing.T) {
	ctx := t.Context()
	store := mock.NewStore()
	db := openDB(t, store, mapper.EncryptionKeys(newKey))
	wards, err := mapper.Register[ward, int64](ctx, db)
	ok(t, err)
	ok(t, wards.Saving("Cases").Put(ctx, &ward{Cases: []*illness{{Notes: "a secret"}}}))

	_, err = mapper.Register[illness, int64](ctx, db, mapper.Tag("_", "encrypt"))
	ok(t, err)
	ok(t, wards.Saving("Cases").Put(ctx, &ward{Cases: []*illness{{Notes: "a secret too"}}}))

	found, err := wards.With("Cases").GetMany(ctx, []int64{1, 2})
	ok(t, err)
	if found[0].Cases[0].Notes != "a secret" || found[1].Cases[0].Notes != "a secret too" {
		t.Errorf("read %v and %v", found[0].Cases[0], found[1].Cases[0])
	}
	hidesSecret(t, store)
}
