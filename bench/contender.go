package main

import (
	"io"
	"path/filepath"
	"time"
)

// table is a contender's records of one type. Every write is durable when it
// returns, and keeps the indexes right.
type table[T, K any] interface {
	// insert adds new records in one commit.
	insert(records []*T) error
	get(key K) (*T, error)
	getMany(keys []K) ([]*T, error)
}

// userQueries is what the workload asks of users beyond a table.
type userQueries interface {
	byEmail(email string) (*User, error)
	byCity(city string) ([]*User, error)
	countCity(city string) (int, error)
	// since returns the first n users created from a time on, in that order.
	since(from time.Time, n int) ([]*User, error)
	// byAge has no index to use, and so scans.
	byAge(age int) ([]*User, error)
	// insertShared is insert of one user, by one of many goroutines.
	insertShared(u *User) error
	// update replaces existing users in one commit.
	update(users []*User) error

	// The rest is for YCSB, whose clients call from several goroutines.

	// tuneFor applies the settings that suit a number of clients, until the database closes.
	tuneFor(clients int)
	// fromKey returns the first n users from a key on, in key order.
	fromKey(key int64, n int) ([]*User, error)
	// setBio replaces one field of a user.
	setBio(key int64, bio string) error
	// addYear adds 1 to a user's age atomically, and returns the user.
	addYear(key int64) (*User, error)
}

// database is a contender, opened in a folder.
type database struct {
	io.Closer
	userQueries
	users     table[User, int64]
	addresses table[Address, int64]
	tiny      table[Tiny, string]
	wide      table[Wide, string]
	large     table[Large, string]
	// sales is set, and nothing else is, in the query workload.
	sales salesStore
	// ownJoin is set for a library that has joins.
	ownJoin func(keys []int64, visit func(*User, []*Address)) error
}

// contender is one of the things compared.
type contender struct {
	name string
	open func(dir string) (*database, error)
	// compacted returns the size of a closed database without its free space.
	compacted func(dir string) (int64, error)
	// flush, if set, does the work that a closed database has left for its next start.
	flush func(dir string) error
	// scansFor names the operations for which it reads a whole table or index.
	scansFor []string
}

// The contenders' names.
const (
	onBolt     = "kvmap/bolt"
	onPebble   = "kvmap/pebble"
	byHand     = "bbolt by hand"
	boltHold   = "bolthold"
	badgerHold = "badgerhold"
	gormSQLite = "GORM/SQLite"
)

var contenders = []contender{
	{name: onBolt, open: openKvmap("bolt"), compacted: compactedBolt},
	{name: onPebble, open: openKvmap("pebble"), compacted: compactedPebble, flush: flushPebble},
	{name: byHand, open: openByHand, compacted: compactedBolt},
	{name: boltHold, open: openBolthold, compacted: compactedBolt, scansFor: []string{opUnique.name, opRange.name, ycsbScans}},
	{name: badgerHold, open: openBadgerhold, compacted: compactedBadger, scansFor: []string{opCount.name, opRange.name, ycsbScans}},
	{name: gormSQLite, open: openGormSQLite, compacted: compactedSQLite},
}

func storePath(dir string) string { return filepath.Join(dir, "store") }

// join calls visit with each user, and its addresses in order. By hand, that is a
// bulk get for each level.
func (d *database) join(keys []int64, visit func(*User, []*Address)) error {
	if d.ownJoin != nil {
		return d.ownJoin(keys, visit)
	}
	found, err := d.users.getMany(keys)
	if err != nil {
		return err
	}
	wanted := make([]int64, 0, 3*len(found))
	for _, u := range found {
		wanted = append(wanted, u.AddressKeys...)
	}
	all, err := d.addresses.getMany(wanted)
	if err != nil {
		return err
	}
	for _, u := range found {
		n := len(u.AddressKeys)
		visit(u, all[:n])
		all = all[n:]
	}
	return nil
}

// pointers returns the address of each element, and passes err on.
func pointers[T any](values []T, err error) ([]*T, error) {
	out := make([]*T, len(values))
	for i := range values {
		out[i] = &values[i]
	}
	return out, err
}
