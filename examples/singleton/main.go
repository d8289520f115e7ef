// Singleton is a job that only one of several processes runs at a time, as when
// cron starts it on every machine. Run this in two terminals at once:
//
//	go run ./examples/singleton
//
// With -wait, the second stands by and runs after the first. If you kill the
// first, the second takes over after the lease of 15 seconds.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	_ "github.com/kvmap/kvmap/stores/all"
)

func main() {
	url := flag.String("store", "sqlite:singleton.db", "the URL of a store that processes can share")
	wait := flag.Bool("wait", false, "wait for the lock, instead of leaving the job to its holder")
	flag.Parse()
	if err := openAndRun(*url, *wait); err != nil {
		log.Fatal(err)
	}
}

func openAndRun(url string, wait bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	db, err := mapper.Open(ctx, url)
	if err != nil {
		return err
	}
	err = run(ctx, os.Stdout, db, wait)
	return errors.Join(err, db.Close())
}

func run(ctx context.Context, out io.Writer, db *mapper.DB, wait bool) error {
	locks, err := kv.OpenLocks(ctx, db)
	if err != nil {
		return err
	}
	acquire := locks.TryLock
	if wait {
		acquire = locks.Lock
	}
	lock, err := acquire(ctx, "report")
	if errors.Is(err, kv.ErrLocked) {
		fmt.Fprintln(out, "another process is making the report")
		return nil
	}
	if err != nil {
		return err
	}
	return lock.Run(ctx, func(ctx context.Context) error { return report(ctx, out, lock.Token()) })
}

// report stands for slow work. It stops when ctx ends, as that does on Ctrl-C and
// when the lock is lost.
func report(ctx context.Context, out io.Writer, token int64) error {
	fmt.Fprintf(out, "making the report with token %d\n", token)
	select {
	case <-time.After(10 * time.Second):
		fmt.Fprintln(out, "done")
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
