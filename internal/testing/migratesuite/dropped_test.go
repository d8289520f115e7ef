package migratesuite_test

import (
	"context"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type player struct {
	_     struct{} `kv:"entity=players"`
	ID    int64    `kv:"key"`
	Name  string
	Team  int64
	Saves int
}

// startWith starts a program whose player has one more tag.
func startWith(t *testing.T, store stores.Store, field, tag string) error {
	t.Helper()
	db := open(t, store)
	register[team, int64](t, db)
	return second(mapper.Register[player, int64](t.Context(), db, mapper.Tag(field, tag)))
}

func redeclarePlayer(tags ...migrate.TypeTag) stepFunc {
	return func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Redeclare[player](ctx, m, tags...)
	}
}

func dropIndex(entity, fields string) stepFunc {
	return func(ctx context.Context, m *migrate.Migration) error { return m.DropIndex(ctx, entity, fields) }
}

func TestDroppedTagStaysDroppedUntilAStepDeclaresIt(t *testing.T) {
	for name, c := range map[string]struct {
		field, tag string
		drop       stepFunc
	}{
		"DropIndex":         {"Name", "index", dropIndex("players", "Name")},
		"DropIndex, unique": {"Name", "unique", dropIndex("players", "Name")},
		"index":             {"Name", "index", redeclarePlayer()},
		"unique":            {"Name", "unique", redeclarePlayer(migrate.Tag[player]("Name", "index"))},
		"ondelete":          {"Team", "ref=teams,ondelete=cascade", redeclarePlayer(migrate.Tag[player]("Team", "ref=teams,index"))},
		"ref":               {"Team", "ref=teams", redeclarePlayer()},
		"version":           {"Saves", "version", redeclarePlayer()},
		"plugin":            {"_", "codec=plugin", redeclarePlayer()},
		"auto":              {"ID", "auto", redeclarePlayer()},
	} {
		t.Run(name, func(t *testing.T) {
			store := mock.NewStore()
			db := open(t, store)
			ok(t, startWith(t, store, c.field, c.tag))
			ok(t, add(t, db, c.drop))
			err := startWith(t, store, c.field, c.tag)
			fails(t, err, mapper.ErrSchema)
			equal(t, strings.Contains(err.Error(), "field "+c.field+": a migration has dropped"), true)
			ok(t, register[player, int64](t, db).Put(t.Context(), &player{ID: 1}, &player{ID: 2}))
			ok(t, register[player, int64](t, db).Delete(t.Context(), 2))

			ok(t, add(t, db, redeclarePlayer()))
			copied := mock.NewStore()
			ok(t, migrate.Copy(t.Context(), store, copied, migrate.CopyOptions{}))
			fails(t, startWith(t, copied, c.field, c.tag), mapper.ErrSchema)

			ok(t, add(t, db, redeclarePlayer(migrate.Tag[player](c.field, c.tag))))
			ok(t, second(mapper.Register[player, int64](t.Context(), db, mapper.Tag(c.field, c.tag))))
			sound(t, db)
		})
	}
}

func TestAnotherIndexMayTakeThePlaceOfADroppedOne(t *testing.T) {
	store := mock.NewStore()
	db := open(t, store)
	ok(t, startWith(t, store, "Name", "unique"))
	ok(t, add(t, db, dropIndex("players", "Name")))
	ok(t, startWith(t, store, "Name", "index"))
	ok(t, add(t, db, dropIndex("players", "Name")))
	fails(t, startWith(t, store, "Name", "unique"), mapper.ErrSchema)

	type narrow struct{ Name string }
	indexed := mapper.Tag("Value", "index")
	ok(t, second(mapper.Register[box[narrow], int](t.Context(), db, indexed)))
	ok(t, add(t, db, dropIndex("boxes", "Value")))
	ok(t, second(mapper.Register[box[part[int]], int](t.Context(), db, indexed)))
}
