package main

import (
	"context"
	"errors"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/pebble"
)

// ctx can be cancelled, as a server's contexts can, which costs a little more
// to check than context.Background.
var ctx, cancel = context.WithCancel(context.Background())

type kvmapTable[T, K any] struct{ *mapper.Collection[T, K] }

func (t kvmapTable[T, K]) insert(records []*T) error      { return t.Insert(ctx, records...) }
func (t kvmapTable[T, K]) get(key K) (*T, error)          { return t.Get(ctx, key) }
func (t kvmapTable[T, K]) getMany(keys []K) ([]*T, error) { return t.GetMany(ctx, keys) }

// registerTable adds any error to *failed, so that several calls need one check.
func registerTable[T, K any](db *mapper.DB, failed *error) kvmapTable[T, K] {
	c, err := mapper.Register[T, K](ctx, db)
	*failed = errors.Join(*failed, err)
	return kvmapTable[T, K]{c}
}

func openKvmap(scheme string) func(dir string) (*database, error) {
	return func(dir string) (*database, error) { return openKvmapURL(scheme + ":" + storePath(dir)) }
}

func openKvmapURL(url string, opts ...mapper.Option) (*database, error) {
	db, err := mapper.Open(ctx, url, opts...)
	if err != nil {
		return nil, err
	}
	users := registerTable[User, int64](db, &err)
	d := &database{
		Closer:    db,
		users:     users,
		addresses: registerTable[Address, int64](db, &err),
		tiny:      registerTable[Tiny, string](db, &err),
		wide:      registerTable[Wide, string](db, &err),
		large:     registerTable[Large, string](db, &err),
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	queries := kvmapUsers{users.Collection, users.With("Addresses")}
	d.userQueries = queries
	d.ownJoin = queries.joinAddresses
	return d, nil
}

type kvmapUsers struct {
	users, joined *mapper.Collection[User, int64]
}

func (k kvmapUsers) byEmail(email string) (*User, error) {
	return k.users.Where(mapper.Eq("Email", email)).First(ctx)
}

func (k kvmapUsers) byCity(city string) ([]*User, error) {
	return k.users.Where(mapper.Eq("City", city)).List(ctx)
}

func (k kvmapUsers) countCity(city string) (int, error) {
	return k.users.Where(mapper.Eq("City", city)).Count(ctx)
}

func (k kvmapUsers) since(from time.Time, n int) ([]*User, error) {
	return k.users.Where(mapper.Ge("Created", from)).OrderBy("Created").Limit(n).List(ctx)
}

func (k kvmapUsers) byAge(age int) ([]*User, error) {
	return k.users.Where(mapper.Eq("Age", age)).List(ctx)
}

func (k kvmapUsers) joinAddresses(keys []int64, visit func(*User, []*Address)) error {
	users, err := k.joined.GetMany(ctx, keys)
	if err != nil {
		return err
	}
	for _, u := range users {
		visit(u, u.Addresses.Peek())
	}
	return nil
}

func (k kvmapUsers) insertShared(u *User) error { return k.users.Insert(ctx, u) }
func (k kvmapUsers) update(users []*User) error { return k.users.Put(ctx, users...) }

// tuneFor does nothing, since kvmap runs with its defaults.
func (k kvmapUsers) tuneFor(int) {}

func (k kvmapUsers) fromKey(key int64, n int) ([]*User, error) {
	return k.users.Where(mapper.Ge("ID", key)).Limit(n).List(ctx)
}

func (k kvmapUsers) setBio(key int64, bio string) error {
	_, err := k.users.Modify(ctx, key, func(u *User) error {
		u.Bio = bio
		return nil
	})
	return err
}

func (k kvmapUsers) addYear(key int64) (*User, error) {
	return k.users.Modify(ctx, key, func(u *User) error {
		u.Age++
		return nil
	})
}

// flushPebble turns the log into a table, which Pebble does when it opens and not when it closes.
// Closing waits for a compaction that this starts.
func flushPebble(dir string) error {
	store, err := pebble.Open(ctx, storePath(dir), stores.Options{})
	if err != nil {
		return err
	}
	return store.Close()
}

func compactedPebble(dir string) (int64, error) {
	// The second time round, opening has removed the logs of the first.
	for range 2 {
		store, err := pebble.Open(ctx, storePath(dir), stores.Options{})
		if err != nil {
			return 0, err
		}
		if err := errors.Join(store.Compact(ctx), store.Close()); err != nil {
			return 0, err
		}
	}
	return diskSize(storePath(dir))
}
