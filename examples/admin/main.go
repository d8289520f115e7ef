// Admin is a program that keeps writing to a store, and serves it for browsing and backups.
// It takes any store, and adds to it the entity heartbeats, whose records expire after a minute.
//
//	export KVMAP_TOKEN=$(openssl rand -hex 16)
//	go run ./examples/admin -store app.db &
//	kvmap --store http://127.0.0.1:8080/admin entities
//	kvmap --store http://127.0.0.1:8080/admin backup monday.db
//	kvmap --store http://127.0.0.1:8080/admin ui
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/mapper"
	_ "github.com/kvmap/kvmap/stores/all"
)

// Heartbeat is what the program writes. The tag changes lets the browser and kvmap watch follow it.
type Heartbeat struct {
	_       struct{} `kv:"entity=heartbeats,changes"`
	ID      int64    `kv:"key,auto"`
	At      time.Time
	Expires time.Time `kv:"expires"`
}

func main() {
	url := flag.String("store", "mem:", "the store's path or URL")
	addr := flag.String("listen", "127.0.0.1:8080", "the address to listen on")
	writes := flag.Bool("writes", false, "let the browser and the command line change records")
	flag.Parse()
	cfg := admin.Config{Token: os.Getenv("KVMAP_TOKEN"), Writes: *writes}
	if cfg.Token == "" {
		log.Fatal("set KVMAP_TOKEN to a secret, such as the output of openssl rand -hex 16")
	}
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, *url, listener, cfg)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// run serves and writes until ctx is done.
func run(ctx context.Context, url string, listener net.Listener, cfg admin.Config) (err error) {
	db, err := mapper.Open(ctx, url)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	heartbeats, err := mapper.Register[Heartbeat, int64](ctx, db)
	if err != nil {
		return err
	}
	handler, err := admin.Handler(db, cfg)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/admin/", handler)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	log.Printf("serving http://%s/admin/", listener.Addr())

	ticks := time.Tick(100 * time.Millisecond)
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-stopped:
			return err
		case now := <-ticks:
			beat := &Heartbeat{At: now, Expires: now.Add(time.Minute)}
			if err := heartbeats.Put(context.WithoutCancel(ctx), beat); err != nil {
				return err
			}
		}
	}
}
