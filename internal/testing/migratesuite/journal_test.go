package migratesuite_test

import (
	"context"
	"errors"
	"regexp"
	"testing"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func TestJournalWithoutNamesOrDigestsIsCarriedOn(t *testing.T) {
	store := mock.NewStore()
	calls := 0
	failure := errors.New("no")
	db, _ := seed(t, store, 0)
	step := func(end error) stepFunc {
		return func(ctx context.Context, m *migrate.Migration) error {
			return errors.Join(
				m.Once(ctx, "count", func(context.Context) error { calls++; return nil }),
				migrate.Transform(ctx, m, func(_, _ *team) error { calls++; return nil }),
				end)
		}
	}
	fails(t, add(t, db, step(failure)), failure)

	const space = "$journal"
	key := catalog.Key("step")
	sealer := record.NewSealer(space)
	details := regexp.MustCompile(` count|, types \w+`)
	bare := stores.Write{Space: space, Key: key}
	ok(t, store.Get(t.Context(), []stores.Key{{Space: space, Bytes: key}}, func(_ int, e stores.Entry) error {
		rec, err := sealer.Open(key, e.Value)
		equal(t, len(details.FindAll(rec.Payload, -1)), 2)
		rec.Payload = details.ReplaceAll(rec.Payload, nil)
		bare.Value = sealer.Append(nil, key, rec)
		return err
	}))
	ok(t, store.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{bare}}))

	ok(t, add(t, db, step(nil)))
	equal(t, calls, 2)
}
