// Service is a multi-tenant HTTP service for lists of members. It has an audit log,
// soft delete, paging, a job queue, a health check and live updates.
//
//	go run ./examples/service -store service.db
//	curl -N localhost:8080/tenants/acme/events &
//	curl localhost:8080/tenants/acme/members -d '{"Email": "ada@example.com", "Name": "Ada"}'
//	curl localhost:8080/tenants/acme/audit
//
// With a secret in KVMAP_TOKEN it serves the data browser and the kvmap command at /admin/.
//
// It has no login, and believes the tenant in the path and the user in the header X-User.
// A real service takes both from its session.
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
	"sync"
	"syscall"
	"time"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/mapper"
	_ "github.com/kvmap/kvmap/stores/all"
)

func main() {
	url := flag.String("store", "mem:", "the store's path or URL")
	addr := flag.String("listen", "127.0.0.1:8080", "the address to listen on")
	flag.Parse()
	if err := run(*url, *addr); err != nil {
		log.Fatal(err)
	}
}

func run(url, addr string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	db, err := mapper.Open(ctx, url)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	service, err := NewService(ctx, db)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/", service.Handler(ctx))
	if token := os.Getenv("KVMAP_TOKEN"); token != "" {
		handler, err := admin.Handler(db, admin.Config{Token: token})
		if err != nil {
			return err
		}
		mux.Handle("/admin/", handler)
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	log.Printf("listening on http://%s", listener.Addr())

	server := &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: 10 * time.Second,
	}
	var running sync.WaitGroup
	running.Go(func() { service.Work(ctx, welcome) })
	running.Go(func() {
		defer stop()
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Print(err)
		}
	})
	defer running.Wait()
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return server.Shutdown(grace)
}

// welcome stands for sending an email.
func welcome(_ context.Context, job *Job) error {
	log.Printf("welcome to %q, %q", job.Tenant, job.Email)
	return nil
}
