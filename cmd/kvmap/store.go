package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/cli/fileurl"
	"github.com/kvmap/kvmap/internal/draft"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// The two ways to open a store.
var (
	reading = stores.Options{ReadOnly: true}
	writing = stores.Options{}
)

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

// withExisting is withStore that refuses a missing store, so that a mistyped path or
// namespace gives neither a new store nor an empty result. It opens read-only first,
// since that creates nothing.
func (a *app) withExisting(ctx context.Context, opts stores.Options, use func(stores.Store) error) error {
	url, err := a.url()
	if err != nil {
		return err
	}
	store, err := stores.Open(ctx, url, reading)
	if !opts.ReadOnly && mayBeRepairable(url, err) {
		return withURL(ctx, url, opts, use)
	}
	if err != nil {
		return explainMissing(url, err)
	}
	if err := requireUsed(ctx, store); err != nil {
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

// mayBeRepairable reports whether an error is of a damaged bbolt file. Opening that to write
// repairs a meta page where it can, and otherwise fails as well, with nothing changed.
func mayBeRepairable(url string, err error) bool {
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

// requireUsed returns ErrNotFound for a namespace of a database that has never held
// anything, which opens like any other. A missing file fails to open, so needs no check.
func requireUsed(ctx context.Context, store stores.Store) error {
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
		return a.useCatalog(ctx, store, func(_ *core.DB, all untyped.Catalog) error { return use(all) })
	})
}

// useCatalog loads a store's entities for use, and shows the key in its error as a command takes it.
func (a *app) useCatalog(ctx context.Context, store stores.Store, use func(*core.DB, untyped.Catalog) error) error {
	db := core.New(store)
	db.UseKeys(a.keys)
	all, err := untyped.Load(ctx, db)
	if err != nil {
		return err
	}
	return withKeyText(all, use(db, all))
}

func (a *app) withEntity(ctx context.Context, opts stores.Options, name string, use func(untyped.Catalog, *untyped.Entity) error) error {
	return a.withCatalog(ctx, opts, func(all untyped.Catalog) error {
		e, err := all.Find(name)
		if err != nil {
			return err
		}
		if err := e.CheckKeys(); err != nil {
			return err
		}
		return use(all, e)
	})
}
