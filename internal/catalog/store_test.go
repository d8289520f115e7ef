package catalog_test

import (
	"testing"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func newStore(t *testing.T) stores.Store {
	store := mock.NewStore()
	t.Cleanup(func() { ok(t, store.Close()) })
	return store
}

// edit makes a change in a transaction, and saves it.
func edit(t *testing.T, store stores.Store, change func(*catalog.Edit) error) error {
	return txn.NewRunner(store, nil).Run(t.Context(), func(tx *txn.Tx) error {
		e := catalog.NewEdit(tx)
		if err := change(e); err != nil {
			return err
		}
		return e.Save(t.Context())
	})
}

func declareIn[T any](t *testing.T, store stores.Store, added tags) error {
	return edit(t, store, func(e *catalog.Edit) error { return e.Declare(t.Context(), declare[T](t, added)) })
}

func load(t *testing.T, store stores.Store, name string) *catalog.Entity {
	t.Helper()
	entities, err := catalog.Load(t.Context(), store, name)
	ok(t, err)
	return entities[0]
}

func markers(t *testing.T, store stores.Store) (keys []string) {
	ok(t, txn.Each(t.Context(), store, stores.Range{Space: catalog.MarkerSpace}, func(e stores.Entry) error {
		keys = append(keys, string(e.Key))
		return nil
	}))
	return keys
}

func TestEachChangeIsANewGenerationWithOneMarker(t *testing.T) {
	store := newStore(t)
	equal(t, "an entry that is not stored", load(t, store, "users"), &catalog.Entity{Name: "users"})
	ok(t, declareIn[slimUser](t, store, nil))
	ok(t, declareIn[user](t, store, tags{"Email": "unique"}))
	ok(t, declareIn[slimUser](t, store, nil))
	e := load(t, store, "users")
	equal(t, "generation", e.Generation, 2)
	equal(t, "indexes", e.IndexNames(), []string{"Email"})
	equal(t, "markers", markers(t, store), []string{string(e.Marker())})
}

func TestATargetListsTheEntitiesWithEnforcedReferencesToIt(t *testing.T) {
	store := newStore(t)
	ok(t, declareIn[user](t, store, tags{"Team": "ref=teams"}))
	equal(t, "after a plain reference", load(t, store, "teams").Referrers, nil)
	ok(t, declareIn[user](t, store, tags{"Team": "ref=teams,ondelete=cascade"}))
	ok(t, declareIn[team](t, store, nil))
	equal(t, "after an enforced one", load(t, store, "teams").Referrers, []string{"users"})

	ok(t, edit(t, store, func(e *catalog.Edit) error { return e.Replace(t.Context(), register[user](t, nil), "") }))
	equal(t, "after it was removed", load(t, store, "teams").Referrers, nil)
	equal(t, "the replaced entry's epoch", load(t, store, "users").Epoch, 1)
}

func TestAReferenceThatCannotWorkIsRefusedWhicheverEndComesFirst(t *testing.T) {
	enforced := tags{"Team": "ref=teams,ondelete=cascade"}
	for want, teamTags := range map[string]tags{
		"users: field Team: it holds int64 keys, and the key of teams is string": {"ID": "", "Name": "key"},
		"users: field Team: ondelete cannot be enforced":                         {"Ends": "expires"},
	} {
		store := newStore(t)
		ok(t, declareIn[team](t, store, teamTags))
		fails(t, declareIn[user](t, store, enforced), errs.ErrInvalid, want)

		store = newStore(t)
		ok(t, declareIn[user](t, store, enforced))
		fails(t, declareIn[team](t, store, teamTags), errs.ErrInvalid, want)
	}
}

func TestATargetThatWasNeverRegisteredCanBeCorrected(t *testing.T) {
	store := newStore(t)
	ok(t, declareIn[team](t, store, nil))
	ok(t, declareIn[user](t, store, tags{"Team": "ref=taems"}))
	ok(t, declareIn[user](t, store, tags{"Team": "ref=teams"}))
	equal(t, "references", load(t, store, "users").Refs, []catalog.Ref{{Field: "Team", Entity: "teams"}})
	fails(t, declareIn[user](t, store, tags{"Team": "ref=clubs"}), errs.ErrSchema, "its stored keys refer to teams")
}

func TestAClosedEntityTakesNoNewDeclarations(t *testing.T) {
	for state, readable := range map[catalog.State]bool{catalog.Frozen: true, catalog.Replacing: false, catalog.Copying: false} {
		store := newStore(t)
		ok(t, edit(t, store, func(e *catalog.Edit) error { return e.Replace(t.Context(), register[slimUser](t, nil), state) }))
		ok(t, declareIn[slimUser](t, store, nil))
		fails(t, declareIn[user](t, store, nil), errs.ErrSchema, "has not finished")
		equal(t, string(state)+" is readable", load(t, store, "users").Readable() == nil, readable)
	}
}

func TestAnEntryThatIsDamagedOrTooNewIsRefused(t *testing.T) {
	key := catalog.Key("users")
	sealed := func(payload string) []byte {
		return record.NewSealer(catalog.Space).Append(nil, key, record.Record{Codec: record.JSON, Payload: []byte(payload)})
	}
	for _, c := range []struct {
		value []byte
		kind  error
		text  string
	}{
		{[]byte("no envelope"), errs.ErrCorrupt, "in the catalog"},
		{sealed(`{"format":1,"name":`), errs.ErrCorrupt, "malformed"},
		{sealed(`{"format":1,"name":"users","type":{"kind":"bool"}}`), errs.ErrCorrupt, "lacks a struct"},
		{sealed(`{"format":99,"type":"of the future"}`), errs.ErrSchema, "upgrade kvmap"},
	} {
		store := newStore(t)
		ok(t, store.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{{Space: catalog.Space, Key: key, Value: c.value}}}))
		_, err := catalog.Load(t.Context(), store, "users")
		fails(t, err, c.kind, c.text)
		_, err = catalog.All(t.Context(), store)
		fails(t, err, c.kind, c.text)
	}
}

func TestAnEntryThatNoProgramCouldRegisterFailsItsCheck(t *testing.T) {
	for want, spoil := range map[string]func(*catalog.Entity){
		"lacks a struct, a key or a codec":          func(e *catalog.Entity) { e.Codecs = nil },
		"field Email: its type cannot be a version": func(e *catalog.Entity) { e.Version = "Email" },
		"field Rev: its type cannot be an expiry":   func(e *catalog.Entity) { e.Expires = "Rev" },
		"an index has no fields":                    func(e *catalog.Entity) { e.Indexes = []catalog.Index{{ID: 1}} },
	} {
		e := register[user](t, nil)
		ok(t, e.Check())
		spoil(e)
		fails(t, e.Check(), errs.ErrInvalid, want)
	}

	huge := &shape.Type{Kind: shape.Bool}
	for range 4 {
		huge = &shape.Type{Kind: shape.List, Len: 1 << 20, Elem: huge}
	}
	e := register[user](t, nil)
	e.Type = e.Type.Edit(nil, func(owner *shape.Type) { owner.Field("Email").Type = huge })
	fails(t, e.Check(), errs.ErrTooLarge, "arrays of more than")
}
