package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/kvmap/kvmap/mapper"
)

const salesLimit = 20

// listQuery is a query for records. Each library has to give those of want, in that order.
func listQuery[T any, P digester[T]](name string, onKvmap func(k *kvmapSales, variant int) mapper.Query[T],
	onGorm func(db *gorm.DB, variant int) *gorm.DB, want func(variant int) []*T) salesQuery {
	return salesQuery{
		name: name,
		kvmap: func(k *kvmapSales, variant int) (uint64, error) {
			found, err := onKvmap(k, variant).List(ctx)
			return orderedDigest[T, P](found), err
		},
		gorm: func(db *gorm.DB, variant int) (uint64, error) {
			var found []*T
			err := onGorm(db, variant).Find(&found).Error
			return orderedDigest[T, P](found), err
		},
		want: func(variant int) uint64 { return orderedDigest[T, P](want(variant)) },
	}
}

// saleOf spreads the variants over the keys.
func (d *salesData) saleOf(variant int) *Sale {
	return d.sales[(variant+1)*len(d.sales)/(salesVariants+2)]
}

func smallBuyer(variant int) int64 { return 1 + int64(variant) }

// indexedQueries have a few results, which an index can find without reading the rest.
func (d *salesData) indexedQueries() []salesQuery {
	return []salesQuery{
		d.afterKey(),
		d.eitherUnique(),
		d.newestOfShops(),
		d.inOrder("created DESC, id", []string{"-Created", "ID"}, func(a, b *Sale) int { return cmp.Compare(b.Created, a.Created) }),
		d.inOrder("buyer_id, created, id", []string{"BuyerID", "Created"}, func(a, b *Sale) int {
			return cmp.Or(cmp.Compare(a.BuyerID, b.BuyerID), cmp.Compare(a.Created, b.Created))
		}),
		d.ofBuyerWithStatus("Eq(rare), Eq(common)", rareFirst),
		d.ofBuyerWithStatus("Eq(common), Eq(rare)", commonFirst),
		d.withTwoTags("Contains(rare), Contains(common)", rareFirst),
		d.withTwoTags("Contains(common), Contains(rare)", commonFirst),
	}
}

func (d *salesData) afterKey() salesQuery {
	return listQuery("Eq(Status), Gt(ID), limit 20",
		func(k *kvmapSales, v int) mapper.Query[Sale] {
			return k.sales.Where(mapper.Eq("Status", commonStatus), mapper.Gt("ID", d.saleOf(v).ID)).Limit(salesLimit)
		},
		func(db *gorm.DB, v int) *gorm.DB {
			return db.Where("status = ? AND id > ?", commonStatus, d.saleOf(v).ID).Order("id").Limit(salesLimit)
		},
		func(v int) []*Sale {
			return firstOf(matching(d.sales[d.saleOf(v).ID:], func(s *Sale) bool { return s.Status == commonStatus }), salesLimit)
		})
}

func (d *salesData) eitherUnique() salesQuery {
	return listQuery("Eq(Status), Or(Eq(unique), Eq(ID))",
		func(k *kvmapSales, v int) mapper.Query[Sale] {
			either := mapper.Or(mapper.Eq("Code", d.saleOf(v).Code), mapper.Eq("ID", d.saleOf(v+1).ID))
			return k.sales.Where(mapper.Eq("Status", commonStatus), either)
		},
		func(db *gorm.DB, v int) *gorm.DB {
			// The plus signs keep SQLite from walking the index on status for the sake of the order.
			return db.Where("+status = ? AND (code = ? OR id = ?)", commonStatus, d.saleOf(v).Code, d.saleOf(v+1).ID).Order("+id")
		},
		func(v int) []*Sale {
			return matching([]*Sale{d.saleOf(v), d.saleOf(v + 1)}, func(s *Sale) bool { return s.Status == commonStatus })
		})
}

func (d *salesData) newestOfShops() salesQuery {
	return listQuery("In(Shop, 2 values) by -Created, limit 20",
		func(k *kvmapSales, v int) mapper.Query[Sale] {
			return k.sales.Where(mapper.In("Shop", v, v+1)).OrderBy("-Created").Limit(salesLimit)
		},
		func(db *gorm.DB, v int) *gorm.DB {
			return db.Where("shop IN (?, ?)", v, v+1).Order("created DESC, id DESC").Limit(salesLimit)
		},
		func(v int) []*Sale {
			found := matching(d.sales, func(s *Sale) bool { return s.Shop == v || s.Shop == v+1 })
			slices.Reverse(found)
			return firstOf(sortedBy(found, func(a, b *Sale) int { return cmp.Compare(b.Created, a.Created) }), salesLimit)
		})
}

// inOrder has an index on the order's first field only.
func (d *salesData) inOrder(sql string, fields []string, compare func(a, b *Sale) int) salesQuery {
	want := firstOf(sortedBy(d.sales, compare), salesLimit)
	return listQuery(fmt.Sprintf("OrderBy(%s, %s), limit 20", fields[0], fields[1]),
		func(k *kvmapSales, _ int) mapper.Query[Sale] {
			return k.sales.Where().OrderBy(fields...).Limit(salesLimit)
		},
		func(db *gorm.DB, _ int) *gorm.DB { return db.Order(sql).Limit(salesLimit) },
		func(int) []*Sale { return want })
}

// arrangement puts two conditions in an order.
type arrangement func(rare, common mapper.Cond) []mapper.Cond

func rareFirst(rare, common mapper.Cond) []mapper.Cond   { return []mapper.Cond{rare, common} }
func commonFirst(rare, common mapper.Cond) []mapper.Cond { return []mapper.Cond{common, rare} }

func (d *salesData) ofBuyerWithStatus(name string, arrange arrangement) salesQuery {
	return listQuery(name,
		func(k *kvmapSales, v int) mapper.Query[Sale] {
			return k.sales.Where(arrange(mapper.Eq("BuyerID", smallBuyer(v)), mapper.Eq("Status", commonStatus))...)
		},
		func(db *gorm.DB, v int) *gorm.DB {
			return db.Where("buyer_id = ? AND status = ?", smallBuyer(v), commonStatus).Order("id")
		},
		func(v int) []*Sale {
			return matching(d.sales, func(s *Sale) bool { return s.BuyerID == smallBuyer(v) && s.Status == commonStatus })
		})
}

// withTwoTags tells SQLite which tag is the rare one, and leaves kvmap to find out.
func (d *salesData) withTwoTags(name string, arrange arrangement) salesQuery {
	const query = `SELECT sales.* FROM sale_tags rare CROSS JOIN sale_tags common CROSS JOIN sales
		WHERE rare.tag = ? AND common.tag = ? AND common.sale_id = rare.sale_id AND id = rare.sale_id ORDER BY rare.sale_id`
	return listQuery(name,
		func(k *kvmapSales, v int) mapper.Query[Sale] {
			return k.sales.Where(arrange(mapper.Contains("Tags", rareTag(v)), mapper.Contains("Tags", commonTag))...)
		},
		func(db *gorm.DB, v int) *gorm.DB { return db.Raw(query, rareTag(v), commonTag) },
		func(v int) []*Sale {
			tag := rareTag(v)
			return matching(d.sales, func(s *Sale) bool { return slices.Contains(s.Tags, tag) })
		})
}

// wideQueries have many conditions, or many results that join to one record.
func (d *salesData) wideQueries() []salesQuery {
	const arms = 500 // SQLite refuses an expression 1,000 deep
	codes := make([]any, arms)
	for i, s := range d.sales[:arms] {
		codes[i] = s.Code
	}
	onCodes := func(compare func(string, any) mapper.Cond) []mapper.Cond {
		conds := make([]mapper.Cond, arms)
		for i, code := range codes {
			conds[i] = compare("Code", code)
		}
		return conds
	}
	// GORM is quicker with these as whole statements.
	anyCode := "SELECT * FROM sales WHERE code = ?" + strings.Repeat(" OR code = ?", arms-1) + " ORDER BY +id"
	noCode := "SELECT * FROM sales WHERE code <> ?" + strings.Repeat(" AND code <> ?", arms-1) + " ORDER BY id LIMIT 20"
	return []salesQuery{
		listQuery("Or of 500 Eq",
			func(k *kvmapSales, _ int) mapper.Query[Sale] { return k.sales.Where(mapper.Or(onCodes(mapper.Eq)...)) },
			func(db *gorm.DB, _ int) *gorm.DB { return db.Raw(anyCode, codes...) },
			func(int) []*Sale { return d.sales[:arms] }),
		listQuery("500 Ne, limit 20",
			func(k *kvmapSales, _ int) mapper.Query[Sale] {
				return k.sales.Where(onCodes(mapper.Ne)...).Limit(salesLimit)
			},
			func(db *gorm.DB, _ int) *gorm.DB { return db.Raw(noCode, codes...) },
			func(int) []*Sale { return firstOf(d.sales[arms:], salesLimit) }),
		d.joinToOne(),
	}
}

func (d *salesData) joinToOne() salesQuery {
	var want []*Sale
	for _, s := range matching(d.sales, func(s *Sale) bool { return s.BuyerID == bigBuyer }) {
		joined := *s
		joined.Buyer = d.buyerOf(s)
		want = append(want, &joined)
	}
	return listQuery(fmt.Sprintf("join of %d sales to one buyer", len(want)),
		func(k *kvmapSales, _ int) mapper.Query[Sale] {
			return k.sales.With("Buyer").Where(mapper.Eq("BuyerID", bigBuyer))
		},
		func(db *gorm.DB, _ int) *gorm.DB {
			return db.Preload("Buyer").Where("buyer_id = ?", bigBuyer).Order("id")
		},
		func(int) []*Sale { return want })
}

// scanQueries read large records that have no index.
func (d *salesData) scanQueries() []salesQuery {
	newest := firstOf(sortedBy(d.scans, func(a, b *Scan) int { return cmp.Compare(b.Created, a.Created) }), 10)
	middle := d.scans[len(d.scans)/2]
	isMiddle := func(s *Scan) bool { return s.Created == middle.Created }
	return []salesQuery{
		listQuery("64 KiB records by -Created, limit 10",
			func(k *kvmapSales, _ int) mapper.Query[Scan] { return k.scans.Where().OrderBy("-Created").Limit(10) },
			func(db *gorm.DB, _ int) *gorm.DB { return db.Order("created DESC").Limit(10) },
			func(int) []*Scan { return newest }),
		{
			name: "64 KiB records, first that a Go function accepts",
			kvmap: func(k *kvmapSales, _ int) (uint64, error) {
				found, err := k.scans.Where().Filter(isMiddle).First(ctx)
				if err != nil {
					return 0, err
				}
				return found.digest(), nil
			},
			gorm: func(db *gorm.DB, _ int) (uint64, error) { return firstScan(db, isMiddle) },
			want: func(int) uint64 { return middle.digest() },
		},
	}
}

// firstScan returns the digest of the first record that keep accepts, or 0.
func firstScan(db *gorm.DB, keep func(*Scan) bool) (uint64, error) {
	rows, err := db.Model(&Scan{}).Order("id").Rows()
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for rows.Next() {
		var s Scan
		if err := db.ScanRows(rows, &s); err != nil {
			return 0, err
		}
		if keep(&s) {
			return s.digest(), nil
		}
	}
	return 0, rows.Err()
}
