package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// app holds the flags that every command has.
type app struct {
	store string
	json  bool
}

// commands lists the root's commands.
func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.serveCommand(),
	}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "kvmap",
		Short:         "Look at, change and move the data in a kvmap store",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVarP(&a.store, "store", "s", "", "the store's file or `URL` (default $KVMAP_STORE)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, one value on each line")
	root.AddCommand(a.commands()...)
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// run runs the command line, and returns the exit code.
func run(ctx context.Context) int {
	if err := new(app).root().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "kvmap:", err)
		return 1
	}
	return 0
}

// url returns the URL of the store.
func (a *app) url() (string, error) {
	if url := cmp.Or(a.store, os.Getenv("KVMAP_STORE")); url != "" {
		return url, nil
	}
	return "", errs.New(errs.ErrInvalid, "no store is given: use --store, or set KVMAP_STORE")
}

// withStore opens the store for the time of a call.
func (a *app) withStore(ctx context.Context, opts stores.Options, use func(stores.Store) error) error {
	url, err := a.url()
	if err != nil {
		return err
	}
	store, err := stores.Open(ctx, url, opts)
	if err != nil {
		return err
	}
	err = use(store)
	return errors.Join(err, store.Close())
}
