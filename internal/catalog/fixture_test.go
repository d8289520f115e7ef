package catalog_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	_ "github.com/kvmap/kvmap/codec/json"
	_ "github.com/kvmap/kvmap/codec/msgpack"
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/gotype/schema"
)

type address struct{ City, Street string }

// user has no tags on its fields: each test adds those that it needs.
type user struct {
	_     struct{} `kv:"entity=users"`
	ID    int64
	Email string
	Team  int64
	Rev   int
	Edits int
	Ends  time.Time
	Home  address
}

// slimUser is the user of a program that knows fewer fields.
type slimUser struct {
	_     struct{} `kv:"entity=users"`
	ID    int64
	Email string
}

type team struct {
	_    struct{} `kv:"entity=teams"`
	ID   int64
	Name string
	Ends time.Time
}

// tags are struct tags by field name.
type tags map[string]string

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func fails(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q with %q", err, kind, text)
	}
}

// declare returns the entity of a program with the type T. Its key is ID, unless
// the tags say otherwise.
func declare[T any](t *testing.T, added tags) *catalog.Entity {
	t.Helper()
	all := map[string]string{"ID": "key"}
	for field, tag := range added {
		all[field] = tag
		if tag == "" {
			delete(all, field)
		}
	}
	model, err := schema.Build(reflect.TypeFor[T](), all)
	ok(t, err)
	return model.Entity
}

// register returns the entry after such a program has been the first to register.
func register[T any](t *testing.T, added tags) *catalog.Entity {
	t.Helper()
	declared := declare[T](t, added)
	return merge(t, &catalog.Entity{Name: declared.Name}, declared).Entity
}

func merge(t *testing.T, stored, declared *catalog.Entity) catalog.Merged {
	t.Helper()
	merged, err := catalog.Merge(stored, declared)
	ok(t, err)
	return merged
}

func mergeError(stored, declared *catalog.Entity) error {
	_, err := catalog.Merge(stored, declared)
	return err
}
