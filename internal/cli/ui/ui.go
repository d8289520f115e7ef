// Package ui is the command that serves the data browser to this machine.
package ui

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/internal/cli/adminclient"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

const (
	maxHeaders      = 64 << 10
	requestTimeout  = 30 * time.Second
	shutdownTimeout = 5 * time.Second
)

// browser is the settings of the ui command.
type browser struct {
	admin.Config
	env  *cmdenv.Env
	addr string
}

// Command returns the command ui.
func Command(env *cmdenv.Env) *cobra.Command {
	b := browser{env: env}
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Look at a store in a web browser",
		Long: `Serve the data browser to this machine, until interrupted. Open the URL that it
prints, which has a token that is new each time. Editing needs --writes.

No program can open a bbolt or Pebble store while this has it open. To browse one
that a program has open, give the URL of its admin handler as the store.`,
		Example: `  kvmap ui --store app.db
  kvmap ui --store app.db --writes --addr 127.0.0.1:8081
  KVMAP_TOKEN=… kvmap ui --store http://localhost:8080/admin`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return b.run(cmd.Context()) },
	}
	cmd.Flags().StringVar(&b.addr, "addr", "127.0.0.1:0", "the loopback `HOST:PORT` to listen on, where port 0 is any free one")
	cmd.Flags().BoolVar(&b.Writes, "writes", false, "allow editing and deleting records")
	return cmd
}

func (b *browser) run(ctx context.Context) error {
	host, _, err := net.SplitHostPort(b.addr)
	if err != nil || !adminclient.IsLoopback(host) {
		return errs.New(errs.ErrInvalid, "--addr is %q: give a loopback address such as 127.0.0.1:8081, "+
			"and reach it from another machine through a tunnel, as with ssh -L", b.addr)
	}
	b.Token = rand.Text()
	if b.env.IsProgram() {
		return b.env.WithProgram(func(client *adminclient.Client) error {
			proxy, err := newProxy(ctx, client, b.Config)
			if err != nil {
				return err
			}
			return b.serve(ctx, proxy)
		})
	}
	return b.env.WithExisting(ctx, stores.Options{ReadOnly: !b.Writes}, func(store stores.Store) error {
		db, err := b.env.NewDB(ctx, store)
		if err != nil {
			return err
		}
		handler, err := admin.Handler(db, b.Config)
		if err != nil {
			return err
		}
		return b.serve(ctx, handler)
	})
}

// serve prints the URL, and answers requests until ctx is done.
func (b *browser) serve(ctx context.Context, handler http.Handler) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", b.addr)
	if err != nil {
		return err
	}
	defer listener.Close()
	address := fmt.Sprintf("http://%s/#token=%s", listener.Addr(), b.Token)
	if err := cmdenv.Report(b.env, map[string]string{"url": address}, "%s", address); err != nil {
		return err
	}
	server := &http.Server{
		Handler:        requireLoopbackHost(handler),
		MaxHeaderBytes: maxHeaders,
		ReadTimeout:    requestTimeout,
		// An interrupt ends the streams, for which Shutdown would wait in vain.
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	select {
	case err := <-stopped:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		return server.Close() // a client has stalled, which is no failure of the command
	}
	return nil
}

// requireLoopbackHost refuses a site whose name has been pointed at this machine.
func requireLoopbackHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !adminclient.IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "kvmap ui answers only to localhost and loopback addresses", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
