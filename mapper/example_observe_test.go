package mapper_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

// scanFinder prints the queries that no index serves.
type scanFinder struct{}

func (scanFinder) Start(ctx context.Context, _ mapper.Event) context.Context { return ctx }

func (scanFinder) End(_ context.Context, e mapper.Event) {
	if e.FullScan {
		fmt.Printf("%s read %d records for %d: %s\n", e.Op, e.Scanned, e.Returned, e.Plan)
	}
}

func ExampleObserve() {
	type Pet struct {
		_    struct{} `kv:"entity=pets"`
		ID   int      `kv:"key"`
		Name string
	}
	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:", mapper.Observe(scanFinder{}))
	if err != nil {
		log.Fatal(err)
	}
	pets, err := mapper.Register[Pet, int](ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	if err := pets.Put(ctx, &Pet{ID: 1, Name: "Rex"}, &Pet{ID: 2, Name: "Tom"}); err != nil {
		log.Fatal(err)
	}
	if _, err := pets.Where(mapper.Eq("Name", "Tom")).List(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(db.Close())
	// Output:
	// list read 2 records for 1: pets: scan all records; filter
	// <nil>
}

func ExampleLogger() {
	db, err := mapper.Open(context.Background(), "mem:", mapper.Logger(slog.Default()))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
}

func ExampleSlowCalls() {
	db, err := mapper.Open(context.Background(), "mem:", mapper.Logger(slog.Default()), mapper.SlowCalls(50*time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
}
