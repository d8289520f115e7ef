package vold_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/vold"
)

func TestEncryptHidesValuesAndKeepsLookups(t *testing.T) {
	path := filepath.Join(t.TempDir(), "vold.db")
	db, err := mapper.Open(t.Context(), path, mapper.EncryptionKeys(bytes.Repeat([]byte{7}, 32)))
	ok(t, err)
	handler, err := vold.New(t.Context(), db, vold.Config{Encrypt: true})
	ok(t, err)
	c := caller{T: t, handler: handler, from: "127.0.0.1"}
	c.send("PUT /a?k1=hidden1&k2=hidden2&readable=hidden3", "POST /a?k1", "DELETE /a?k2")
	c.finds("/a/b?k1", "/a/:k1=hidden1")
	c.finds("/a?k...", "/a/:k1=hidden1")
	c.reports("vold_keys 2, vold_store_up 1")
	ok(t, db.Close())

	file, err := os.ReadFile(path)
	ok(t, err)
	if bytes.Contains(file, []byte("hidden")) || !bytes.Contains(file, []byte("readable")) {
		t.Error("the file should have the names and not the values")
	}
}
