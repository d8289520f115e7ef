package migration_test

import (
	"encoding/base64"
	"encoding/json"
	"testing"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func TestJournalKeepsItsStoredForm(t *testing.T) {
	const stored = `{"owner":"O","new":true,"step":"s","done":["once x"],"idle":1,"job":{"op":"drop a b","phase":"moving",` +
		`"plan":"AQ==","source":"a","clears":true,"read":true,"stages":[{"entity":"a","space":"a$R","base":1,"last":2,"counter":3}],` +
		`"held":["a"],"fresh":["a$2"],"stale":["a$1"],"cursor":"Ag==","moved":4,"converted":5}}`
	j := migration.Journal{Owner: "O", NewStore: true, Step: "s", Done: []string{"once x"}, NoOps: 1, Job: &migration.Job{
		Helper: "drop a b", Phase: migration.Moving, Digest: []byte{1}, Source: "a", Clears: true, HasReaders: true,
		Stages: []migration.Stage{{Entity: "a", Space: "a$R", IndexBase: 1, LastIndex: 2, Counter: 3}},
		Frozen: []string{"a"}, NewIndexes: []string{"a$2"}, OldIndexes: []string{"a$1"},
		Cursor: []byte{2}, StagesMoved: 4, RecordsConverted: 5,
	}}
	got, err := json.Marshal(j)
	ok(t, err)
	equal(t, string(got), stored)
}

// A step that a released version left half done is known by these texts.
func TestHelpersKeepTheirStoredDescriptions(t *testing.T) {
	ctx := t.Context()
	m := begin(t, seed(t, mock.NewStore(), 1))
	ok(t, m.Once(ctx, "x", noWrite))
	ok(t, m.Transform(ctx, splitTags(t, noEdit)))
	ok(t, m.DropIndex(ctx, "users", "Town"))
	ok(t, m.RenameField(ctx, "users", "Town", "City"))
	ok(t, m.DropField(ctx, "users", "City"))
	ok(t, m.RenameEntity(ctx, "users", "people"))
	ok(t, m.DropEntity(ctx, "tags"))
	equal(t, m.Journal().Done, []string{
		"once x", "transform users to users and tags, types 0085fad9", "drop index users Town",
		"rename users Town to City", "drop users City", "rename users to people", "drop tags",
	})
}

func TestChangeKeepsItsStoredDigest(t *testing.T) {
	db := coreOf(seed(t, mock.NewStore(), 0))
	loaded, err := catalog.Load(t.Context(), db.Store, "users")
	ok(t, err)
	loaded[0].Retired = []string{"City", "Junk"}
	digest, err := splitTags(t, noEdit).Digest(loaded[0])
	ok(t, err)
	equal(t, base64.StdEncoding.EncodeToString(digest), "9HJZgTRCpE3BE6jN8oY1uEzKF1cagypVKFo9KKJ/FDc=")
}

func TestDamagedJournalIsCorrupt(t *testing.T) {
	store := mock.NewStore()
	db := open(t, store)
	writes := []stores.Write{{Space: migration.JournalSpace, Key: migration.JournalKey, Value: []byte("damage")}}
	ok(t, store.Commit(t.Context(), &stores.Batch{Writes: writes}))
	_, err := migration.UnfinishedStep(t.Context(), coreOf(db))
	fails(t, err, errs.ErrCorrupt)
}

func TestStepIsUnfinishedOnlyOnceItHasChangedSomething(t *testing.T) {
	ctx := t.Context()
	db := seed(t, mock.NewStore(), 1)
	wantUnfinished := func(want string) {
		t.Helper()
		step, err := migration.UnfinishedStep(ctx, coreOf(db))
		ok(t, err)
		equal(t, step, want)
	}
	m := begin(t, db)
	ok(t, m.IfPresent().DropField(ctx, "users", "Absent"))
	wantUnfinished("")
	ok(t, m.DropField(ctx, "users", "Town"))
	wantUnfinished("s")
	ok(t, m.End(ctx, true, noWrite))
	wantUnfinished("")
}
