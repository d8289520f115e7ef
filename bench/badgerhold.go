package main

import (
	"errors"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/timshannon/badgerhold/v4"
	"github.com/vmihailenco/msgpack/v5"
)

type badgerTable[T, K any, P record[T, K]] struct{ *badgerhold.Store }

func openBadger(dir string) (*badgerhold.Store, error) {
	opts := badgerhold.DefaultOptions
	opts.Options = badger.DefaultOptions(storePath(dir)).WithSyncWrites(true).WithLogger(nil)
	opts.Encoder = msgpack.Marshal
	opts.Decoder = msgpack.Unmarshal
	return badgerhold.Open(opts)
}

func openBadgerhold(dir string) (*database, error) {
	s, err := openBadger(dir)
	if err != nil {
		return nil, err
	}
	users := badgerUsers{badgerTable[User, int64, *User]{s}}
	return &database{
		Closer:      s,
		userQueries: users,
		users:       users,
		addresses:   badgerTable[Address, int64, *Address]{s},
		tiny:        badgerTable[Tiny, string, *Tiny]{s},
		wide:        badgerTable[Wide, string, *Wide]{s},
		large:       badgerTable[Large, string, *Large]{s},
	}, nil
}

// write commits records, again after a conflict, and in halves if they are more
// than Badger takes at once.
func (t badgerTable[T, K, P]) write(records []*T, put func(tx *badger.Txn, key, record any) error) error {
	for {
		err := t.Badger().Update(func(tx *badger.Txn) error {
			return each(records, func(r *T) error { return put(tx, P(r).key(), r) })
		})
		half := len(records) / 2
		if errors.Is(err, badger.ErrTxnTooBig) && half > 0 {
			return errors.Join(t.write(records[:half], put), t.write(records[half:], put))
		}
		if !errors.Is(err, badger.ErrConflict) {
			return err
		}
	}
}

func (t badgerTable[T, K, P]) insert(records []*T) error { return t.write(records, t.TxInsert) }

func (t badgerTable[T, K, P]) get(key K) (*T, error) {
	r := new(T)
	return r, t.Get(key, r)
}

func (t badgerTable[T, K, P]) getMany(keys []K) ([]*T, error) {
	found := make([]T, len(keys))
	err := t.Badger().View(func(tx *badger.Txn) error {
		for i, key := range keys {
			if err := t.TxGet(tx, key, &found[i]); err != nil {
				return err
			}
		}
		return nil
	})
	return pointers(found, err)
}

type badgerUsers struct {
	badgerTable[User, int64, *User]
}

func (b badgerUsers) find(q *badgerhold.Query) ([]*User, error) {
	var found []User
	err := b.Find(&found, q)
	return pointers(found, err)
}

func (b badgerUsers) byEmail(email string) (*User, error) {
	// Find goes straight to an index value, and FindOne walks the index.
	found, err := b.find(badgerhold.Where("Email").Eq(email).Index("Email"))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, errMissing
	}
	return found[0], nil
}

func (b badgerUsers) byCity(city string) ([]*User, error) {
	return b.find(badgerhold.Where("City").Eq(city).Index("City"))
}

func (b badgerUsers) countCity(city string) (int, error) {
	n, err := b.Count(&User{}, badgerhold.Where("City").Eq(city).Index("City"))
	return int(n), err
}

func (b badgerUsers) since(from time.Time, n int) ([]*User, error) {
	return b.find(badgerhold.Where("Created").Ge(from).Index("Created").SortBy("Created").Limit(n))
}

func (b badgerUsers) byAge(age int) ([]*User, error) { return b.find(badgerhold.Where("Age").Eq(age)) }

func (b badgerUsers) insertShared(u *User) error { return b.insert([]*User{u}) }
func (b badgerUsers) update(users []*User) error { return b.write(users, b.TxUpdate) }

// tuneFor does nothing, since Badger joins concurrent commits by itself.
func (b badgerUsers) tuneFor(int) {}

func (b badgerUsers) fromKey(key int64, n int) ([]*User, error) {
	return b.find(badgerhold.Where(badgerhold.Key).Ge(key).Limit(n))
}

// modify tries again after a conflict.
func (b badgerUsers) modify(key int64, change func(*User)) (*User, error) {
	for {
		u := new(User)
		err := b.Badger().Update(func(tx *badger.Txn) error {
			if err := b.TxGet(tx, key, u); err != nil {
				return err
			}
			change(u)
			return b.TxUpdate(tx, key, u)
		})
		if !errors.Is(err, badger.ErrConflict) {
			return u, err
		}
	}
}

func (b badgerUsers) setBio(key int64, bio string) error {
	_, err := b.modify(key, func(u *User) { u.Bio = bio })
	return err
}

func (b badgerUsers) addYear(key int64) (*User, error) {
	return b.modify(key, func(u *User) { u.Age++ })
}

func compactedBadger(dir string) (int64, error) {
	s, err := openBadger(dir)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(s.Badger().Flatten(1), s.Close()); err != nil {
		return 0, err
	}
	return diskSize(storePath(dir))
}
