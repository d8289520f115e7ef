package dump_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

var errKilled = errors.New("killed")

// mortal is the store of a process that is killed at some commit, after which
// nothing more reaches the store.
type mortal struct {
	stores.Store
	killAt func(*stores.Batch) bool
	dead   bool
}

func (m *mortal) Commit(ctx context.Context, b *stores.Batch) error {
	m.dead = m.dead || m.killAt(b)
	if m.dead {
		return errKilled
	}
	return m.Store.Commit(ctx, b)
}

func killedAfterCommits(store stores.Store, n int) *mortal {
	return &mortal{Store: store, killAt: func(*stores.Batch) bool {
		n--
		return n < 0
	}}
}

func killedAfterWrites(store stores.Store, space string, n int) *mortal {
	return &mortal{Store: store, killAt: func(b *stores.Batch) bool {
		reached := n <= 0
		for _, w := range b.Writes {
			if w.Space == space {
				n--
			}
		}
		return reached
	}}
}

func rows(prefix string, n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, `{"Text":"%s%d"}`+"\n", prefix, i)
	}
	return lines.String()
}

func importInto(t *testing.T, store stores.Store, entity, input string) error {
	_, err := dump.Import(t.Context(), core.New(store), strings.NewReader(input), dump.Options{Entity: entity})
	return err
}

func killImport(t *testing.T, store stores.Store, entity, input string, writes int) {
	t.Helper()
	err := importInto(t, killedAfterWrites(store, entity, writes), entity, input)
	if !errors.Is(err, errKilled) {
		t.Fatalf("the import was not killed: %v", err)
	}
}

func wantCount(t *testing.T, store stores.Store, entity string, want int) {
	t.Helper()
	if got := must[int](t)(store.Count(t.Context(), stores.Range{Space: entity})); got != want {
		t.Fatalf("%s has %d records, want %d", entity, got, want)
	}
}

func register[T, K any](t *testing.T, store stores.Store) *mapper.Collection[T, K] {
	db := must[*mapper.DB](t)(mapper.New(t.Context(), store))
	return must[*mapper.Collection[T, K]](t)(mapper.Register[T, K](t.Context(), db))
}

func TestAKilledImportThatIsRunAgainAddsEachRowOnce(t *testing.T) {
	store := mock.NewStore()
	notesIn(t, store)
	input := rows("a", 40_000)
	killImport(t, store, "notes", input, 8000)
	must[dump.Result](t)(dump.Import(t.Context(), core.New(store), strings.NewReader(input), dump.Options{Entity: "notes", Replace: true}))
	wantCount(t, store, "notes", 40_000)
}

func TestAFinishedImportThatIsRunAgainAddsItsRows(t *testing.T) {
	store := mock.NewStore()
	notesIn(t, store)
	killImport(t, store, "notes", rows("a", 300), 100)
	for _, want := range []int{300, 600} {
		must[any](t)(nil, importInto(t, store, "notes", rows("a", 300)))
		wantCount(t, store, "notes", want)
	}
}

type ticket struct {
	_    struct{} `kv:"entity=tickets"`
	ID   string   `kv:"key,auto"`
	Text string
}

func TestAnImportCanBeKilledAtAnyCommit(t *testing.T) {
	for name, c := range map[string]struct {
		open func() *mock.Store
		rows int
	}{"atomic": {mock.NewStore, 250}, "sharded": {mock.NewShardedStore, 5}} {
		for _, entity := range []string{"notes", "tickets"} {
			t.Run(name+"/"+entity, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { killAtEachCommit(t, c.open, entity, c.rows) })
			})
		}
	}
}

func killAtEachCommit(t *testing.T, open func() *mock.Store, entity string, n int) {
	input := rows("a", n-1) + `{"Text":"a0"}`
	for commits := 0; ; commits++ {
		store := open()
		notesIn(t, store)
		register[ticket, string](t, store)
		if importInto(t, killedAfterCommits(store, commits), entity, input) == nil {
			return
		}
		must[any](t)(nil, importInto(t, store, entity, input))
		wantCount(t, store, entity, n)
	}
}

func TestImportedUUIDsAreOfVersion7AndInTheOrderOfTheRows(t *testing.T) {
	store := mock.NewStore()
	tickets := register[ticket, string](t, store)
	must[any](t)(nil, importInto(t, store, "tickets", rows("a", 5000)))
	for i, got := range must[[]*ticket](t)(tickets.Where().List(t.Context())) {
		id := uuid.MustParse(got.ID)
		if id.Version() != 7 || id.Variant() != uuid.RFC4122 || got.Text != fmt.Sprint("a", i) {
			t.Fatalf("record %d is %+v", i, got)
		}
	}
}

func TestAKilledImportOfAnExportIsFinishedByTheSameCommand(t *testing.T) {
	source := mock.NewStore()
	notesIn(t, source)
	must[any](t)(nil, importInto(t, source, "notes", rows("a", 250)))
	step := migrate.Step{Name: "first", Run: func(context.Context, *migrate.Migration) error { return nil }}
	must[any](t)(nil, migrate.Run(t.Context(), must[*mapper.DB](t)(mapper.New(t.Context(), source)), []migrate.Step{step}))
	var export strings.Builder
	must[any](t)(nil, dump.Export(t.Context(), &export, must[untyped.Catalog](t)(untyped.Load(t.Context(), core.New(source))), "notes"))

	for commits := 0; ; commits++ {
		store := mock.NewStore()
		if importInto(t, killedAfterCommits(store, commits), "", export.String()) == nil {
			return
		}
		must[any](t)(nil, importInto(t, store, "", export.String()))
		wantCount(t, store, "notes", 250)
		wantCount(t, store, entity.History, 1)
	}
}

func TestFinishingAnImportKeepsWhatOthersChangedSince(t *testing.T) {
	store := mock.NewStore()
	notes := notesIn(t, store)
	input := rows("a", 6000)
	killImport(t, store, "notes", input, 4100)
	first := must[*note](t)(notes.Where().First(t.Context()))
	must[any](t)(nil, notes.Put(t.Context(), &note{ID: first.ID, Text: "edited"}, &note{Text: "theirs"}))

	must[any](t)(nil, importInto(t, store, "notes", input))
	got := texts(t, notes)
	if len(got) != 6001 || got[0] != "edited" || !slices.Contains(got, "theirs") {
		t.Errorf("got %d records, from %q to %q", len(got), got[0], got[len(got)-1])
	}
}

func TestAnotherFileIsRefusedWhileAnImportIsUnfinished(t *testing.T) {
	store := mock.NewStore()
	notesIn(t, store)
	register[ticket, string](t, store)
	killImport(t, store, "notes", rows("a", 300), 100)

	if err := importInto(t, store, "notes", rows("a", 301)); !errors.Is(err, errs.ErrConflict) {
		t.Errorf("got %v, want ErrConflict", err)
	}
	wantCount(t, store, "notes", 100)
	must[any](t)(nil, importInto(t, store, "tickets", rows("a", 3)))
}

type label struct {
	_    struct{} `kv:"entity=labels"`
	ID   int      `kv:"key,auto"`
	Text string   `kv:"unique"`
}

func TestAKillWhileTakingBackDoublesNothing(t *testing.T) {
	input := rows("a", 300) + `{"Text":"taken"}`
	killed := func(t *testing.T) (stores.Store, *mapper.Collection[label, int]) {
		store := mock.NewStore()
		labels := register[label, int](t, store)
		must[any](t)(nil, labels.Put(t.Context(), &label{ID: 1, Text: "taken"}))
		killImport(t, store, "labels", input, 300+1)
		wantCount(t, store, "labels", 1+100)
		return store, labels
	}
	t.Run("the obstacle is removed", func(t *testing.T) {
		store, labels := killed(t)
		must[any](t)(nil, labels.Delete(t.Context(), 1))
		must[any](t)(nil, importInto(t, store, "labels", input))
		wantCount(t, store, "labels", 301)
	})
	t.Run("it is refused again", func(t *testing.T) {
		store, _ := killed(t)
		if err := importInto(t, store, "labels", input); !errors.Is(err, errs.ErrExists) {
			t.Errorf("got %v, want ErrExists", err)
		}
		wantCount(t, store, "labels", 1)
		must[any](t)(nil, importInto(t, store, "labels", rows("a", 300)))
		wantCount(t, store, "labels", 301)
	})
}

func TestAnImportWithAnUnknownOutcomeCanBeRunAgain(t *testing.T) {
	store := mock.NewStore()
	notesIn(t, store)
	store.On(mock.Commit).In("notes").Nth(2).FailAfter(stores.ErrUnknownOutcome)
	if err := importInto(t, store, "notes", rows("a", 300)); !errors.Is(err, errs.ErrUnknownOutcome) {
		t.Fatalf("got %v, want ErrUnknownOutcome", err)
	}
	must[any](t)(nil, importInto(t, store, "notes", rows("a", 300)))
	wantCount(t, store, "notes", 300)
}

func TestFinishingAnImportChecksTheReferencesOfTheKilledRun(t *testing.T) {
	type reply struct {
		_      struct{} `kv:"entity=replies"`
		ID     int      `kv:"key,auto"`
		Text   string
		NoteID int `kv:"ref=notes,ondelete=restrict"`
	}
	store := mock.NewStore()
	notesIn(t, store)
	register[reply, int](t, store)
	input := `{"NoteID":7}` + rows("a", 300)
	killImport(t, store, "replies", input, 100)
	if err := importInto(t, store, "replies", input); err == nil || !strings.Contains(err.Error(), "refers to notes 7") {
		t.Errorf("got %v, want the broken reference", err)
	}
	wantCount(t, store, "replies", 0)
}

func TestAnImportIsNotFinishedOverRecordsThatACopyReplaced(t *testing.T) {
	store := mock.NewStore()
	other := mock.NewStore()
	notesIn(t, store)
	notesIn(t, other)
	must[any](t)(nil, importInto(t, other, "notes", rows("b", 50)))
	killImport(t, store, "notes", rows("a", 6000), 4100)
	must[any](t)(nil, migrate.Copy(t.Context(), other, store, migrate.CopyOptions{Overwrite: true}))
	if err := importInto(t, store, "notes", rows("a", 6000)); !errors.Is(err, errs.ErrConflict) {
		t.Errorf("got %v, want ErrConflict", err)
	}
	wantCount(t, store, "notes", 50)
}

func TestImportsOfDifferentFilesRunSideBySideOnASharedStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore().Shared()
		notesIn(t, store)
		slow := store.Shared()
		slow.On(mock.Commit).In("notes").Always().Delay(time.Second)
		first := make(chan error)
		go func() { first <- importInto(t, slow, "notes", rows("a", 9000)) }()
		synctest.Wait()
		must[any](t)(nil, errors.Join(importInto(t, store, "notes", rows("b", 10)), <-first))
		wantCount(t, store, "notes", 9010)

		killImport(t, store, "notes", rows("c", 300), 100)
		if err := importInto(t, store, "notes", rows("b", 10)); !errors.Is(err, errs.ErrConflict) {
			t.Errorf("beside a killed one: got %v, want ErrConflict", err)
		}
	})
}

func TestARefusedImportLeavesAutoKeysToGive(t *testing.T) {
	for _, input := range []string{
		`{"ID":9223372036854775807} {"ID":9223372036854775807}`,
		`{"ID":9000000000000000000} {"ID":9000000000000000000}`,
		`{"ID":9000000000000000000} {"ID":0} {"ID":9000000000000000000}`,
	} {
		store := mock.NewStore()
		notesIn(t, store)
		if err := importInto(t, store, "notes", input); !errors.Is(err, errs.ErrExists) {
			t.Fatalf("%s: got %v, want ErrExists", input, err)
		}
		next := &note{}
		must[any](t)(nil, notesIn(t, store).Put(t.Context(), next))
		if next.ID != 1 {
			t.Errorf("%s: the next key is %d, want 1", input, next.ID)
		}
	}
}
