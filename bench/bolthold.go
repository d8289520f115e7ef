package main

import (
	"time"

	"github.com/timshannon/bolthold"
	"github.com/vmihailenco/msgpack/v5"
	"go.etcd.io/bbolt"
)

type boltholdTable[T, K any, P record[T, K]] struct{ *bolthold.Store }

func openBolthold(dir string) (*database, error) {
	opts := &bolthold.Options{Encoder: msgpack.Marshal, Decoder: msgpack.Unmarshal, Options: bboltOptions()}
	s, err := bolthold.Open(storePath(dir), 0o600, opts)
	if err != nil {
		return nil, err
	}
	s.Bolt().MaxBatchSize = writers
	users := boltholdUsers{boltholdTable[User, int64, *User]{s}}
	return &database{
		Closer:      s,
		userQueries: users,
		users:       users,
		addresses:   boltholdTable[Address, int64, *Address]{s},
		tiny:        boltholdTable[Tiny, string, *Tiny]{s},
		wide:        boltholdTable[Wide, string, *Wide]{s},
		large:       boltholdTable[Large, string, *Large]{s},
	}, nil
}

func (t boltholdTable[T, K, P]) insert(records []*T) error {
	return t.Bolt().Update(func(tx *bbolt.Tx) error {
		return each(records, func(r *T) error { return t.TxInsert(tx, P(r).key(), r) })
	})
}

func (t boltholdTable[T, K, P]) get(key K) (*T, error) {
	r := new(T)
	return r, t.Get(key, r)
}

func (t boltholdTable[T, K, P]) getMany(keys []K) ([]*T, error) {
	found := make([]T, len(keys))
	err := t.Bolt().View(func(tx *bbolt.Tx) error {
		for i, key := range keys {
			if err := t.TxGet(tx, key, &found[i]); err != nil {
				return err
			}
		}
		return nil
	})
	return pointers(found, err)
}

type boltholdUsers struct {
	boltholdTable[User, int64, *User]
}

func (b boltholdUsers) find(q *bolthold.Query) ([]*User, error) {
	var found []User
	err := b.Find(&found, q)
	return pointers(found, err)
}

func (b boltholdUsers) byEmail(email string) (*User, error) {
	u := new(User)
	return u, b.FindOne(u, bolthold.Where("Email").Eq(email).Index("Email"))
}

func (b boltholdUsers) byCity(city string) ([]*User, error) {
	return b.find(bolthold.Where("City").Eq(city).Index("City"))
}

func (b boltholdUsers) countCity(city string) (int, error) {
	return b.Count(&User{}, bolthold.Where("City").Eq(city).Index("City"))
}

func (b boltholdUsers) since(from time.Time, n int) ([]*User, error) {
	return b.find(bolthold.Where("Created").Ge(from).Index("Created").SortBy("Created").Limit(n))
}

func (b boltholdUsers) byAge(age int) ([]*User, error) { return b.find(bolthold.Where("Age").Eq(age)) }

func (b boltholdUsers) insertShared(u *User) error {
	return b.Bolt().Batch(func(tx *bbolt.Tx) error { return b.TxInsert(tx, u.ID, u) })
}

func (b boltholdUsers) update(users []*User) error {
	return b.Bolt().Update(func(tx *bbolt.Tx) error {
		return each(users, func(u *User) error { return b.TxUpdate(tx, u.ID, u) })
	})
}

func (b boltholdUsers) tuneFor(clients int) { tuneBatches(b.Bolt(), clients) }

func (b boltholdUsers) fromKey(key int64, n int) ([]*User, error) {
	return b.find(bolthold.Where(bolthold.Key).Ge(key).Limit(n))
}

func (b boltholdUsers) modify(key int64, change func(*User)) (u *User, err error) {
	err = b.Bolt().Batch(func(tx *bbolt.Tx) error {
		u = new(User)
		if err := b.TxGet(tx, key, u); err != nil {
			return err
		}
		change(u)
		return b.TxUpdate(tx, key, u)
	})
	return u, err
}

func (b boltholdUsers) setBio(key int64, bio string) error {
	_, err := b.modify(key, func(u *User) { u.Bio = bio })
	return err
}

func (b boltholdUsers) addYear(key int64) (*User, error) {
	return b.modify(key, func(u *User) { u.Age++ })
}
