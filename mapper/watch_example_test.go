package mapper_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/mapper"
)

type watchedTask struct {
	_      struct{} `kv:"entity=tasks,changes=24h"`
	Name   string   `kv:"key"`
	Status string
}

func openTasks(ctx context.Context) (*mapper.DB, *mapper.Collection[watchedTask, string]) {
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	tasks, err := mapper.Register[watchedTask, string](ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	if err := tasks.Put(ctx, &watchedTask{Name: "pack", Status: "open"}); err != nil {
		log.Fatal(err)
	}
	return db, tasks
}

func ExampleCollection_Watch() {
	ctx := context.Background()
	db, tasks := openTasks(ctx)
	defer db.Close()
	fmt.Println(tasks.Put(ctx, &watchedTask{Name: "pack", Status: "done"}))

	for change, err := range tasks.Watch(ctx, "") {
		if err != nil {
			fmt.Println(err)
			return
		}
		if change.Old == nil {
			fmt.Println(change.Key, "is new")
			continue
		}
		fmt.Println(change.Key, "was", change.Old.Status, "and is", change.New.Status)
		break // otherwise it would wait for more
	}
	// Output:
	// <nil>
	// pack is new
	// pack was open and is done
}

func ExampleCollection_Position() {
	ctx := context.Background()
	db, tasks := openTasks(ctx)
	defer db.Close()

	var listed []*watchedTask
	var cursor string
	err := db.View(ctx, func(ctx context.Context) (err error) {
		if listed, err = tasks.Where().List(ctx); err != nil {
			return err
		}
		cursor, err = tasks.Position(ctx)
		return err
	})
	fmt.Println(len(listed), err)
	fmt.Println(tasks.Put(ctx, &watchedTask{Name: "ship"}))

	for change, err := range tasks.Watch(ctx, cursor) {
		fmt.Println(change.Key, err)
		break
	}
	// Output:
	// 1 <nil>
	// <nil>
	// ship <nil>
}
