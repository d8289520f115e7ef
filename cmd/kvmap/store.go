package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

var reading, writing = stores.Options{ReadOnly: true}, stores.Options{}

// url returns the URL of the store.
func (a *app) url() (string, error) {
	if url := cmp.Or(a.store, os.Getenv("KVMAP_STORE")); url != "" {
		return url, nil
	}
	return "", errs.New(errs.ErrInvalid, "no store is given: use --store, or set KVMAP_STORE")
}

// withStore opens the store for the time of a call. To write, it creates one
// that is missing.
func (a *app) withStore(ctx context.Context, opts stores.Options, use func(stores.Store) error) error {
	url, err := a.url()
	if err != nil {
		return err
	}
	return withURL(ctx, url, opts, use)
}

func withURL(ctx context.Context, url string, opts stores.Options, use func(stores.Store) error) error {
	store, err := stores.Open(ctx, url, opts)
	if err != nil {
		return err
	}
	err = use(store)
	return errors.Join(err, store.Close())
}

// withExisting is withStore for a command that a mistyped path must not give a
// new store.
func (a *app) withExisting(ctx context.Context, opts stores.Options, use func(stores.Store) error) error {
	if !opts.ReadOnly {
		if err := a.withStore(ctx, reading, func(stores.Store) error { return nil }); err != nil {
			return err
		}
	}
	return a.withStore(ctx, opts, use)
}

func (a *app) withCatalog(ctx context.Context, opts stores.Options, use func(engine.Catalog) error) error {
	return a.withExisting(ctx, opts, func(store stores.Store) error {
		all, err := engine.New(store).Catalog(ctx)
		if err != nil {
			return err
		}
		return use(all)
	})
}

func (a *app) withEntity(ctx context.Context, opts stores.Options, name string, use func(engine.Catalog, *engine.Untyped) error) error {
	return a.withCatalog(ctx, opts, func(all engine.Catalog) error {
		u, err := all.Find(name)
		if err != nil {
			return err
		}
		return use(all, u)
	})
}

// completeEntities offers the store's entities to the shell.
func (a *app) completeEntities(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	_ = a.withCatalog(ctx, reading, func(all engine.Catalog) error { // a completion has nowhere to show an error
		names = all.Names()
		return nil
	})
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeEntity is completeEntities for the first argument only.
func (a *app) completeEntity(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeEntities(cmd, args, begun)
}
