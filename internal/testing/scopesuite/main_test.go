package scopesuite_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

func TestMain(m *testing.M) { teststores.Main(m) }

func newDB(t *testing.T, store stores.Store, opts ...mapper.Option) *mapper.DB {
	t.Helper()
	db := must(mapper.New(t.Context(), store, opts...))(t)
	t.Cleanup(func() { ok(t, db.Close()) })
	return db
}

func register[T any](t *testing.T, db *mapper.DB, opts ...mapper.RegisterOption) *mapper.Collection[T, int64] {
	t.Helper()
	return must(mapper.Register[T, int64](t.Context(), db, opts...))(t)
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for a call with a result, as in must(call())(t).
func must[T any](result T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		ok(t, err)
		return result
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// fails demands an error of a kind, or none for nil, whose text has a phrase.
func fails(t *testing.T, err, kind error, phrase string) {
	t.Helper()
	if !errors.Is(err, kind) || err != nil && !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got error %v, want %v with %q", err, kind, phrase)
	}
}

// failsQuietly demands an error of a kind that shows nothing of the records that tests put
// outside their scope, whose keys begin with 777 and whose tenant is "theirs".
func failsQuietly(t *testing.T, err, kind error) {
	t.Helper()
	fails(t, err, kind, "")
	if text := err.Error(); strings.Contains(text, "777") || strings.Contains(text, "theirs") {
		t.Fatalf("the error shows a record outside the scope: %v", err)
	}
}
