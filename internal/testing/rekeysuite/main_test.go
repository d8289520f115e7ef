package rekeysuite_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

func TestMain(m *testing.M) { teststores.Main(m) }

var (
	oldKey = bytes.Repeat([]byte{1}, 32)
	newKey = bytes.Repeat([]byte{2}, 32)

	encrypt = mapper.Tag("_", "encrypt")
	unique  = mapper.Tag("Email", "unique")
	changes = mapper.Tag("_", "changes")
)

// mark is in every value that must not show.
const mark = "xyzzy"

type patient struct {
	_       struct{} `kv:"entity=patients"`
	ID      int64    `kv:"key,auto"`
	Email   string
	Visits  int
	Version int       `kv:"version"`
	Updated time.Time `kv:"updated"`
	Expires time.Time `kv:"expires"`
}

type patients = mapper.Collection[patient, int64]

func email(i int) string { return fmt.Sprintf("%s%d@example.com", mark, i) }

func open(t *testing.T, store stores.Store, keys ...[]byte) *mapper.DB {
	t.Helper()
	var opts []mapper.Option
	if len(keys) > 0 {
		opts = append(opts, mapper.EncryptionKeys(keys...))
	}
	return must(mapper.New(t.Context(), store, opts...))(t)
}

func register(t *testing.T, db *mapper.DB, tags ...mapper.RegisterOption) *patients {
	t.Helper()
	return must(mapper.Register[patient, int64](t.Context(), db, tags...))(t)
}

// fill inserts n patients, and returns them as text.
func fill(t *testing.T, c *patients, n int) string {
	t.Helper()
	all := make([]*patient, n)
	for i := range all {
		all[i] = &patient{Email: email(i), Expires: time.Now().Add(time.Duration(24+i) * time.Hour)}
	}
	for some := range slices.Chunk(all, 20) { // which fit a commit of etcd
		ok(t, c.Insert(t.Context(), some...))
	}
	return text(t, c)
}

func text(t *testing.T, c *patients) string {
	t.Helper()
	var b strings.Builder
	for _, p := range must(c.Where().List(t.Context()))(t) {
		fmt.Fprintln(&b, p.ID, p.Email, p.Visits, p.Version, p.Updated.UnixNano(), p.Expires.UnixNano())
	}
	return b.String()
}

// requireIntact demands the records of fill, and sound indexes.
func requireIntact(t *testing.T, db *mapper.DB, c *patients, want string) {
	t.Helper()
	if got := text(t, c); got != want {
		t.Fatalf("got\n%swant\n%s", got, want)
	}
	must(c.Where(mapper.Eq("Email", email(1))).First(t.Context()))(t)
	if problems := must(db.Verify(t.Context()))(t); len(problems) > 0 {
		t.Fatal(problems)
	}
}

// requireShown demands that the mark is, or is not, anywhere in the store.
func requireShown(t *testing.T, store stores.Store, want bool) {
	t.Helper()
	shownIn := ""
	for _, space := range must(store.Spaces(t.Context()))(t) {
		ok(t, txn.Each(t.Context(), store, stores.Range{Space: space}, func(e stores.Entry) error {
			if bytes.Contains(e.Key, []byte(mark)) || bytes.Contains(e.Value, []byte(mark)) {
				shownIn = space
			}
			return nil
		}))
	}
	if (shownIn != "") != want {
		t.Fatalf("values are in clear in %q, want any: %t", shownIn, want)
	}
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

// fails demands an error of a kind, whose text has a phrase.
func fails(t *testing.T, err, kind error, phrase string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got error %v, want %v with %q", err, kind, phrase)
	}
}
