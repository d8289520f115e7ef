package spaces_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func storeWithOneUser(t *testing.T) *mock.Store {
	t.Helper()
	store := mock.NewStore()
	writes := []stores.Write{{Space: "users", Key: []byte("a"), Value: []byte("v")}}
	if err := store.Commit(t.Context(), &stores.Batch{Writes: writes}); err != nil {
		t.Fatal(err)
	}
	return store
}

func TestHasRecordsUntilDropped(t *testing.T) {
	store := storeWithOneUser(t)
	for _, want := range []bool{true, false} {
		has, err := spaces.HasRecords(t.Context(), store, "users")
		if err != nil || has != want {
			t.Fatalf("got %t, %v, want %t", has, err, want)
		}
		if err := spaces.Drop(t.Context(), store, []string{"absent", "users"}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFailedReadIsNoEmptySpace(t *testing.T) {
	store := storeWithOneUser(t)
	store.On().Fail(nil)
	if _, err := spaces.HasRecords(t.Context(), store, "users"); !errors.Is(err, mock.ErrInjected) {
		t.Fatalf("got %v", err)
	}
}

func TestTotalIsNeverBelowDone(t *testing.T) {
	var got []string
	report := spaces.Report(func(phase, entity string, done, total int) {
		got = append(got, fmt.Sprintf("%s %s %d/%d", phase, entity, done, total))
	})
	progress, err := report.Start(t.Context(), storeWithOneUser(t), "moving", "people", "users")
	if err != nil {
		t.Fatal(err)
	}
	progress.Add(0)
	progress.Add(2)
	if want := []string{"moving people 0/1", "moving people 2/2"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}
