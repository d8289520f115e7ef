package mapper_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func ExamplePartialError() {
	type Seat struct {
		_    struct{} `kv:"entity=seats"`
		Name string   `kv:"key"`
	}
	ctx := context.Background()
	db, err := mapper.New(ctx, mock.NewShardedStore())
	if err != nil {
		log.Fatal(err)
	}
	seats, err := mapper.Register[Seat, string](ctx, db)
	if err == nil {
		err = seats.Insert(ctx, &Seat{Name: "1B"})
	}
	if err != nil {
		log.Fatal(err)
	}

	err = seats.Insert(ctx, &Seat{Name: "1A"}, &Seat{Name: "1B"}, &Seat{Name: "1C"})
	if partial, ok := errors.AsType[*mapper.PartialError](err); ok {
		for _, failed := range partial.Failed {
			fmt.Println(failed.Key, failed.Err)
		}
	}
	fmt.Println(seats.Where().Count(ctx))
	// Output:
	// 1B already exists
	// 3 <nil>
}
