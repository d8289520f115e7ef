package kv_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:")
	check(err)
	defer db.Close()

	cities, err := kv.Open[string](ctx, db, "cities")
	check(err)
	check(cities.Set(ctx, "user/ada", "London"))
	check(cities.Set(ctx, "user/bob", "Brno", kv.TTL(time.Hour)))
	fmt.Println(cities.SetIfAbsent(ctx, "user/ada", "Paris"))
	fmt.Println(cities.CompareAndSwap(ctx, "user/ada", "London", "Prague"))

	for entry, err := range cities.List(ctx, "user/") {
		check(err)
		fmt.Println(entry.Key, entry.Value)
	}
	// Output:
	// false <nil>
	// true <nil>
	// user/ada Prague
	// user/bob Brno
}

// A counter with a TTL limits a rate: here to two requests a minute.
func ExampleCounters_Add() {
	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:")
	check(err)
	defer db.Close()

	requests, err := kv.OpenCounters(ctx, db, "requests")
	check(err)
	for range 3 {
		n, err := requests.Add(ctx, "ada", 1, kv.TTL(time.Minute))
		check(err)
		fmt.Println("allowed:", n <= 2)
	}
	// Output:
	// allowed: true
	// allowed: true
	// allowed: false
}

func ExampleLocks() {
	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:")
	check(err)
	defer db.Close()

	locks, err := kv.OpenLocks(ctx, db)
	check(err)
	lock, err := locks.Lock(ctx, "report")
	check(err)
	check(lock.Run(ctx, func(ctx context.Context) error {
		_, err := locks.TryLock(ctx, "report")
		fmt.Println("token:", lock.Token())
		fmt.Println("others are kept out:", errors.Is(err, kv.ErrLocked))
		return nil
	}))
	// Output:
	// token: 1
	// others are kept out: true
}
