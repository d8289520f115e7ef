package main

import (
	"errors"
	"fmt"
	"slices"

	"gorm.io/gorm"
)

// The query workload times the shapes of query that a simple planner makes slow, and reports,
// against GORM on SQLite.

// salesQuery is a read in each library's terms. Each function returns the digest of the result
// for a variant, which chooses the values in the conditions.
type salesQuery struct {
	name  string
	kvmap func(k *kvmapSales, variant int) (uint64, error)
	gorm  func(db *gorm.DB, variant int) (uint64, error)
	// want works from the data alone.
	want func(variant int) uint64
	// lead is the target on bolt, if it is not 1.
	lead float64
}

const (
	salesVariants = 8
	// leastSales leaves room for the widest query.
	leastSales = 1000
	// salesRounds takes the place of the default schedule's, since many calls outlast a slice.
	salesRounds = 5
)

func againstGorm(kind, name string, lead float64) operation {
	peers := []string{gormSQLite}
	return operation{kind, name, []target{{onBolt, lead, peers}, {onPebble, 0, peers}}}
}

func withSales(n int) workload {
	return workload{fmt.Sprintf("queries on %d sales", n), func(r *run, title string) error { return runSales(r, title, n) }}
}

func runSales(r *run, title string, n int) (err error) {
	if n < leastSales {
		return fmt.Errorf("the workload needs at least %d records", leastSales)
	}
	c, err := r.newComparison(title, salesContenders)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	c.section.fullTargets = n >= targetUsers
	data := newSalesData(n)
	err = c.eachLoaded(func(inst *instance) error {
		c.progress(title, "loading "+inst.name)
		if err := inst.whileOpen(func() error { return inst.sales.load(data) }); err != nil {
			return err
		}
		return inst.finish()
	})
	if err != nil {
		return err
	}
	if err := c.openAll(); err != nil {
		return err
	}
	queries := slices.Concat(data.indexedQueries(), data.wideQueries(), data.scanQueries(), data.relationQueries(), data.reports())
	if err := each(queries, c.timeSalesQuery); err != nil {
		return err
	}
	return c.timeSalesWrites(n)
}

func (c *comparison) timeSalesQuery(q salesQuery) error {
	op := againstGorm(kindRead, q.name, max(q.lead, 1))
	if !c.chosen(op) {
		return nil
	}
	var want [salesVariants]uint64
	for variant := range want {
		want[variant] = q.want(variant)
	}
	return c.timeRead(op, func(inst *instance, i int) error {
		got, err := inst.sales.answer(q, i%salesVariants)
		return expect(got, want[i%salesVariants], err)
	})
}
