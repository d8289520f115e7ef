package kv_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

var withKey = mapper.EncryptionKeys(bytes.Repeat([]byte{7}, 32))

func ExampleEncrypted() {
	ctx := context.Background()
	key := bytes.Repeat([]byte{7}, 32) // in a real program, 32 random bytes from a secret store
	db, err := mapper.Open(ctx, "mem:", mapper.EncryptionKeys(key))
	check(err)
	defer db.Close()

	tokens, err := kv.Open[string](ctx, db, "tokens", kv.Encrypted())
	check(err)
	check(tokens.Set(ctx, "ada", "401772"))
	fmt.Println(tokens.Get(ctx, "ada"))
	// Output: 401772 <nil>
}

func checked[T any](value T, err error) T {
	check(err)
	return value
}

// wantEntries demands the entries under a prefix, in the form "a=1 b=2".
func wantEntries[T any](t *testing.T, m *kv.Map[T], prefix, want string) {
	t.Helper()
	var got []string
	for e, err := range m.List(t.Context(), prefix) {
		check(err)
		got = append(got, fmt.Sprint(e.Key, "=", e.Value))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("the entries are %q, want %s", got, want)
	}
}

func TestAnEncryptedMapLeavesOnlyItsKeysInTheFile(t *testing.T) {
	ctx := t.Context()
	path := filepath.Join(t.TempDir(), "app.db")
	db := checked(mapper.Open(ctx, path, withKey))
	m := checked(kv.Open[string](ctx, db, "tokens", kv.Encrypted()))
	check(m.Set(ctx, "readable-key", "hidden-value"))
	check(db.Close())

	db = checked(mapper.Open(ctx, path, withKey))
	withoutOption := checked(kv.Open[string](ctx, db, "tokens"))
	check(withoutOption.Set(ctx, "second", "hidden-value"))
	wantEntries(t, withoutOption, "", "readable-key=hidden-value second=hidden-value")
	check(db.Close())

	file := checked(os.ReadFile(path))
	if bytes.Contains(file, []byte("hidden-value")) || !bytes.Contains(file, []byte("readable-key")) {
		t.Error("the file should have the key and not the value")
	}
}

func TestAnEncryptedMapSwapsCountsListsAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		db := checked(mapper.New(ctx, mock.NewStore(), withKey))
		defer db.Close()
		c := checked(kv.OpenCounters(ctx, db, "hits", kv.Encrypted()))
		checked(c.Add(ctx, "a/2", 2, kv.TTL(time.Minute)))
		checked(c.Add(ctx, "a/2", 3))
		check(c.Set(ctx, "a/1", 1))
		check(c.Set(ctx, "b/1", 9))
		if checked(c.CompareAndSwap(ctx, "a/1", 5, 6)) || !checked(c.CompareAndSwap(ctx, "a/1", 1, 4)) {
			t.Error("only the stored value should be swapped")
		}
		if checked(c.SetIfAbsent(ctx, "a/1", 8)) {
			t.Error("SetIfAbsent replaced a value")
		}
		wantEntries(t, c.Map, "a/", "a/1=4 a/2=5")
		time.Sleep(time.Minute)
		wantEntries(t, c.Map, "a/", "a/1=4")
	})
}

func TestEncryptedNeedsKeys(t *testing.T) {
	db := checked(mapper.Open(t.Context(), "mem:"))
	defer db.Close()
	_, err := kv.Open[string](t.Context(), db, "tokens", kv.Encrypted())
	if err == nil || !strings.Contains(err.Error(), "EncryptionKeys") {
		t.Errorf("got %v, want an error that names EncryptionKeys", err)
	}
}

func TestEncryptedConvertsTheEntriesOfAMap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		store := mock.NewStore()
		before := checked(mapper.New(ctx, store))
		plain := checked(kv.Open[string](ctx, before, "tokens"))
		check(plain.Set(ctx, "ada", "one"))
		check(plain.Set(ctx, "bob", "two", kv.TTL(time.Hour)))
		check(before.Close())

		db := checked(mapper.New(ctx, store.Reopen(), withKey))
		defer db.Close()
		m := checked(kv.Open[string](ctx, db, "tokens", kv.Encrypted()))
		wantEntries(t, m, "", "ada=one bob=two")
		time.Sleep(time.Hour)
		wantEntries(t, m, "", "ada=one")

		keyless := checked(mapper.New(ctx, store.Reopen()))
		defer keyless.Close()
		if _, err := kv.Open[string](ctx, keyless, "tokens"); err == nil || !strings.Contains(err.Error(), "EncryptionKeys") {
			t.Errorf("opening it without keys gave %v, want an error that names EncryptionKeys", err)
		}
	})
}
