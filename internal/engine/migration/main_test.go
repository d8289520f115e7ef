package migration_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

// The digests in journal_test.go depend on the fields and tags of these types.

type oldUser struct {
	_     struct{} `kv:"entity=users"`
	ID    int64    `kv:"key,auto"`
	Email string   `kv:"unique"`
	Town  string
	Tags  []string
	V     int `kv:"version"`
}

type newUser struct {
	_     struct{} `kv:"entity=users,codec=json"`
	ID    int64    `kv:"key,auto"`
	Email string   `kv:"unique"`
	Town  string   `kv:"index"`
	V     int      `kv:"version"`
}

type userTag struct {
	_    struct{} `kv:"entity=tags"`
	ID   int64    `kv:"key,auto"`
	User int64    `kv:"ref=users,ondelete=cascade"`
	Text string
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func equal[V any](t *testing.T, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func open(t *testing.T, store stores.Store) *mapper.DB {
	t.Helper()
	db, err := mapper.New(t.Context(), store)
	ok(t, err)
	return db
}

func coreOf(db *mapper.DB) *core.DB { return (*engine.DB)(db).Core() }

// seed stores n users, with the keys from 1 and two tags each.
func seed(t *testing.T, store stores.Store, n int) *mapper.DB {
	t.Helper()
	db := open(t, store)
	users, err := mapper.Register[oldUser, int64](t.Context(), db)
	ok(t, err)
	for i := range n {
		ok(t, users.Put(t.Context(), &oldUser{Email: fmt.Sprint("e", i), Town: "Oslo", Tags: []string{"a", "b"}}))
	}
	return db
}

func list[V any](t *testing.T, db *mapper.DB) []*V {
	t.Helper()
	c, err := mapper.Register[V, int64](t.Context(), db)
	ok(t, err)
	all, err := c.Where().List(t.Context())
	ok(t, err)
	return all
}

func verify(t *testing.T, db *mapper.DB) {
	t.Helper()
	problems, err := db.Verify(t.Context())
	ok(t, err)
	equal(t, problems, nil)
}

func modelOf[V any](t *testing.T) *schema.Model {
	t.Helper()
	model, err := schema.Build(reflect.TypeFor[V](), nil)
	ok(t, err)
	return model
}

// splitTags makes a record of each of a user's tags. It lets edit change both kinds of result.
func splitTags(t *testing.T, edit func(*newUser, *userTag)) migration.Transform {
	t.Helper()
	split := func(old, next mem.Pointer, add func(mem.Pointer) error) error {
		user := mem.As[newUser](next)
		for _, text := range mem.As[oldUser](old).Tags {
			tag := &userTag{User: user.ID, Text: text}
			edit(user, tag)
			if err := add(mem.Of(tag)); err != nil {
				return err
			}
		}
		return nil
	}
	return migration.Transform{Old: modelOf[oldUser](t), New: modelOf[newUser](t), Child: modelOf[userTag](t), Func: split}
}

func noEdit(*newUser, *userTag) {}

func noReport(string, string, int, int) {}

func noWrite(context.Context) error { return nil }

// begin starts the step "s", or returns to it.
func begin(t *testing.T, db *mapper.DB) *migration.Migrator {
	t.Helper()
	m, err := migration.NewMigrator(t.Context(), coreOf(db))
	ok(t, err)
	ok(t, m.Begin(t.Context(), "s", noReport))
	return m
}
