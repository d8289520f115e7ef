package main

import (
	"gorm.io/gorm"

	"github.com/kvmap/kvmap/mapper"
)

// relationQueries have conditions on related records.
func (d *salesData) relationQueries() []salesQuery {
	return []salesQuery{
		d.buyersInRegion(),
		d.buyersWithoutLargeSales(),
		d.salesToCountry("Eq(Buyer.Country), 1 sale in 100", len(d.sales)),
		d.salesToCountry("Eq(Buyer.Country), limit 20", salesLimit),
	}
}

// buyersBy returns the buyers that have, or that lack, a sale that keep accepts.
func (d *salesData) buyersBy(have bool, keep func(*Sale) bool) []*Buyer {
	has := map[int64]bool{}
	for _, s := range matching(d.sales, keep) {
		has[s.BuyerID] = true
	}
	return matching(d.buyers, func(b *Buyer) bool { return has[b.ID] == have })
}

func (d *salesData) buyersInRegion() salesQuery {
	return listQuery("Has(Sales, Eq(indexed)), 1 buyer in 50",
		func(k *kvmapSales, v int) mapper.Query[Buyer] {
			return k.buyers.Where(mapper.Has("Sales", mapper.Eq("Region", v)))
		},
		func(db *gorm.DB, v int) *gorm.DB {
			return db.Where("id IN (SELECT buyer_id FROM sales WHERE region = ?)", v).Order("id")
		},
		func(v int) []*Buyer { return d.buyersBy(true, func(s *Sale) bool { return s.Region == v }) })
}

func (d *salesData) buyersWithoutLargeSales() salesQuery {
	const large = 95_000
	return listQuery("Not(Has(Sales, Gt(not indexed))), limit 20",
		func(k *kvmapSales, _ int) mapper.Query[Buyer] {
			return k.buyers.Where(mapper.Not(mapper.Has("Sales", mapper.Gt("Cents", large)))).Limit(salesLimit)
		},
		func(db *gorm.DB, _ int) *gorm.DB {
			const none = "NOT EXISTS (SELECT 1 FROM sales WHERE buyer_id = buyers.id AND cents > ?)"
			return db.Where(none, large).Order("id").Limit(salesLimit)
		},
		func(int) []*Buyer {
			return firstOf(d.buyersBy(false, func(s *Sale) bool { return s.Cents > large }), salesLimit)
		})
}

func (d *salesData) salesToCountry(name string, limit int) salesQuery {
	country := func(variant int) int { return d.buyers[variant].Country }
	return listQuery(name,
		func(k *kvmapSales, v int) mapper.Query[Sale] {
			return k.sales.Where(mapper.Eq("Buyer.Country", country(v))).Limit(limit)
		},
		func(db *gorm.DB, v int) *gorm.DB {
			return db.Where("buyer_id IN (SELECT id FROM buyers WHERE country = ?)", country(v)).Order("id").Limit(limit)
		},
		func(v int) []*Sale {
			return firstOf(matching(d.sales, func(s *Sale) bool { return d.buyerOf(s).Country == country(v) }), limit)
		})
}
