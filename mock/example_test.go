package mock_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func Example() {
	ctx := context.Background()
	store := mock.NewStore()
	defer store.Close()
	save := &stores.Batch{Writes: []stores.Write{{Space: "users", Key: []byte("ada")}}}

	store.On(mock.Commit).In("users").Fail(errors.New("disk full"))
	fmt.Println(store.Commit(ctx, save))
	fmt.Println(store.Commit(ctx, save))
	fmt.Println(store.Calls())
	// Output:
	// disk full
	// <nil>
	// commit users 1; commit users 1
}

func ExampleRule_FailAfter() {
	ctx := context.Background()
	store := mock.NewStore()
	defer store.Close()

	store.On(mock.Commit).FailAfter(errors.New("connection reset"))
	err := store.Commit(ctx, &stores.Batch{Writes: []stores.Write{{Space: "users", Key: []byte("ada")}}})
	fmt.Println(errors.Is(err, stores.ErrUnknownOutcome))
	fmt.Println(store.Count(ctx, stores.Range{Space: "users"}))
	// Output:
	// true
	// 1 <nil>
}
