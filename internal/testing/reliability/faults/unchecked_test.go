package faults

import (
	"context"
	"errors"
	"testing"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

// One of two keys has a value at every moment, yet a run can find neither.
func TestAnErrorFromReadsThatCouldNotBeCheckedDoesNotCount(t *testing.T) {
	outside := t.Context()
	store := mock.NewStore()
	db, err := mapper.New(outside, store)
	if err != nil {
		t.Fatal(err)
	}
	s, err := startScoreboard(outside, db, false)
	if err != nil || s.scores.Set(outside, "b", 1) != nil {
		t.Fatal("cannot start: ", err)
	}
	err = db.Update(outside, func(ctx context.Context) error {
		if _, err := s.scores.Get(ctx, "a"); !errors.Is(err, kv.ErrNotFound) {
			return err
		}
		if err := errors.Join(s.scores.Set(outside, "a", 1), s.scores.Delete(outside, "b")); err != nil {
			t.Error(err)
		}
		store.On(mock.Commit).Fail(nil)
		_, err := s.scores.Get(ctx, "b")
		return err
	})
	if !errors.Is(err, mock.ErrInjected) || errors.Is(err, kv.ErrNotFound) {
		t.Errorf("got %q, want an error that matches the store's, and not ErrNotFound", err)
	}
}
