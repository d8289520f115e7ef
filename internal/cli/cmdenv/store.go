package cmdenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/cli/adminclient"
	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/fileurl"
	"github.com/kvmap/kvmap/internal/draft"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

// The two ways to open a store.
var (
	Reading = stores.Options{ReadOnly: true}
	Writing = stores.Options{}
)

// URL returns the URL of the store.
func (env *Env) URL() (string, error) {
	if url := cmp.Or(env.Store, os.Getenv("KVMAP_STORE")); url != "" {
		return url, nil
	}
	return "", errs.New(errs.ErrInvalid, "no store is given: use --store, or set KVMAP_STORE")
}

// WithStore opens the store for the time of a call. To write, it creates one
// that is missing.
func (env *Env) WithStore(ctx context.Context, opts stores.Options, use func(stores.Store) error) error {
	url, err := env.URL()
	if err != nil {
		return err
	}
	return WithURL(ctx, url, opts, use)
}

// WithURL opens the store at a URL for the time of a call.
func WithURL(ctx context.Context, url string, opts stores.Options, use func(stores.Store) error) error {
	if adminclient.IsURL(url) {
		return withProgramStore(ctx, url, opts, use)
	}
	store, err := open(ctx, url, opts)
	if err != nil {
		return err
	}
	err = use(store)
	return errors.Join(err, store.Close())
}

// open is [stores.Open], and says how to reach a store that a program has open.
func open(ctx context.Context, url string, opts stores.Options) (stores.Store, error) {
	store, err := stores.Open(ctx, url, opts)
	file, _ := fileurl.Parse(url)
	if errors.Is(err, errs.ErrUnavailable) && (file.Scheme == fileurl.Bolt || file.Scheme == fileurl.Pebble) {
		return nil, fmt.Errorf("%w\nif that program serves admin.Handler, go through it: %s=… kvmap --store http://HOST/PREFIX …\n"+
			"for restore, compact, rekey or a copy into the store, stop the program", err, adminclient.TokenVariable)
	}
	return store, err
}

// WithExisting is WithStore that refuses a missing store, so that a mistyped path or
// namespace gives neither a new store nor an empty result. It opens read-only first,
// since that creates nothing.
func (env *Env) WithExisting(ctx context.Context, opts stores.Options, use func(stores.Store) error) error {
	url, err := env.URL()
	if err != nil {
		return err
	}
	if adminclient.IsURL(url) {
		return withProgramStore(ctx, url, opts, use)
	}
	store, err := open(ctx, url, Reading)
	if !opts.ReadOnly && mayBeRepairable(url, err) {
		return WithURL(ctx, url, opts, use)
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
	return WithURL(ctx, url, opts, use)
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

// WithCatalog is WithExisting for the store's entities.
func (env *Env) WithCatalog(ctx context.Context, opts stores.Options, use func(untyped.Catalog) error) error {
	return env.WithExisting(ctx, opts, func(store stores.Store) error {
		return env.UseCatalog(ctx, store, func(_ *core.DB, all untyped.Catalog) error { return use(all) })
	})
}

// UseCatalog loads a store's entities for use, and shows the key in its error as a command takes it.
func (env *Env) UseCatalog(ctx context.Context, store stores.Store, use func(*core.DB, untyped.Catalog) error) error {
	db := core.New(store)
	db.UseKeys(env.Keys)
	all, err := untyped.Load(ctx, db)
	if err != nil {
		return err
	}
	return browse.WithKeyText(all, use(db, all))
}

// NewDB returns a DB with the command's keys. Closing the store is left to whoever opened it.
func (env *Env) NewDB(ctx context.Context, store stores.Store) (*mapper.DB, error) {
	db, err := mapper.New(ctx, store)
	if err != nil {
		return nil, err
	}
	(*engine.DB)(db).Core().UseKeys(env.Keys)
	return db, nil
}

// WithEntity is WithCatalog for one entity, whose keys must have been given if it is encrypted.
func (env *Env) WithEntity(ctx context.Context, opts stores.Options, name string, use func(untyped.Catalog, *untyped.Entity) error) error {
	return env.WithCatalog(ctx, opts, func(all untyped.Catalog) error {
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
