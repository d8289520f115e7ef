package main

import (
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestANewSQLiteStoreIgnoresTheLogOfADeletedFile(t *testing.T) {
	dir := t.TempDir()
	old := filepath.Join(dir, "old.sqlite")
	path := filepath.Join(dir, "new.sqlite")
	db, err := sql.Open("sqlite", old)
	if err != nil {
		t.Fatal(err)
	}
	_, err = db.ExecContext(t.Context(), "PRAGMA journal_mode = WAL; CREATE TABLE users (id); INSERT INTO users VALUES (1)")
	log, unread := os.ReadFile(old + "-wal")
	if err := errors.Join(err, unread, db.Close(), os.WriteFile(path+"-wal", log, 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{
		{"import", "testdata/notes.jsonl"},
		{"get", "notes", "1"},
	} {
		out, err := exec.CommandContext(t.Context(), "kvmap", append(args, "--store", "sqlite:"+path)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v: %s", args[0], err, out)
		}
	}
}
