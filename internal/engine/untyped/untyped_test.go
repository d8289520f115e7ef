package untyped_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/stores/memory"
)

type user struct {
	_       struct{} `kv:"entity=users"`
	ID      int      `kv:"key,auto"`
	Email   string   `kv:"unique"`
	Boss    int      `kv:"ref=users,ondelete=cascade"`
	Version int      `kv:"version"`
}

// fixture has one entity both as documents and, to check those, as structs.
type fixture struct {
	*testing.T
	db     *mapper.DB
	core   *core.DB
	entity *untyped.Entity
	typed  *mapper.Collection[user, int]
}

func newFixture(t *testing.T) fixture {
	store := memory.New()
	f := fixture{T: t, core: core.New(store)}
	var err error
	f.db, err = mapper.New(t.Context(), store)
	f.want(err, nil)
	f.typed, err = mapper.Register[user, int](t.Context(), f.db)
	f.want(err, nil)
	all, err := untyped.Load(t.Context(), f.core)
	f.want(err, nil)
	f.entity, err = all.Find("users")
	f.want(err, nil)
	return f
}

func (f fixture) want(err, kind error) {
	f.Helper()
	if !errors.Is(err, kind) {
		f.Fatalf("got the error %v, want %v", err, kind)
	}
}

// wantUsers also checks the indexes and references.
func (f fixture) wantUsers(want ...user) {
	f.Helper()
	stored, err := f.typed.Where().List(f.Context())
	f.want(err, nil)
	var got []user
	for _, u := range stored {
		got = append(got, *u)
	}
	if !slices.Equal(got, want) {
		f.Errorf("got %+v, want %+v", got, want)
	}
	findings, err := integrity.Verify(f.Context(), f.core)
	f.want(err, nil)
	for _, finding := range findings {
		f.Errorf("Verify found: %v", &finding.Error)
	}
}

func (f fixture) document(json string) []byte {
	document, _, err := new(jsondoc.Input).Parse(nil, f.entity.Type, []byte(json))
	f.want(err, nil)
	return document
}

func (f fixture) put(json string, replace bool) error {
	_, err := f.entity.Put(f.Context(), f.document(json), replace)
	return err
}

// load writes rows as an import does. It returns the changes, and the lines that were refused.
func (f fixture) load(replace bool, rows ...string) (changes []untyped.Change, refused []int) {
	var tally untyped.Tally
	var incoming []untyped.Incoming
	for i, row := range rows {
		document := f.document(row)
		key, err := f.entity.Validate(document, &tally)
		f.want(err, nil)
		incoming = append(incoming, untyped.Incoming{Document: untyped.Document{Key: key, Value: document}, Line: i + 1})
	}
	keys, err := f.entity.ReserveKeys(f.Context(), tally)
	f.want(err, nil)
	loader, err := f.entity.NewLoader(f.Context(), tally, keys, true)
	f.want(err, nil)
	loader.Replace = replace
	loader.Committed = func(committed, _ []untyped.Change) error {
		changes = append(changes, committed...)
		return nil
	}
	loader.Reject = func(line int, _ error) error {
		refused = append(refused, line)
		return nil
	}
	f.want(loader.Load(f.Context(), incoming), nil)
	return changes, refused
}

func key(id int64) []byte { return tuple.AppendInt(nil, id) }

func TestPutKeepsTheRulesOfATypedWrite(t *testing.T) {
	f := newFixture(t)
	f.want(f.put(`{"ID":5,"Email":"a"}`, false), nil)
	f.want(f.put(`{"ID":5,"Email":"b","Version":1}`, false), untyped.ErrOccupied)
	f.want(f.put(`{"ID":5,"Email":"b"}`, true), errs.ErrConflict)
	f.want(f.put(`{"ID":5,"Email":"b","Version":1}`, true), nil)
	f.want(f.put(`{"ID":900,"Email":"b"}`, false), errs.ErrExists)
	f.want(f.put(`{"ID":901,"Email":"c","Boss":4}`, false), errs.ErrInvalid)
	f.want(f.put(`{"Email":"c"}`, false), nil) // the refused keys have not moved the counter
	f.wantUsers(user{ID: 5, Email: "b", Version: 2}, user{ID: 6, Email: "c", Version: 1})
}

func TestModifyKeepsTheKeyAndRaisesTheVersion(t *testing.T) {
	f := newFixture(t)
	modify := func(id int64, json string) error {
		_, err := f.entity.Modify(t.Context(), key(id), func([]byte) ([]byte, error) { return f.document(json), nil })
		return err
	}
	f.want(f.put(`{"ID":1,"Email":"a"}`, false), nil)
	f.want(modify(2, `{"ID":2}`), errs.ErrNotFound)
	f.want(modify(1, `{"ID":2,"Version":1}`), errs.ErrInvalid)
	f.want(modify(1, `{"ID":1,"Email":"b","Version":1}`), nil)
	f.wantUsers(user{ID: 1, Email: "b", Version: 2})
}

func TestDeleteCascadesOnlyIfAsked(t *testing.T) {
	f := newFixture(t)
	f.load(false, `{"ID":1,"Email":"a"}`, `{"ID":2,"Email":"b","Boss":1}`)
	keys := [][]byte{key(1), key(7), key(1)}
	_, err := f.entity.Delete(t.Context(), keys, untyped.DeleteOptions{})
	f.want(err, untyped.ErrWouldCascade)
	deleted, err := f.entity.Delete(t.Context(), keys, untyped.DeleteOptions{Cascade: true})
	f.want(err, nil)
	if deleted.Deleted != 1 {
		t.Errorf("counted %d records, want 1", deleted.Deleted)
	}
	f.wantUsers()
}

func TestALoadRefusesOnlyTheDuplicates(t *testing.T) {
	f := newFixture(t)
	_, refused := f.load(false, `{"ID":1,"Email":"a"}`, `{"ID":2,"Email":"a"}`, `{"ID":1,"Email":"b"}`, `{"Email":"b"}`)
	if !slices.Equal(refused, []int{2, 3}) {
		t.Errorf("the first load refused the lines %v, want 2 and 3", refused)
	}
	// The index is no longer empty, so the filter must not answer for it.
	if _, refused := f.load(false, `{"ID":9,"Email":"a"}`); len(refused) != 1 {
		t.Error("the second load took a duplicate")
	}
	f.wantUsers(user{ID: 1, Email: "a"}, user{ID: 3, Email: "b"})
}

func TestUndoRestoresAllButWhatOthersHaveWritten(t *testing.T) {
	f := newFixture(t)
	f.want(f.put(`{"ID":1,"Email":"a"}`, false), nil)
	changes, _ := f.load(true, `{"ID":1,"Email":"b"}`, `{"ID":2,"Email":"a"}`, `{"ID":3,"Email":"c"}`)
	f.wantUsers(user{ID: 1, Email: "b", Version: 2}, user{ID: 2, Email: "a"}, user{ID: 3, Email: "c"})

	f.want(f.put(`{"ID":3,"Email":"d"}`, true), nil)
	left, err := f.entity.Undo(t.Context(), changes)
	f.want(err, nil)
	if left != 1 {
		t.Errorf("left %d records, want 1", left)
	}
	f.wantUsers(user{ID: 1, Email: "a", Version: 1}, user{ID: 3, Email: "d", Version: 1})
}

func TestALoadRefusesAValueThatOnlyALaterRowFrees(t *testing.T) {
	for name, first := range map[string]string{"replace": `{"ID":1,"Email":"b"}`, "insert": `{"ID":3,"Email":"b"}`} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.load(false, `{"ID":1,"Email":"a"}`, `{"ID":2,"Email":"b"}`)
			changes, refused := f.load(true, first, `{"ID":2,"Email":"c"}`)
			if !slices.Equal(refused, []int{1}) {
				t.Errorf("refused the lines %v, want 1", refused)
			}
			_, err := f.entity.Undo(t.Context(), changes)
			f.want(err, nil)
			f.wantUsers(user{ID: 1, Email: "a"}, user{ID: 2, Email: "b"})
		})
	}
}

func TestCheckRefsNamesTheFirstLineWithoutATarget(t *testing.T) {
	f := newFixture(t)
	changes, _ := f.load(false, `{"ID":3,"Email":"a","Boss":1}`, `{"ID":2,"Email":"b","Boss":8}`, `{"ID":1,"Email":"c","Boss":9}`)
	line, err := f.entity.CheckRefs(t.Context(), changes)
	f.want(err, errs.ErrInvalid)
	if line != 2 {
		t.Errorf("got line %d, want 2", line)
	}
}

func TestReadsFailOnceAMigrationHasChangedTheEntity(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	f.want(f.put(`{"ID":1,"Email":"a"}`, false), nil)
	reads := []func() error{
		func() error { return f.entity.Each(ctx, func(untyped.Document) error { return nil }) },
		func() error { return f.entity.Select(ctx, query.Spec{}, func([]untyped.Document) error { return nil }) },
		func() error {
			_, err := f.entity.Get(ctx, [][]byte{key(1)})
			return err
		},
		func() error {
			_, err := f.entity.Count(ctx, query.Spec{})
			return err
		},
	}
	for _, read := range reads {
		f.want(read(), nil)
	}
	drop := func(ctx context.Context, m *migrate.Migration) error { return m.DropIndex(ctx, "users", "Email") }
	f.want(migrate.Run(ctx, f.db, []migrate.Step{{Name: "drop", Run: drop}}), nil)
	for _, read := range reads {
		f.want(read(), errs.ErrSchema)
	}
}
