// Settings keeps settings that change while a program runs. Start it, and then
// change one from another terminal:
//
//	go run ./examples/settings
//	go run ./examples/settings greeting Ahoj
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

// maxStale is how long a change by another process can go unseen. For that long
// the cache answers, so reading a setting at each use costs little.
const maxStale = 2 * time.Second

var defaults = map[string]string{"greeting": "Hello", "name": "world"}

func main() {
	url := flag.String("store", "sqlite:settings.db", "the URL of a store that processes can share")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, *url, flag.Args())
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, url string, args []string) (err error) {
	if len(args) != 0 && (len(args) != 2 || defaults[args[0]] == "") {
		return errors.New("usage: settings [-store URL] [greeting|name VALUE]")
	}
	db, err := mapper.Open(ctx, url, mapper.Cache(1<<20, maxStale))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	settings, err := kv.Open[string](ctx, db, "settings")
	if err != nil {
		return err
	}
	if len(args) == 2 {
		return settings.Set(ctx, args[0], args[1])
	}
	return greet(ctx, out, settings)
}

// greet prints a greeting, and again whenever it changes, until ctx ends.
func greet(ctx context.Context, out io.Writer, settings *kv.Map[string]) error {
	for key, value := range defaults {
		if _, err := settings.SetIfAbsent(ctx, key, value); err != nil {
			return err
		}
	}
	last := ""
	for {
		now, err := settings.GetMany(ctx, []string{"greeting", "name"})
		if err != nil {
			return err
		}
		if line := now["greeting"] + ", " + now["name"] + "!"; line != last {
			fmt.Fprintln(out, line)
			last = line
		}
		time.Sleep(100 * time.Millisecond)
	}
}
