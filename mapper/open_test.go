package mapper_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestOpenRefusesBadInput(t *testing.T) {
	ctx := t.Context()
	fails(t, errorOf(mapper.Open(ctx, "")), mapper.ErrInvalid, "empty")
	fails(t, errorOf(mapper.Open(ctx, "nosuch:thing")), mapper.ErrUnsupported, "nosuch")
	fails(t, errorOf(mapper.Open(ctx, t.TempDir())), mapper.ErrInvalid, "directory")
	fails(t, errorOf(mapper.New(ctx, nil)), mapper.ErrInvalid, "nil")
	fails(t, errorOf(mapper.New(ctx, mock.NewStore(), mapper.ReadOnly())), mapper.ErrInvalid, "ReadOnly")

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	fails(t, errorOf(mapper.Open(cancelled, "mem:")), context.Canceled)
	fails(t, errorOf(mapper.New(cancelled, mock.NewStore())), context.Canceled)
}

func TestAFileInUseIsRefusedUntilItIsClosed(t *testing.T) {
	ctx := t.Context()
	path := filepath.Join(t.TempDir(), "app.db")
	fails(t, errorOf(mapper.Open(ctx, path, mapper.Cache(0, 0))), mapper.ErrInvalid, "maxBytes") // and lets go of the file
	db, err := mapper.Open(ctx, path)
	ok(t, err)
	if _, err := mapper.Open(ctx, path); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Fatalf("got error %v, want one that says the file is in use", err)
	}
	ok(t, db.Close())
	db, err = mapper.Open(ctx, "bolt:"+path)
	ok(t, err)
	ok(t, db.Close())
}

func TestATruncatedFileIsCorruptAndLeftAlone(t *testing.T) {
	type holder struct {
		_  struct{} `kv:"entity=holders"`
		ID int      `kv:"key"`
		V  []byte
	}
	ctx := t.Context()
	path := filepath.Join(t.TempDir(), "app.db")
	db, err := mapper.Open(ctx, path)
	ok(t, err)
	ok(t, register[holder, int](t, db).Put(ctx, &holder{ID: 1, V: make([]byte, 1<<20)}))
	ok(t, db.Close())
	for _, size := range []int64{300_000, 10_000, 100} {
		ok(t, os.Truncate(path, size))
		fails(t, errorOf(mapper.Open(ctx, path)), mapper.ErrCorrupt)
		info, err := os.Stat(path)
		ok(t, err)
		if info.Size() != size {
			t.Fatalf("the file has %d bytes, want %d", info.Size(), size)
		}
	}
}
