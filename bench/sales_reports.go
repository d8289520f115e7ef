package main

import (
	"maps"
	"slices"

	"gorm.io/gorm"

	"github.com/kvmap/kvmap/mapper"
)

// salesTotal is a row of a report.
type salesTotal struct{ Group, Sales, Cents int }

func (t salesTotal) addTo(digest uint64) uint64 { return digest*31 + mix(t.Group, t.Sales, t.Cents) }

// The reports differ from salesTotal only in their tags.
type (
	byProduct struct {
		Group int `kv:"from=Product"`
		Sales int `kv:"count"`
		Cents int `kv:"sum=Cents"`
	}
	byRegion struct {
		Group int `kv:"from=Region"`
		Sales int `kv:"count"`
		Cents int `kv:"sum=Cents"`
	}
	byCountry struct {
		Group int `kv:"from=Buyer.Country"`
		Sales int `kv:"count"`
		Cents int `kv:"sum=Cents"`
	}
)

func (d *salesData) reports() []salesQuery {
	const (
		ofProducts  = "SELECT product, count(*), sum(cents) FROM sales GROUP BY 1 ORDER BY 1"
		ofRegions   = "SELECT region, count(*), sum(cents) FROM sales GROUP BY 1 ORDER BY 1"
		ofCountries = "SELECT country, count(*), sum(cents) FROM sales JOIN buyers ON buyers.id = buyer_id GROUP BY 1 ORDER BY 1"
	)
	products := reportQuery[byProduct](d, "count and sum by 1,000 groups (raw SQL)", ofProducts, func(s *Sale) int { return s.Product })
	products.lead = 2
	return []salesQuery{
		products,
		reportQuery[byRegion](d, "the same from a covering index (raw SQL)", ofRegions, func(s *Sale) int { return s.Region }),
		reportQuery[byCountry](d, "count and sum by 100 groups through a join (raw SQL)", ofCountries,
			func(s *Sale) int { return d.buyerOf(s).Country }),
	}
}

// reportQuery compares Select with SQLite through database/sql, without GORM's cost for each row.
func reportQuery[R byProduct | byRegion | byCountry](d *salesData, name, sql string, groupOf func(*Sale) int) salesQuery {
	want := d.totalsDigest(groupOf)
	return salesQuery{
		name: name,
		kvmap: func(k *kvmapSales, _ int) (digest uint64, err error) {
			rows, err := mapper.Select[R](ctx, k.sales.Where())
			for _, row := range rows {
				digest = salesTotal(row).addTo(digest)
			}
			return digest, err
		},
		gorm: func(db *gorm.DB, _ int) (uint64, error) { return rawTotalsDigest(db, sql) },
		want: func(int) uint64 { return want },
	}
}

func (d *salesData) totalsDigest(groupOf func(*Sale) int) (digest uint64) {
	totals := map[int]salesTotal{}
	for _, s := range d.sales {
		group := groupOf(s)
		totals[group] = salesTotal{group, totals[group].Sales + 1, totals[group].Cents + s.Cents}
	}
	for _, group := range slices.Sorted(maps.Keys(totals)) {
		digest = totals[group].addTo(digest)
	}
	return digest
}

func rawTotalsDigest(db *gorm.DB, query string) (digest uint64, err error) {
	pool, err := db.DB()
	if err != nil {
		return 0, err
	}
	rows, err := pool.QueryContext(ctx, query)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for rows.Next() {
		var t salesTotal
		if err := rows.Scan(&t.Group, &t.Sales, &t.Cents); err != nil {
			return 0, err
		}
		digest = t.addTo(digest)
	}
	return digest, rows.Err()
}
