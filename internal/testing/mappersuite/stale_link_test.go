package mappersuite_test

import (
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

type revisedEssay struct {
	_        struct{} `kv:"entity=revised"`
	ID       int      `kv:"key"`
	Version  int      `kv:"version"`
	AuthorID int      `kv:"ref=scribes"`
	Author   *scribe  `kv:"join=AuthorID"`
}

func TestAStaleVersionIsAConflictThoughItsLinkDisagrees(t *testing.T) {
	for name, saving := range map[string][]string{"with Saving": {"Author"}, "without": nil} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			db, _ := mockedDB(t)
			ok(t, register[scribe, int](t, db).Put(ctx, &scribe{ID: 1}, &scribe{ID: 2}, &scribe{ID: 3}))
			essays := register[revisedEssay, int](t, db)
			ok(t, essays.Put(ctx, &revisedEssay{ID: 1, AuthorID: 1}))
			mine, err := essays.With("Author").Get(ctx, 1)
			ok(t, err)
			ok(t, essays.Put(ctx, &revisedEssay{ID: 1, Version: 1, AuthorID: 2}))

			mine.AuthorID = 3
			fails(t, essays.Saving(saving...).Put(ctx, mine), mapper.ErrConflict, "read the record again")
			mine.Version = 2
			fails(t, essays.Saving(saving...).Put(ctx, mine), mapper.ErrInvalid, "AuthorID")
			ok(t, essays.Delete(ctx, 1))
			fails(t, essays.Saving(saving...).Put(ctx, mine), mapper.ErrConflict, "was deleted")
		})
	}
}
