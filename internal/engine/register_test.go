package engine_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/testing/enginetest"
	"github.com/kvmap/kvmap/mock"
)

type unnamedItem struct {
	ID int64 `kv:"key"`
}

func TestRegisterReadsNoEntryOfAnUnrelatedEntity(t *testing.T) {
	store := mock.NewStore()
	db := engine.New(store)
	keysRead := func(i int) (keys int) {
		store.ResetCalls()
		tags := map[string]string{"_": fmt.Sprint("entity=items", i)}
		_, err := db.Register(t.Context(), reflect.TypeFor[unnamedItem](), reflect.TypeFor[int64](), tags)
		enginetest.Want(t, err, nil)
		for _, call := range store.AllCalls() {
			if call.Op == mock.Get {
				keys += call.Keys
			}
		}
		return keys
	}
	first := keysRead(0)
	for i := 1; i < 20; i++ {
		if got := keysRead(i); got != first {
			t.Fatalf("entity %d took %d keys, and the first %d", i, got, first)
		}
	}
}
