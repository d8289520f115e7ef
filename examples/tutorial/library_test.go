package main

import (
	"errors"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestAFailedLoanLeavesTheBookOnTheShelf(t *testing.T) {
	ctx := t.Context()
	store := mock.NewStore()
	db, err := mapper.New(ctx, store)
	must(t, err)
	defer db.Close()
	library, err := NewLibrary(ctx, db)
	must(t, err)
	must(t, library.books.Insert(ctx, &Book{ID: 1, Title: "Emma", OnShelf: 1}))

	diskFull := errors.New("disk full")
	store.On(mock.Commit).Fail(diskFull) // the next commit fails
	if err := library.Lend(ctx, 1, "ada"); !errors.Is(err, diskFull) {
		t.Fatalf("got %v, want %v", err, diskFull)
	}
	must(t, library.Lend(ctx, 1, "bob")) // the only copy is still there
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
