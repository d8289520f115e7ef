package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"go.etcd.io/bbolt"
)

// This is the code that people write on bbolt: a bucket for each type and each
// index, a transaction for each operation, and msgpack.

var (
	usersBucket   = []byte("users")
	emailBucket   = []byte("email")
	cityBucket    = []byte("city")
	createdBucket = []byte("created")

	errMissing = errors.New("no such record")
	errTaken   = errors.New("already taken")
)

func intKey(id int64) []byte        { return binary.BigEndian.AppendUint64(nil, uint64(id)) }
func stringKey(id string) []byte    { return []byte(id) }
func cityPrefix(c string) []byte    { return append([]byte(c), 0) }
func timePrefix(t time.Time) []byte { return intKey(t.UnixNano()) }

type handTable[T, K any, P record[T, K]] struct {
	db     *bbolt.DB
	bucket []byte
	encode func(K) []byte
	// index, if set, adds a record's index entries.
	index func(tx *bbolt.Tx, r *T) error
}

// bboltOptions are for both peers on bbolt. A list of free pages that is not synced is rebuilt
// at the next start, and loses nothing. The peers also set MaxBatchSize to the
// number of writers: by default a batch waits 10 ms for 1,000 of them.
func bboltOptions() *bbolt.Options {
	return &bbolt.Options{
		InitialMmapSize: 1 << 30,
		NoFreelistSync:  true,
		FreelistType:    bbolt.FreelistMapType,
		NoStatistics:    true,
	}
}

func openByHand(dir string) (*database, error) {
	db, err := bbolt.Open(storePath(dir), 0o600, bboltOptions())
	if err != nil {
		return nil, err
	}
	db.MaxBatchSize = writers
	if err := db.Update(createBuckets); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	h := handUsers{handTable[User, int64, *User]{db, usersBucket, intKey, indexUser}}
	return &database{
		Closer:      db,
		userQueries: h,
		users:       h.handTable,
		addresses:   handTable[Address, int64, *Address]{db, []byte("addresses"), intKey, nil},
		tiny:        handTable[Tiny, string, *Tiny]{db, []byte("tiny"), stringKey, nil},
		wide:        handTable[Wide, string, *Wide]{db, []byte("wide"), stringKey, nil},
		large:       handTable[Large, string, *Large]{db, []byte("large"), stringKey, nil},
	}, nil
}

func createBuckets(tx *bbolt.Tx) error {
	for _, name := range []string{"users", "email", "city", "created", "addresses", "tiny", "wide", "large"} {
		if _, err := tx.CreateBucketIfNotExists([]byte(name)); err != nil {
			return err
		}
	}
	return nil
}

func (t handTable[T, K, P]) write(tx *bbolt.Tx, r *T) error {
	data, err := msgpack.Marshal(r)
	if err != nil {
		return err
	}
	b := tx.Bucket(t.bucket)
	if _, ascending := any(P(r).key()).(int64); ascending {
		b.FillPercent = 0.95
	}
	return b.Put(t.encode(P(r).key()), data)
}

func (t handTable[T, K, P]) add(tx *bbolt.Tx, r *T) error {
	if tx.Bucket(t.bucket).Get(t.encode(P(r).key())) != nil {
		return errTaken
	}
	if err := t.write(tx, r); err != nil {
		return err
	}
	if t.index == nil {
		return nil
	}
	return t.index(tx, r)
}

func (t handTable[T, K, P]) insert(records []*T) error {
	return t.db.Update(func(tx *bbolt.Tx) error { return each(records, func(r *T) error { return t.add(tx, r) }) })
}

func decode[T any](data []byte) (*T, error) {
	if data == nil {
		return nil, errMissing
	}
	r := new(T)
	return r, msgpack.Unmarshal(data, r)
}

func (t handTable[T, K, P]) get(key K) (r *T, err error) {
	err = t.db.View(func(tx *bbolt.Tx) (err error) {
		r, err = decode[T](tx.Bucket(t.bucket).Get(t.encode(key)))
		return err
	})
	return r, err
}

func (t handTable[T, K, P]) getMany(keys []K) ([]*T, error) {
	found := make([]*T, len(keys))
	err := t.db.View(func(tx *bbolt.Tx) error {
		b := tx.Bucket(t.bucket)
		for i, key := range keys {
			r, err := decode[T](b.Get(t.encode(key)))
			if err != nil {
				return err
			}
			found[i] = r
		}
		return nil
	})
	return found, err
}

type handUsers struct {
	handTable[User, int64, *User]
}

func indexUser(tx *bbolt.Tx, u *User) error {
	id := intKey(u.ID)
	emails := tx.Bucket(emailBucket)
	if emails.Get([]byte(u.Email)) != nil {
		return errTaken
	}
	return errors.Join(
		emails.Put([]byte(u.Email), id),
		tx.Bucket(cityBucket).Put(append(cityPrefix(u.City), id...), nil),
		tx.Bucket(createdBucket).Put(append(timePrefix(u.Created), id...), nil),
	)
}

func (h handUsers) byEmail(email string) (u *User, err error) {
	err = h.db.View(func(tx *bbolt.Tx) (err error) {
		u, err = decode[User](tx.Bucket(usersBucket).Get(tx.Bucket(emailBucket).Get([]byte(email))))
		return err
	})
	return u, err
}

// byIndex returns the users of the entries from seek on, while more holds.
func (h handUsers) byIndex(bucket, seek []byte, more func(entry []byte, found int) bool) (found []*User, err error) {
	err = h.db.View(func(tx *bbolt.Tx) error {
		users := tx.Bucket(usersBucket)
		c := tx.Bucket(bucket).Cursor()
		for k, _ := c.Seek(seek); k != nil && more(k, len(found)); k, _ = c.Next() {
			u, err := decode[User](users.Get(k[len(k)-8:]))
			if err != nil {
				return err
			}
			found = append(found, u)
		}
		return nil
	})
	return found, err
}

func (h handUsers) byCity(city string) ([]*User, error) {
	prefix := cityPrefix(city)
	return h.byIndex(cityBucket, prefix, func(entry []byte, _ int) bool { return bytes.HasPrefix(entry, prefix) })
}

func (h handUsers) since(from time.Time, n int) ([]*User, error) {
	return h.byIndex(createdBucket, timePrefix(from), func(_ []byte, found int) bool { return found < n })
}

func (h handUsers) countCity(city string) (n int, err error) {
	err = h.db.View(func(tx *bbolt.Tx) error {
		prefix := cityPrefix(city)
		c := tx.Bucket(cityBucket).Cursor()
		for k, _ := c.Seek(prefix); bytes.HasPrefix(k, prefix); k, _ = c.Next() {
			n++
		}
		return nil
	})
	return n, err
}

func (h handUsers) byAge(age int) (found []*User, err error) {
	err = h.db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(usersBucket).ForEach(func(_, data []byte) error {
			u, err := decode[User](data)
			if err != nil {
				return err
			}
			if u.Age == age {
				found = append(found, u)
			}
			return nil
		})
	})
	return found, err
}

func (h handUsers) insertShared(u *User) error {
	return h.db.Batch(func(tx *bbolt.Tx) error { return h.add(tx, u) })
}

func (h handUsers) update(users []*User) error {
	return h.db.Update(func(tx *bbolt.Tx) error { return each(users, func(u *User) error { return h.replace(tx, u) }) })
}

// replace touches only the index entries that change.
func (h handUsers) replace(tx *bbolt.Tx, u *User) error {
	id := intKey(u.ID)
	old, err := decode[User](tx.Bucket(usersBucket).Get(id))
	if err != nil {
		return err
	}
	move := func(bucket, from, to, value []byte) {
		b := tx.Bucket(bucket)
		if !bytes.Equal(from, to) {
			err = errors.Join(err, b.Delete(from), b.Put(to, value))
		}
	}
	if old.Email != u.Email && tx.Bucket(emailBucket).Get([]byte(u.Email)) != nil {
		return errTaken
	}
	move(emailBucket, []byte(old.Email), []byte(u.Email), id)
	move(cityBucket, append(cityPrefix(old.City), id...), append(cityPrefix(u.City), id...), nil)
	move(createdBucket, append(timePrefix(old.Created), id...), append(timePrefix(u.Created), id...), nil)
	return errors.Join(err, h.write(tx, u))
}

// tuneBatches starts a batch once every client has joined it, or after a short wait, since
// some of the clients may be reading.
func tuneBatches(db *bbolt.DB, clients int) {
	db.MaxBatchSize = clients
	db.MaxBatchDelay = time.Millisecond
}

func (h handUsers) tuneFor(clients int) { tuneBatches(h.db, clients) }

func (h handUsers) fromKey(key int64, n int) ([]*User, error) {
	found := make([]*User, 0, n)
	err := h.db.View(func(tx *bbolt.Tx) error {
		c := tx.Bucket(usersBucket).Cursor()
		for k, data := c.Seek(intKey(key)); k != nil && len(found) < n; k, data = c.Next() {
			u, err := decode[User](data)
			if err != nil {
				return err
			}
			found = append(found, u)
		}
		return nil
	})
	return found, err
}

// modify is for a change that touches no indexed field.
func (h handUsers) modify(key int64, change func(*User)) (u *User, err error) {
	err = h.db.Batch(func(tx *bbolt.Tx) (err error) {
		u, err = decode[User](tx.Bucket(usersBucket).Get(intKey(key)))
		if err != nil {
			return err
		}
		change(u)
		return h.write(tx, u)
	})
	return u, err
}

func (h handUsers) setBio(key int64, bio string) error {
	_, err := h.modify(key, func(u *User) { u.Bio = bio })
	return err
}

func (h handUsers) addYear(key int64) (*User, error) { return h.modify(key, func(u *User) { u.Age++ }) }

// compactedBolt returns the pages in use in a compacted copy.
func compactedBolt(dir string) (size int64, err error) {
	src, err := bbolt.Open(storePath(dir), 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return 0, err
	}
	defer src.Close()
	dst, err := bbolt.Open(storePath(dir)+".compact", 0o600, &bbolt.Options{NoSync: true, PageSize: src.Info().PageSize})
	if err != nil {
		return 0, err
	}
	defer os.Remove(dst.Path())
	defer dst.Close()
	if err := bbolt.Compact(dst, src, 64<<20); err != nil {
		return 0, err
	}
	err = dst.View(func(tx *bbolt.Tx) error {
		size = tx.Size()
		return nil
	})
	return size, err
}
