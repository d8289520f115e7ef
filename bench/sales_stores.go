package main

import (
	"errors"
	"slices"

	"gorm.io/gorm"

	"github.com/kvmap/kvmap/mapper"
)

// salesStore is a contender in the query workload.
type salesStore interface {
	load(data *salesData) error
	// answer returns the digest of one variant of a query.
	answer(q salesQuery, variant int) (uint64, error)

	// unlink makes a club of n new members, deletes them, and returns how many the club has left.
	unlink(n int) (left int, err error)
	// declare makes a new database in dir, with n entities, and closes it.
	declare(dir string, n int) error
	// addTasks and deleteTasks each make one commit.
	addTasks(tasks []*Task) error
	deleteTasks(keys []int64) error
	firstTask() (*Task, error)
}

var salesContenders = []contender{
	{name: onBolt, open: openKvmapSales("bolt")},
	{name: onPebble, open: openKvmapSales("pebble"), flush: flushPebble},
	{name: gormSQLite, open: openGormSales},
}

type kvmapSales struct {
	scheme  string
	sales   kvmapTable[Sale, int64]
	buyers  kvmapTable[Buyer, int64]
	scans   kvmapTable[Scan, int64]
	members kvmapTable[Member, int64]
	clubs   kvmapTable[Club, int64]
	tasks   kvmapTable[Task, int64]
}

func openKvmapSales(scheme string) func(dir string) (*database, error) {
	return func(dir string) (*database, error) {
		db, err := mapper.Open(ctx, scheme+":"+storePath(dir))
		if err != nil {
			return nil, err
		}
		k := &kvmapSales{
			scheme:  scheme,
			sales:   registerTable[Sale, int64](db, &err),
			buyers:  registerTable[Buyer, int64](db, &err),
			scans:   registerTable[Scan, int64](db, &err),
			members: registerTable[Member, int64](db, &err),
			clubs:   registerTable[Club, int64](db, &err),
			tasks:   registerTable[Task, int64](db, &err),
		}
		if err != nil {
			return nil, errors.Join(err, db.Close())
		}
		return &database{Closer: db, sales: k}, nil
	}
}

func (k *kvmapSales) load(data *salesData) error {
	return errors.Join(
		each(slices.Collect(slices.Chunk(data.buyers, 5000)), k.buyers.insert),
		each(slices.Collect(slices.Chunk(data.sales, 5000)), k.sales.insert),
		each(slices.Collect(slices.Chunk(data.scans, 50)), k.scans.insert))
}

func (k *kvmapSales) answer(q salesQuery, variant int) (uint64, error) { return q.kvmap(k, variant) }

type gormSales struct{ db *gorm.DB }

func openGormSales(dir string) (*database, error) {
	db, err := connectGorm(sqliteDialect(dir))
	if err != nil {
		return nil, err
	}
	pool, err := db.DB()
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(1) // which keeps the setting of foreign_keys
	db.DisableForeignKeyConstraintWhenMigrating = true
	err = errors.Join(db.AutoMigrate(&Buyer{}, &Sale{}, &Scan{}, &Member{}, &Club{}, &Task{}), execAll(db,
		"PRAGMA foreign_keys = ON",
		"CREATE TABLE IF NOT EXISTS sale_tags (tag TEXT, sale_id INTEGER, PRIMARY KEY (tag, sale_id)) WITHOUT ROWID",
		`CREATE TABLE IF NOT EXISTS memberships (member_id INTEGER REFERENCES members ON DELETE CASCADE,
			club_id INTEGER, PRIMARY KEY (member_id, club_id)) WITHOUT ROWID`))
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return &database{Closer: pool, sales: gormSales{db}}, nil
}

func execAll(db *gorm.DB, statements ...string) error {
	return each(statements, func(statement string) error { return db.Exec(statement).Error })
}

// load ends by gathering statistics, so that SQLite's planner is at its best.
func (g gormSales) load(data *salesData) error {
	var tags []SaleTag
	for _, s := range data.sales {
		for _, tag := range s.Tags {
			tags = append(tags, SaleTag{tag, s.ID})
		}
	}
	return g.db.Transaction(func(tx *gorm.DB) error {
		return errors.Join(tx.Create(data.buyers).Error, tx.Create(data.sales).Error, tx.Create(tags).Error,
			tx.Create(data.scans).Error, execAll(tx, "ANALYZE"))
	})
}

func (g gormSales) answer(q salesQuery, variant int) (uint64, error) { return q.gorm(g.db, variant) }
