package expiry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/kvmap/kvmap/stores/kit/expiry"
)

func Example() {
	// What Commit gives the engine.
	engine := [][]byte{
		expiry.Append(nil, []byte("forever"), 0),
		expiry.Append(nil, []byte("until tomorrow"), time.Now().Add(24*time.Hour).UnixMilli()),
		expiry.Append(nil, []byte("until yesterday"), time.Now().Add(-24*time.Hour).UnixMilli()),
	}

	// What a read does with it.
	var now expiry.Clock
	for _, stored := range engine {
		value, expires, ok := expiry.Split(stored)
		if !ok {
			log.Fatal("the header is damaged")
		}
		if !now.Passed(expires) {
			fmt.Printf("%s\n", value)
		}
	}
	// Output:
	// forever
	// until tomorrow
}

func ExampleSweepLog() {
	// Show the default logger's lines, without their time.
	defer log.SetOutput(log.Writer())
	defer log.SetFlags(log.Flags())
	log.SetOutput(os.Stdout)
	log.SetFlags(0)

	sweep := func() error { return errors.New("the disk is full") }
	var failures expiry.SweepLog
	for range 3 {
		failures.Report(context.Background(), sweep(), slog.String("store", "mine"))
	}
	// Output: ERROR kvmap: expired entries could not be deleted store=mine error="the disk is full"
}
