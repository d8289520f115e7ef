package mapper_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestOpenRefusesBadInput(t *testing.T) {
	ctx := t.Context()
	fails(t, errorOf(mapper.Open(ctx, "")), mapper.ErrInvalid, "empty")
	fails(t, errorOf(mapper.Open(ctx, "nosuch:thing")), mapper.ErrUnsupported, "nosuch")
	fails(t, errorOf(mapper.Open(ctx, t.TempDir())), mapper.ErrInvalid, "directory")
	fails(t, errorOf(mapper.New(ctx, nil)), mapper.ErrInvalid, "nil")
	fails(t, errorOf(mapper.New(ctx, mock.NewStore(), mapper.ReadOnly())), mapper.ErrInvalid, "ReadOnly")

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	fails(t, errorOf(mapper.Open(cancelled, "mem:")), context.Canceled)
	fails(t, errorOf(mapper.New(cancelled, mock.NewStore())), context.Canceled)
}

func TestAFileInUseIsRefusedUntilItIsClosed(t *testing.T) {
	ctx := t.Context()
	path := filepath.Join(t.TempDir(), "app.db")
	fails(t, errorOf(mapper.Open(ctx, path, mapper.Cache(0, 0))), mapper.ErrInvalid, "maxBytes") // and lets go of the file
	db, err := mapper.Open(ctx, path)
	ok(t, err)
	if _, err := mapper.Open(ctx, path); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Fatalf("got error %v, want one that says the file is in use", err)
	}
	ok(t, db.Close())
	db, err = mapper.Open(ctx, "bolt:"+path)
	ok(t, err)
	ok(t, db.Close())
}

func TestATruncatedFileIsCorruptAndLeftAlone(t *testing.T) {
	ctx := t.Context()
	path := filepath.Join(t.TempDir(), "app.db")
	db, err := mapper.Open(ctx, path)
	ok(t, err)
	ok(t, register[holder[[]byte], int](t, db).Put(ctx, &holder[[]byte]{ID: 1, V: make([]byte, 1<<20)}))
	ok(t, db.Close())
	for _, size := range []int64{300_000, 10_000, 100} {
		ok(t, os.Truncate(path, size))
		fails(t, errorOf(mapper.Open(ctx, path)), mapper.ErrCorrupt)
		info, err := os.Stat(path)
		ok(t, err)
		wantEqual(t, info.Size(), size)
	}
}

// everyCall makes each kind of call with ctx. The person was read beforehand.
func everyCall(ctx context.Context, db *mapper.DB, people *mapper.Collection[person, int64], read *person) map[string]error {
	var streamed error
	for _, streamed = range people.Where().All(ctx) {
		break
	}
	nothing := func(context.Context) error { return nil }
	return map[string]error{
		"Register":        errorOf(mapper.Register[holder[int], int](ctx, db)),
		"Get":             errorOf(people.Get(ctx, read.ID)),
		"GetMany":         errorOf(people.GetMany(ctx, []int64{read.ID})),
		"GetMany of none": errorOf(people.GetMany(ctx, nil)),
		"Put":             people.Put(ctx, &person{}),
		"Insert":          people.Insert(ctx, &person{}),
		"Delete":          people.Delete(ctx, read.ID),
		"Modify":          errorOf(people.Modify(ctx, read.ID, func(*person) error { return nil })),
		"Import":          errorOf(people.Import(ctx, generated(3, func(int) *person { return &person{} }))),
		"List":            errorOf(people.Where().List(ctx)),
		"All":             streamed,
		"lazy Get":        errorOf(read.Addresses.Get(ctx)),
		"Update":          db.Update(ctx, nothing),
		"View":            db.View(ctx, nothing),
	}
}

func TestACancelledContextAndAClosedDBFailEveryCall(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		people := populate(t, db)
		ada := fetch(t, people, 1)
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		for name, err := range everyCall(cancelled, db, people, ada) {
			t.Run("cancelled "+name, func(t *testing.T) { fails(t, err, context.Canceled) })
		}
		wantCount(t, people, 3)
		ok(t, db.Close())
		for name, err := range everyCall(t.Context(), db, people, ada) {
			t.Run("closed "+name, func(t *testing.T) { fails(t, err, mapper.ErrClosed) })
		}
	})
}
