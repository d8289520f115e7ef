package watchsuite_test

import (
	"context"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
)

// stamped gets its tags from each test.
type stamped struct {
	_       struct{} `kv:"entity=notes"`
	ID      int64    `kv:"key"`
	A, B    time.Time
	Pointer *time.Time
	List    []struct{ At time.Time }
	Inner   struct{ N int }
}

func registerStamped(t *testing.T, db *mapper.DB, fieldsAndTags ...string) error {
	var opts []mapper.RegisterOption
	for i := 0; i < len(fieldsAndTags); i += 2 {
		opts = append(opts, mapper.Tag(fieldsAndTags[i], fieldsAndTags[i+1]))
	}
	_, err := mapper.Register[stamped, int64](t.Context(), db, opts...)
	return err
}

func TestMisplacedTagsAreRefused(t *testing.T) {
	db := newDB(t, mock.NewStore())
	for says, tags := range map[string][]string{
		"created needs a time.Time":           {"Pointer", "created"},
		"updated does not work inside a list": {"List.At", "updated"},
		"field A has created already":         {"A", "created", "B", "created"},
		"has no log of its own":               {"Inner._", "changes"},
	} {
		fails(t, registerStamped(t, db, tags...), mapper.ErrInvalid, says)
	}
	type key struct {
		At time.Time `kv:"created"`
	}
	type event struct {
		_   struct{} `kv:"entity=events"`
		Key key      `kv:"key"`
	}
	_, err := mapper.Register[event, key](t.Context(), db)
	fails(t, err, mapper.ErrInvalid, "cannot be part of the key")
}

func TestRegisterOnlyAddsToTheTags(t *testing.T) {
	store := mock.NewStore()
	db := newDB(t, store)
	ok(t, registerStamped(t, db))
	ok(t, registerStamped(t, db, "A", "created", "_", "changes=1h"))
	log := entryOf(t, store).Log
	ok(t, registerStamped(t, db, "_", "changes=1h30m"))
	ok(t, registerStamped(t, db, "_", "changes=1s"))
	e := entryOf(t, store)
	equal(t, []string{e.Created, e.ChangesTag(), e.Log}, []string{"A", "changes=1h30m", log})

	fails(t, registerStamped(t, db, "B", "created"), mapper.ErrSchema, "the stored created field is A")
	fails(t, registerStamped(t, db, "A", "updated"), mapper.ErrSchema, "with another of the tags")
}

func TestTimestampsFollowTheirFieldsThroughMigrations(t *testing.T) {
	store := mock.NewStore()
	db := newDB(t, store)
	ok(t, registerStamped(t, db, "A", "created", "B", "updated"))
	ok(t, migrate.Run(t.Context(), db, step(func(ctx context.Context, m *migrate.Migration) error {
		if err := m.RenameField(ctx, "notes", "A", "Born"); err != nil {
			return err
		}
		return m.DropField(ctx, "notes", "B")
	})))
	e := entryOf(t, store)
	equal(t, []string{e.Created, e.Updated}, []string{"Born", ""})
}
