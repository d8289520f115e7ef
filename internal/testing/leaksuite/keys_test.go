package leaksuite_test

import (
	"encoding/base64"
	"testing"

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
