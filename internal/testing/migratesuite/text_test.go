package migratesuite_test

import (
	"context"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
)

func TestFoldAndWordsFollowTheirField(t *testing.T) {
	type renamed struct {
		_     struct{} `kv:"entity=players"`
		ID    int64    `kv:"key"`
		Title string
		Team  int64
		Saves int
	}
	ctx := t.Context()
	db := open(t, mock.NewStore())
	players, err := mapper.Register[player, int64](ctx, db, mapper.Tag("Name", "unique,fold,words"))
	ok(t, err)
	ok(t, players.Put(ctx, &player{ID: 1, Name: "Ada King"}))
	ok(t, add(t, db, func(ctx context.Context, m *migrate.Migration) error {
		return m.RenameField(ctx, "players", "Name", "Title")
	}))
	c := register[renamed, int64](t, db)
	equal(t, len(list(t, c, mapper.Eq("Title", "ADA KING"))), 1)
	equal(t, len(list(t, c, mapper.Match("Title", "king ada"))), 1)
	fails(t, c.Put(ctx, &renamed{ID: 2, Title: "ada king"}), mapper.ErrExists)
	sound(t, db)

	ok(t, add(t, db, dropIndex("players", "words(Title)")))
	fails(t, second(mapper.Register[renamed, int64](ctx, db, mapper.Tag("Title", "words"))), mapper.ErrSchema)
	ok(t, add(t, db, func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Redeclare[renamed](ctx, m, migrate.Tag[renamed]("Title", "unique"))
	}))
	fails(t, second(mapper.Register[renamed, int64](ctx, db, mapper.Tag("Title", "fold"))), mapper.ErrSchema)
	ok(t, register[renamed, int64](t, db).Put(ctx, &renamed{ID: 2, Title: "ada king"}))
	sound(t, db)
}
