package mappersuite_test

import (
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

func TestInsertReplacesNoRelatedRecord(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		essays := essaysIn(t, db).Saving(essayJoins...)
		scribes := register[scribe, int](t, db)
		blank := &scribe{ID: 1}
		edited := new(essay)
		edited.Editor.Set(blank)
		for _, e := range []*essay{{Author: blank}, {Readers: []*scribe{{ID: 2}, blank}}, {Figures: []credit{{Scribe: blank}}}, edited} {
			fails(t, essays.Insert(ctx, e), mapper.ErrExists, "scribes 1", "Insert")
		}
		wantEqual(t, fetch(t, scribes, 1).Name, "Ada")
		wantCount(t, essays, 1)

		e := &essay{Author: fetch(t, scribes, 1), Readers: []*scribe{{ID: 1, Name: "Ada"}, {ID: 7}}}
		ok(t, essays.Insert(ctx, e))
		wantEqual(t, fetch(t, essays.With("Readers"), e.ID).Readers, e.Readers)
	})
}

func TestInsertLeavesAnEqualRelatedRecordUnwritten(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		folders := register[folder, int](t, db).Saving("Memos")
		memos := register[memo, int](t, db)
		ok(t, memos.Put(ctx, &memo{ID: 1}))
		stored := fetch(t, memos, 1)
		copies := []*memo{fetch(t, memos, 1), fetch(t, memos, 1)}
		for range 2 {
			ok(t, folders.Insert(ctx, &folder{Memos: copies}))
			wantEqual(t, []*memo{fetch(t, memos, 1), copies[0], copies[1]}, []*memo{stored, stored, stored})
		}
	})
}

func TestInsertTakesNoChildFromAnotherParent(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		authors, books := qLibrary(t, db)
		fails(t, authors.Saving("Latest").Insert(t.Context(), &qAuthor{Latest: []*qBook{fetch(t, books, 11)}}), mapper.ErrExists, "books 11")
		wantEqual(t, fetch(t, books, 11).AuthorID, 1)
	})
}
