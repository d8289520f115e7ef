package cmdenv

import (
	"context"
	"errors"
	"time"

	"github.com/kvmap/kvmap/internal/cli/adminclient"
	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// ErrNotThroughProgram is the error of a command that must have the store itself.
var ErrNotThroughProgram = errs.New(errs.ErrInvalid, "this cannot be done through a running program, which takes only "+
	"put, set, delete, import, kv set, kv delete, unlock and reindex: give the store's own URL, and stop the program first if it is a bbolt or Pebble store")

// IsProgram reports whether the store's URL is that of a running program's admin handler.
func (env *Env) IsProgram() bool {
	url, err := env.URL()
	return err == nil && adminclient.IsURL(url)
}

// WithProgram has a client of the running program for the time of a call.
func (env *Env) WithProgram(use func(*adminclient.Client) error) error {
	url, err := env.URL()
	if err != nil {
		return err
	}
	return withClient(url, use)
}

func withClient(url string, use func(*adminclient.Client) error) error {
	client, err := adminclient.FromEnvironment(url)
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}

// withProgramStore is WithURL for a running program. Reads see one moment, if its store has snapshots.
func withProgramStore(ctx context.Context, url string, opts stores.Options, use func(stores.Store) error) error {
	if !opts.ReadOnly {
		return ErrNotThroughProgram
	}
	return withClient(url, func(client *adminclient.Client) error {
		store, err := client.Open(ctx)
		if err != nil {
			return err
		}
		return errors.Join(use(store), store.Close())
	})
}

// WithLive is WithExisting for a command that reads, and must see what a program writes meanwhile.
func (env *Env) WithLive(ctx context.Context, use func(stores.Store) error) error {
	if !env.IsProgram() {
		return env.WithExisting(ctx, Reading, use)
	}
	return env.WithProgram(func(client *adminclient.Client) error {
		store, err := client.OpenLive(ctx)
		if err != nil {
			return err
		}
		return errors.Join(use(store), store.Close())
	})
}

// WriteInProgram has the running program make a change.
func WriteInProgram[Request, Result any](ctx context.Context, env *Env, call adminwire.Call[Request, Result], request Request) (result Result, err error) {
	if env.Input.Zone == time.Local {
		return result, errs.New(errs.ErrInvalid, "--zone Local would be the program's zone, not yours: name it, like Europe/Prague")
	}
	err = env.WithProgram(func(client *adminclient.Client) (err error) {
		result, err = adminclient.Do(ctx, client, call, request)
		return err
	})
	return result, err
}
