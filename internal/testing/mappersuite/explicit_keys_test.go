package mappersuite_test

import (
	"context"
	"math"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

type serial struct {
	_       struct{} `kv:"entity=serials"`
	ID      int64    `kv:"key,auto"`
	Version int      `kv:"version"`
}

func nextSerial(t *testing.T, db *mapper.DB) int64 {
	t.Helper()
	s := new(serial)
	ok(t, register[serial, int64](t, db).Put(t.Context(), s))
	return s.ID
}

func TestARefusedWriteLeavesTheCounterAlone(t *testing.T) {
	eachStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		db := newDB(t, store)
		serials := register[serial, int64](t, db)
		for _, key := range []int64{1000, 1 << 60, math.MaxInt64} {
			fails(t, serials.Put(ctx, &serial{ID: key, Version: 7}), mapper.ErrConflict)
			fails(t, serials.Insert(ctx, &serial{ID: key, Version: 7}, &serial{ID: key - 1, Version: 7}), mapper.ErrConflict)
			fails(t, db.Update(ctx, func(ctx context.Context) error {
				ok(t, serials.Put(ctx, &serial{ID: key}))
				return errRude
			}), errRude)
			ok(t, db.Update(ctx, func(ctx context.Context) error {
				fails(t, db.Update(ctx, func(ctx context.Context) error {
					ok(t, serials.Put(ctx, &serial{ID: key}))
					return errRude
				}), errRude)
				return nil
			}))
		}
		wantEqual(t, storedEntries(t, store, "$counters"), nil)
		wantEqual(t, nextSerial(t, db), 1)

		fails(t, serials.Put(ctx, &serial{Version: 7}, &serial{ID: 1 << 60, Version: 7}), mapper.ErrConflict)
		wantEqual(t, nextSerial(t, db), 3)
	})
}

func TestAWriteRefusedAtItsCommitLeavesTheCounterAlone(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		c := keyedAs[int64](t, db, "things", autoKey, mapper.Tag("Name", "unique"))
		ok(t, c.Put(t.Context(), &named[int64]{Name: "taken"}))
		fails(t, c.Put(t.Context(), &named[int64]{ID: 1 << 60, Name: "taken"}), mapper.ErrExists)
		next := new(named[int64])
		ok(t, c.Put(t.Context(), next))
		wantEqual(t, next.ID, 2)
	})
}

func TestARecordUnderTheGreatestKeyDoesNotEndAutoKeys(t *testing.T) {
	eachStore(t, func(t *testing.T, store stores.Store) {
		db := newDB(t, store)
		ok(t, register[serial, int64](t, db).Put(t.Context(), &serial{ID: math.MaxInt64}, &serial{ID: math.MaxInt64 - 1}))
		wantEqual(t, nextSerial(t, db), 1)
		wantEqual(t, nextSerial(t, newDB(t, store)) < 1000, true)
	})
}

func TestEveryCommittedKeyRaisesTheCounter(t *testing.T) {
	eachStore(t, func(t *testing.T, store stores.Store) {
		db := newDB(t, store)
		serials := register[serial, int64](t, db)
		for i, put := range []func(*serial) error{
			func(s *serial) error { return serials.Put(t.Context(), s, &serial{}) },
			func(s *serial) error {
				return db.Update(t.Context(), func(ctx context.Context) error { return serials.Put(ctx, s) })
			},
		} {
			key := int64(i+1) << 40
			ok(t, put(&serial{ID: key}))
			ok(t, serials.Delete(t.Context(), key))
			wantEqual(t, nextSerial(t, newDB(t, store)) > key, true)
		}
	})
}

func TestAnAutoKeyAvoidsTheExplicitOnesOfItsTransaction(t *testing.T) {
	db, _ := mockedDB(t)
	serials := register[serial, int64](t, db)
	ok(t, db.Update(t.Context(), func(ctx context.Context) error {
		ok(t, serials.Put(ctx, &serial{ID: 1}, &serial{ID: 2}, &serial{ID: 1 << 60}))
		return serials.Put(ctx, &serial{}, &serial{ID: 3}, &serial{})
	}))
	wantCount(t, serials, 6)
}
