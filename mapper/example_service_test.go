package mapper_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func ExampleDB_Ping() {
	ctx := context.Background()
	store := mock.NewStore()
	db, err := mapper.New(ctx, store)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(db.Ping(ctx))

	store.On().WithBookkeeping().Fail(mapper.ErrUnavailable)
	fmt.Println(errors.Is(db.Ping(ctx), mapper.ErrUnavailable))
	fmt.Println(db.Close())
	// Output:
	// <nil>
	// true
	// <nil>
}

func ExampleDB_Backup() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "backups")
	if err != nil {
		log.Fatal(err)
	}
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}

	path := filepath.Join(dir, "monday.db")
	fmt.Println(db.Backup(ctx, path))
	fmt.Println(errors.Is(db.Backup(ctx, path), mapper.ErrExists))

	restored, err := mapper.Open(ctx, path)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(errors.Join(restored.Close(), db.Close(), os.RemoveAll(dir)))
	// Output:
	// <nil>
	// true
	// <nil>
}
