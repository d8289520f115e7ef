package main

import (
	"errors"
	"sync"
	"time"

	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

type gormTable[T any, K comparable, P record[T, K]] struct{ db *gorm.DB }

func connectGorm(dialect gorm.Dialector) (*gorm.DB, error) {
	config := &gorm.Config{PrepareStmt: true, SkipDefaultTransaction: true, CreateBatchSize: 500, Logger: logger.Discard}
	return gorm.Open(dialect, config)
}

// sqlitePragmas are the fastest settings that keep every commit durable.
var sqlitePragmas = []string{
	"busy_timeout=10000",
	"journal_mode=WAL",
	"synchronous=FULL",
	"cache_size=-2097152", // 2 GiB, where a million users and their addresses take under 600 MB
	// A commit empties the cache of every other connection, which then reads from the map.
	"mmap_size=2147418112",
	"temp_store=MEMORY",
	"wal_autocheckpoint=8192", // 32 MiB, as much as kvmap's log holds
}

func sqliteDialect(dir string) gorm.Dialector {
	return sqlite.New(sqlite.Config{DriverName: sqliteDriver, DSN: storePath(dir) + sqliteSettings})
}

func openGormSQLite(dir string) (*database, error) {
	// SQLite has one writer at a time, and waits for it by polling. A lock is faster.
	return openGorm(sqliteDialect(dir), new(sync.Mutex))
}

func openGorm(dialect gorm.Dialector, writer sync.Locker) (*database, error) {
	db, err := connectGorm(dialect)
	if err != nil {
		return nil, err
	}
	pool, err := db.DB()
	if err != nil {
		return nil, err
	}
	if err := db.AutoMigrate(&User{}, &Address{}, &Tiny{}, &Wide{}, &Large{}); err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	users := gormUsers{gormTable[User, int64, *User]{db}, writer, pool}
	return &database{
		Closer:      pool,
		userQueries: users,
		users:       users,
		addresses:   gormTable[Address, int64, *Address]{db},
		tiny:        gormTable[Tiny, string, *Tiny]{db},
		wide:        gormTable[Wide, string, *Wide]{db},
		large:       gormTable[Large, string, *Large]{db},
	}, nil
}

func (t gormTable[T, K, P]) insert(records []*T) error {
	if len(records) == 1 {
		return t.db.Create(records[0]).Error
	}
	return t.db.Transaction(func(tx *gorm.DB) error { return tx.Create(records).Error })
}

func (t gormTable[T, K, P]) get(key K) (*T, error) {
	r := new(T)
	return r, t.db.Take(r, "id = ?", key).Error
}

func (t gormTable[T, K, P]) getMany(keys []K) ([]*T, error) {
	var rows []*T
	if err := t.db.Find(&rows, "id IN ?", keys).Error; err != nil {
		return nil, err
	}
	return inKeyOrder[T, K, P](rows, keys), nil
}

// inKeyOrder returns the row for each key, from rows in any order.
func inKeyOrder[T any, K comparable, P record[T, K]](rows []*T, keys []K) []*T {
	byKey := make(map[K]*T, len(rows))
	for _, r := range rows {
		byKey[P(r).key()] = r
	}
	found := make([]*T, len(keys))
	for i, key := range keys {
		found[i] = byKey[key]
	}
	return found
}

type gormUsers struct {
	gormTable[User, int64, *User]
	writer sync.Locker
	pool   connectionPool
}

func find(q *gorm.DB) (found []*User, err error) {
	err = q.Find(&found).Error
	return found, err
}

func (g gormUsers) byEmail(email string) (*User, error) {
	u := new(User)
	return u, g.db.Take(u, "email = ?", email).Error
}

func (g gormUsers) byCity(city string) ([]*User, error) { return find(g.db.Where("city = ?", city)) }
func (g gormUsers) byAge(age int) ([]*User, error)      { return find(g.db.Where("age = ?", age)) }

func (g gormUsers) countCity(city string) (int, error) {
	var n int64
	err := g.db.Model(&User{}).Where("city = ?", city).Count(&n).Error
	return int(n), err
}

func (g gormUsers) since(from time.Time, n int) ([]*User, error) {
	return find(g.db.Where("created >= ?", from).Order("created").Limit(n))
}

func (g gormUsers) insertShared(u *User) error {
	g.writer.Lock()
	defer g.writer.Unlock()
	return g.db.Create(u).Error
}

// update sets only the column that the workload changes.
func (g gormUsers) update(users []*User) error {
	return g.db.Transaction(func(tx *gorm.DB) error {
		return each(users, func(u *User) error { return tx.Model(&User{ID: u.ID}).UpdateColumn("city", u.City).Error })
	})
}

// tuneFor keeps a connection open for each client, with its cache and its prepared statements.
func (g gormUsers) tuneFor(clients int) {
	g.pool.SetMaxOpenConns(clients)
	g.pool.SetMaxIdleConns(clients)
}

func (g gormUsers) fromKey(key int64, n int) ([]*User, error) {
	return find(g.db.Where("id >= ?", key).Order("id").Limit(n))
}

func (g gormUsers) setBio(key int64, bio string) error {
	g.writer.Lock()
	defer g.writer.Unlock()
	return g.db.Model(&User{ID: key}).UpdateColumn("bio", bio).Error
}

// addYear is one statement, which needs no transaction around it.
func (g gormUsers) addYear(key int64) (*User, error) {
	g.writer.Lock()
	defer g.writer.Unlock()
	u := new(User)
	return u, g.db.Raw("UPDATE users SET age = age + 1 WHERE id = ? RETURNING *", key).Find(u).Error
}

func compactedSQLite(dir string) (int64, error) {
	db, err := connectGorm(sqliteDialect(dir))
	if err != nil {
		return 0, err
	}
	pool, err := db.DB()
	if err != nil {
		return 0, err
	}
	_, err = pool.ExecContext(ctx, "VACUUM")
	if err := errors.Join(err, pool.Close()); err != nil {
		return 0, err
	}
	return diskSize(storePath(dir))
}
