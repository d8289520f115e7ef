package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/cli/draft"
	"github.com/kvmap/kvmap/internal/cli/fileurl"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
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

// withExisting is withStore for a command that a mistyped path or namespace must
// not give a new or an empty store.
func (a *app) withExisting(ctx context.Context, opts stores.Options, use func(stores.Store) error) error {
	url, err := a.url()
	if err != nil {
		return err
	}
	store, err := stores.Open(ctx, url, reading)
	if !opts.ReadOnly && mayBeMended(url, err) {
		return withURL(ctx, url, opts, use)
	}
	if err != nil {
		return explainMissing(url, err)
	}
	if err := mustExist(ctx, store); err != nil {
		return errors.Join(err, store.Close())
	}
	if opts.ReadOnly {
		return errors.Join(use(store), store.Close())
	}
	if err := store.Close(); err != nil {
		return err
	}
	return withURL(ctx, url, opts, use)
}

// mayBeMended reports whether an error is of a damaged bbolt file. Opening that to write
// mends a meta page where it can, and otherwise fails as well, with nothing changed.
func mayBeMended(url string, err error) bool {
	file, _ := fileurl.Parse(url)
	return file.Scheme == fileurl.Bolt && errors.Is(err, errs.ErrCorrupt)
}

// explainMissing adds to the error of a store that has only a draft so far.
func explainMissing(url string, err error) error {
	file, isFile := fileurl.Parse(url)
	if !isFile || !errors.Is(err, fs.ErrNotExist) || len(draft.Left(file.Path)) == 0 {
		return err
	}
	return fmt.Errorf("%w\na copy, an import or a backup into it has not finished: unless that is running, run it again", err)
}

// mustExist is for a namespace of a database, which opens whether or not anything
// was ever stored in it. A store that one process owns has a mark of its own.
func mustExist(ctx context.Context, store stores.Store) error {
	if store.Capabilities().Owned {
		return nil
	}
	entities, err := store.Count(ctx, stores.Range{Space: catalog.Space})
	if err != nil || entities > 0 {
		return err
	}
	spaces, err := store.Spaces(ctx)
	if err != nil || len(spaces) > 0 {
		return err
	}
	return errs.New(errs.ErrNotFound, "there is no such store: kvmap has stored nothing there, so check the URL's path, database and namespace")
}

func (a *app) withCatalog(ctx context.Context, opts stores.Options, use func(untyped.Catalog) error) error {
	return a.withExisting(ctx, opts, func(store stores.Store) error {
		return useCatalog(ctx, store, func(_ *core.DB, all untyped.Catalog) error { return use(all) })
	})
}

func useCatalog(ctx context.Context, store stores.Store, use func(*core.DB, untyped.Catalog) error) error {
	db := core.New(store)
	all, err := untyped.Load(ctx, db)
	if err != nil {
		return err
	}
	return withKeyText(all, use(db, all))
}

func (a *app) withEntity(ctx context.Context, opts stores.Options, name string, use func(untyped.Catalog, *untyped.Entity) error) error {
	return a.withCatalog(ctx, opts, func(all untyped.Catalog) error {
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
	_ = a.withCatalog(ctx, reading, func(all untyped.Catalog) error { // a completion has nowhere to show an error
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
