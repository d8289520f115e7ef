package leaksuite_test

import (
	"context"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

type note struct {
	_    struct{} `kv:"entity=notes,encrypt,changes"`
	ID   int64    `kv:"key,auto"`
	Text string   `kv:"unique"`
}

func openNotes(t *testing.T, store *mock.Store, keys ...[]byte) (*mapper.DB, *mapper.Collection[note, int64]) {
	t.Helper()
	db := must(mapper.New(t.Context(), store.Reopen(), mapper.EncryptionKeys(keys...)))(t)
	t.Cleanup(func() { ok(t, db.Close()) })
	return db, must(mapper.Register[note, int64](t.Context(), db))(t)
}

func TestAPageCursorIsAuthenticatedAndSurvivesAChangeOfKeys(t *testing.T) {
	ctx := t.Context()
	store := mock.NewStore()
	_, notes := openNotes(t, store, firstKey)
	ok(t, notes.Put(ctx, &note{Text: "b"}, &note{Text: "a"}))
	_, cursor, err := notes.Where().OrderBy("Text").Page(ctx, "", 1)
	ok(t, err)

	_, notes = openNotes(t, store, secondKey, firstKey)
	byText := notes.Where().OrderBy("Text")
	page, _, err := byText.Page(ctx, cursor, 1)
	ok(t, err)
	equal(t, page[0].Text, "b")
	fails(t, notes.Put(ctx, &note{Text: "a"}), mapper.ErrExists)

	_, _, err = notes.Where().OrderBy("-Text").Page(ctx, cursor, 1)
	fails(t, err, mapper.ErrInvalid)
	raw := must(base64.RawURLEncoding.DecodeString(cursor))(t)
	for i := range raw {
		raw[i] ^= 1
		_, _, err = byText.Page(ctx, base64.RawURLEncoding.EncodeToString(raw), 1)
		fails(t, err, mapper.ErrInvalid)
		raw[i] ^= 1
		_, _, err = byText.Page(ctx, base64.RawURLEncoding.EncodeToString(raw[:i+1])+"AA", 1)
		fails(t, err, mapper.ErrInvalid)
	}
}

func TestAChangeUnderADroppedKeyEndsAWatch(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	store := mock.NewStore()
	_, notes := openNotes(t, store, firstKey)
	from := must(notes.Position(ctx))(t)
	ok(t, notes.Put(ctx, &note{Text: "a"}))
	db, notes := openNotes(t, store, secondKey, firstKey)
	ok(t, db.Rekey(ctx))
	firstChange := func(c *mapper.Collection[note, int64]) (mapper.Change[note, int64], error) {
		for change, err := range c.Watch(ctx, from) {
			return change, err
		}
		return mapper.Change[note, int64]{}, ctx.Err()
	}
	equal(t, must(firstChange(notes))(t).New.Text, "a")

	_, notes = openNotes(t, store, secondKey)
	equal(t, must(notes.Where(mapper.Eq("Text", "a")).Count(ctx))(t), 1)
	_, err := firstChange(notes)
	fails(t, err, mapper.ErrSchema)
	equal(t, strings.Contains(err.Error(), "encryption key"), true)
}
