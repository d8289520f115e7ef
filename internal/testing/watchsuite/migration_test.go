package watchsuite_test

import (
	"context"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func step(run func(ctx context.Context, m *migrate.Migration) error) []migrate.Step {
	return []migrate.Step{{Name: "step", Run: run}}
}

var shout = step(func(ctx context.Context, m *migrate.Migration) error {
	return migrate.Transform(ctx, m, func(_, next *note) error {
		next.Text += "!"
		return nil
	})
})

func logSpaces(t *testing.T, store stores.Store) int {
	t.Helper()
	spaces := must(store.Spaces(t.Context()))(t)
	return len(slices.DeleteFunc(spaces, func(space string) bool { return !catalog.IsLogSpace(space) }))
}

// eachAtOnce is teststores.Each for tests that mostly wait out a lease.
func eachAtOnce(t *testing.T, test func(t *testing.T, place *teststores.Place)) {
	t.Parallel()
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		t.Parallel()
		test(t, place)
	})
}

func TestAMigrationStartsANewLog(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		db := newDB(t, store)
		c := register[note](t, db)
		put(t, c, 1, "a")
		before := position(t, c)
		waiting := firstError(t.Context(), c, before)

		ok(t, migrate.DryRun(t.Context(), db, shout))
		equal(t, position(t, c), before)
		ok(t, migrate.Run(t.Context(), db, shout))
		fails(t, <-waiting, mapper.ErrTooOld, "replaced the records")
		watch(t, c, before).ends(mapper.ErrTooOld, "replaced the records")
		equal(t, logSpaces(t, store), 0)
		put(t, c, 1, "b")
		logged(t, c, "", "1 a!>b")
	})
}

func TestACopyTakesNoLogAndEndsThatOfItsDestination(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, place *teststores.Place) {
		from := mock.NewStore()
		source := register[note](t, newDB(t, from))
		put(t, source, 1, "source")
		to := place.Open(t)
		c := register[note](t, newDB(t, to))
		put(t, c, 1, "destination")
		waiting := firstError(t.Context(), c, position(t, c))

		ok(t, migrate.Copy(t.Context(), from, to, migrate.CopyOptions{Overwrite: true}))
		fails(t, <-waiting, mapper.ErrTooOld, "replaced the records")
		watch(t, c, position(t, source)).ends(mapper.ErrTooOld, "replaced the records")
		equal(t, logSpaces(t, to), 0)
		put(t, c, 1, "b")
		logged(t, c, "", "1 source>b")
	})
}

func TestACopyToAShardedStoreIsRefused(t *testing.T) {
	from := mock.NewStore()
	register[note](t, newDB(t, from))
	fails(t, migrate.Copy(t.Context(), from, mock.NewShardedStore(), migrate.CopyOptions{}), mapper.ErrUnsupported, "the tag changes")
}

func TestAMigrationThatReplacesNoRecordKeepsTheLog(t *testing.T) {
	db := newDB(t, mock.NewStore())
	register[note](t, db, mapper.Tag("Text", "index"))
	c := register[note](t, db)
	put(t, c, 1, "a")
	failing := step(func(ctx context.Context, m *migrate.Migration) error {
		if err := m.DropIndex(ctx, "notes", "Text"); err != nil {
			return err
		}
		return migrate.Transform(ctx, m, func(_, _ *note) error { return mapper.ErrInvalid })
	})
	fails(t, migrate.Run(t.Context(), db, failing), mapper.ErrInvalid, "")
	put(t, c, 1, "b")
	logged(t, c, "", "1 ->a", "1 a>b")
}

func TestALogGoesWithItsEntityOrItsTag(t *testing.T) {
	for name, run := range map[string]func(context.Context, *migrate.Migration) error{
		"drop":      func(ctx context.Context, m *migrate.Migration) error { return m.DropEntity(ctx, "notes") },
		"rename":    func(ctx context.Context, m *migrate.Migration) error { return m.RenameEntity(ctx, "notes", "memos") },
		"redeclare": func(ctx context.Context, m *migrate.Migration) error { return migrate.Redeclare[plainNote](ctx, m) },
	} {
		t.Run(name, func(t *testing.T) {
			store := mock.NewStore()
			db := newDB(t, store)
			c := register[note](t, db)
			put(t, c, 1, "a")
			before := position(t, c)
			ok(t, migrate.Run(t.Context(), db, step(run)))
			watch(t, c, before).ends(mapper.ErrTooOld, "replaced the records")
			equal(t, logSpaces(t, store), 0)
			_, err := mapper.Register[note, int64](t.Context(), db)
			fails(t, err, mapper.ErrSchema, "a migration has")

			if name == "rename" {
				type memo struct {
					_    struct{} `kv:"entity=memos"`
					ID   int64    `kv:"key"`
					Text string
				}
				memos := register[memo](t, db)
				watch(t, memos, before).ends(mapper.ErrTooOld, "replaced the records")
				ok(t, memos.Delete(t.Context(), 1))
				equal(t, watch(t, memos, "").next().Old.Text, "a")
			}
		})
	}
}

// Otherwise newer entries would expire before older ones, and leave a gap within the retention.
func TestAShorterRetentionStartsANewLog(t *testing.T) {
	type briefNote struct {
		_    struct{} `kv:"entity=notes,changes=1m"`
		ID   int64    `kv:"key"`
		Text string
	}
	store := mock.NewStore()
	db := newDB(t, store)
	c := register[note](t, db)
	put(t, c, 1, "a")
	before := position(t, c)
	ok(t, migrate.Run(t.Context(), db, step(func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Redeclare[briefNote](ctx, m)
	})))
	equal(t, entryOf(t, store).ChangesTag(), "changes=1m")
	equal(t, logSpaces(t, store), 0)
	watch(t, c, before).ends(mapper.ErrTooOld, "replaced the records")
}
