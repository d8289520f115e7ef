// Package moving_test builds the programs of docs/moving.md, and runs them on files that bbolt
// and bolthold have written. It is in this module because the main one does not require bolthold.
package moving_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/timshannon/bolthold"
	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/mapper"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// program is the guide's move.go with one of its main.go files.
type program string

func build(t *testing.T, heading string) program {
	guide := string(must(os.ReadFile("../../docs/moving.md")))
	dir := t.TempDir()
	args := []string{"build", "-o", filepath.Join(dir, "move")}
	for name, heading := range map[string]string{"move.go": "move.go", "main.go": heading} {
		_, section, _ := strings.Cut(guide, "\n## "+heading+"\n")
		_, code, _ := strings.Cut(section, "```go\n")
		code, _, _ = strings.Cut(code, "```")
		check(os.WriteFile(filepath.Join(dir, name), []byte(code), 0o600))
		args = append(args, filepath.Join(dir, name))
	}
	if out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return program(args[2])
}

// run moves old.db in a directory to app.db. It checks the output, and that it leaves old.db
// as it was and no draft.
func (p program) run(t *testing.T, dir string, succeeds bool, want string) {
	t.Helper()
	before := must(os.ReadFile(filepath.Join(dir, "old.db")))
	cmd := exec.CommandContext(t.Context(), string(p), "old.db", "app.db")
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if (err == nil) != succeeds || !strings.Contains(string(out), want) {
		t.Fatalf("want %q, got (%v):\n%s", want, err, out)
	}
	if !bytes.Equal(before, must(os.ReadFile(filepath.Join(dir, "old.db")))) {
		t.Error("the old file has changed")
	}
	if drafts := must(filepath.Glob(filepath.Join(dir, "moving-*"))); len(drafts) > 0 {
		t.Errorf("it left %v", drafts)
	}
}

func update(dir string, write func(*bbolt.Tx) error) {
	db := must(bbolt.Open(filepath.Join(dir, "old.db"), 0o600, nil))
	check(errors.Join(db.Update(write), db.Close()))
}

func userKey(id uint64) []byte { return binary.BigEndian.AppendUint64(nil, id) }

const lastUser = 9000

// writeUsers writes the file of the guide's first example, in which the last users are deleted.
func writeUsers(t *testing.T, users uint64) (dir string) {
	dir = t.TempDir()
	update(dir, func(tx *bbolt.Tx) error {
		b := must(tx.CreateBucket([]byte("users")))
		byEmail := must(tx.CreateBucket([]byte("users_by_email")))
		for range users {
			id := must(b.NextSequence())
			email := fmt.Sprintf("u%05d@example.com", id)
			check(b.Put(userKey(id), fmt.Appendf(nil, `{"email":%q,"created":"2024-05-06T07:08:09Z"}`, email)))
			check(byEmail.Put([]byte(email), userKey(id)))
		}
		settings := must(tx.CreateBucket([]byte("settings")))
		return errors.Join(b.SetSequence(lastUser), settings.Put([]byte("theme"), []byte("dark")), settings.Put([]byte("motto"), nil))
	})
	return dir
}

type user struct {
	_       struct{} `kv:"entity=users"`
	ID      uint64   `kv:"key,auto"`
	Email   string   `kv:"unique"`
	Created time.Time
}

var created = time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC)

func TestAHandWrittenFile(t *testing.T) {
	move := build(t, "A hand-written bbolt file")

	t.Run("moves with its sequence, and only once", func(t *testing.T) {
		ctx := t.Context()
		dir := writeUsers(t, 5000)
		guide := string(must(os.ReadFile("../../docs/moving.md")))
		_, output, _ := strings.Cut(guide, "$ go run ./move old.db app.db\n")
		output, _, _ = strings.Cut(output, "```")
		move.run(t, dir, true, output)

		db := must(mapper.Open(ctx, filepath.Join(dir, "app.db")))
		users := must(mapper.Register[user, uint64](ctx, db))
		if u := must(users.Where(mapper.Eq("Email", "u04999@example.com")).First(ctx)); u.ID != 4999 || !u.Created.Equal(created) {
			t.Errorf("got %+v", u)
		}
		next := &user{Email: "new@example.com"}
		check(users.Insert(ctx, next))
		if next.ID <= lastUser {
			t.Errorf("the next key is %d, which a deleted user had", next.ID)
		}
		check(db.Close())

		before := must(os.ReadFile(filepath.Join(dir, "app.db")))
		move.run(t, dir, false, "app.db exists")
		if !bytes.Equal(before, must(os.ReadFile(filepath.Join(dir, "app.db")))) {
			t.Error("a second run has changed the new file")
		}
	})

	for _, bad := range []struct {
		key         []byte
		value, want string
	}{
		{userKey(11), `{"email":"a@example.com","age":3}`, `unknown field "age"`},
		{userKey(11), `{"email":"u00001@example.com"}`, "Email"},
		{userKey(0), `{"email":"a@example.com"}`, "a key cannot be zero"},
		{append(userKey(3), 'x'), `{"email":"a@example.com"}`, "11 entries have become 10 records"},
	} {
		t.Run("fails whole, and runs again: "+bad.want, func(t *testing.T) {
			dir := writeUsers(t, 10)
			update(dir, func(tx *bbolt.Tx) error { return tx.Bucket([]byte("users")).Put(bad.key, []byte(bad.value)) })
			move.run(t, dir, false, bad.want)
			update(dir, func(tx *bbolt.Tx) error { return tx.Bucket([]byte("users")).Delete(bad.key) })
			move.run(t, dir, true, "users: 10 records")
		})
	}

	t.Run("refuses a nested bucket", func(t *testing.T) {
		dir := writeUsers(t, 1)
		update(dir, func(tx *bbolt.Tx) error {
			_, err := tx.Bucket([]byte("settings")).CreateBucket([]byte("acme"))
			return err
		})
		move.run(t, dir, false, `settings "acme": this is a nested bucket`)
	})
}

// Item has the tags of both libraries.
type Item struct {
	_        struct{} `kv:"entity=items"`
	ID       uint64   `boltholdKey:"ID" kv:"key,auto"`
	SKU      string   `boltholdUnique:"SKU" kv:"unique"`
	Category string   `boltholdIndex:"Category" kv:"index"`
	Tags     []string `boltholdSliceIndex:"Tags" kv:"index"`
	Added    time.Time
}

// writeItems writes 300 items and deletes the last. It returns the rest, as bolthold reads them.
func writeItems(t *testing.T) (dir string, items []*Item) {
	dir = t.TempDir()
	store := must(bolthold.Open(filepath.Join(dir, "old.db"), 0o600, nil))
	check(store.Bolt().Update(func(tx *bbolt.Tx) error {
		for i := range 300 {
			item := &Item{SKU: fmt.Sprint("sku", i), Category: fmt.Sprint("c", i%7), Tags: []string{"all", fmt.Sprint(i % 3)}, Added: created}
			check(store.TxInsert(tx, bolthold.NextSequence(), item))
		}
		return store.TxDelete(tx, uint64(300), &Item{})
	}))
	check(errors.Join(store.Find(&items, nil), store.Close()))
	slices.SortFunc(items, func(a, b *Item) int { return int(a.ID) - int(b.ID) })
	return dir, items
}

func TestABoltholdFileMovesWithItsKeysAndSequence(t *testing.T) {
	ctx := t.Context()
	dir, want := writeItems(t)
	build(t, "A bolthold file").run(t, dir, true, "Item: 299 records")

	db := must(mapper.Open(ctx, filepath.Join(dir, "app.db")))
	defer db.Close()
	items := must(mapper.Register[Item, uint64](ctx, db))
	if got := must(items.Where(mapper.Contains("Tags", "all")).OrderBy("ID").List(ctx)); !reflect.DeepEqual(got, want) {
		t.Errorf("the %d items differ from bolthold's %d", len(got), len(want))
	}
	next := &Item{SKU: "new"}
	check(items.Insert(ctx, next))
	if next.ID <= 300 {
		t.Errorf("the next key is %d, which a deleted item had", next.ID)
	}
}

func TestOpenRefusesTheOldFileAndPointsToTheGuide(t *testing.T) {
	itemsDir, _ := writeItems(t)
	for _, dir := range []string{writeUsers(t, 10), itemsDir} {
		path := filepath.Join(dir, "old.db")
		before := must(os.ReadFile(path))
		for _, opts := range [][]mapper.Option{nil, {mapper.ReadOnly()}} {
			_, err := mapper.Open(t.Context(), path, opts...)
			if !errors.Is(err, mapper.ErrInvalid) || !strings.Contains(err.Error(), "docs/moving.md") {
				t.Errorf("got %v", err)
			}
		}
		if !bytes.Equal(before, must(os.ReadFile(path))) || len(must(os.ReadDir(dir))) != 1 {
			t.Errorf("%s has changed", dir)
		}
	}
}
