package main

import (
	"fmt"
	"slices"
)

// Sale is the main record of the query workload. Both libraries have the same indexes on it.
type Sale struct {
	_       struct{} `kv:"entity=sales,index=Shop+Created,index=Region+Cents"`
	ID      int64    `kv:"key" gorm:"primaryKey"`
	Status  string   `kv:"index" gorm:"index"`
	Code    string   `kv:"unique" gorm:"uniqueIndex"`
	BuyerID int64    `kv:"ref=buyers,index" gorm:"index"`
	Shop    int      `gorm:"index:by_shop,priority:1"`
	Created int64    `kv:"index" gorm:"index;index:by_shop,priority:2"`
	Product int
	Region  int `gorm:"index:by_region,priority:1"`
	Cents   int `gorm:"index:by_region,priority:2"`
	// SQLite indexes these in a table of SaleTag.
	Tags  []string `kv:"index" gorm:"serializer:json"`
	Note  string
	Buyer *Buyer `kv:"join=BuyerID"`
}

// SaleTag is an entry of SQLite's index on a sale's tags.
type SaleTag struct {
	Tag    string
	SaleID int64
}

// Buyer is what sales join to.
type Buyer struct {
	_       struct{} `kv:"entity=buyers"`
	ID      int64    `kv:"key" gorm:"primaryKey"`
	Country int      `kv:"index" gorm:"index"`
	Name    string
	Sales   []*Sale `kv:"backref=BuyerID"`
}

// Scan is a record of 64 KiB, with no index.
type Scan struct {
	_       struct{} `kv:"entity=scans"`
	ID      int64    `kv:"key" gorm:"primaryKey"`
	Created int64
	Body    string
}

// Club has a list from which deleted members are unlinked.
type Club struct {
	_         struct{} `kv:"entity=clubs"`
	ID        int64    `kv:"key" gorm:"primaryKey"`
	MemberIDs []int64  `kv:"ref=members,ondelete=unlink" gorm:"-"`
}

// Member is in a Club.
type Member struct {
	_    struct{} `kv:"entity=members"`
	ID   int64    `kv:"key" gorm:"primaryKey"`
	Name string
}

// Membership is SQLite's form of an element of a club's list.
type Membership struct{ ClubID, MemberID int64 }

// Task is an element of a queue.
type Task struct {
	_    struct{} `kv:"entity=tasks"`
	ID   int64    `kv:"key" gorm:"primaryKey"`
	Body string
}

func (s *Sale) digest() uint64 {
	digest := mix(int(s.ID), len(s.Code), int(s.Created), s.Cents, len(s.Tags), len(s.Note))
	if s.Buyer != nil {
		digest += s.Buyer.digest()
	}
	return digest
}

func (b *Buyer) digest() uint64 { return mix(int(b.ID), b.Country, len(b.Name)) }
func (s *Scan) digest() uint64  { return mix(int(s.ID), int(s.Created), len(s.Body)) }

const (
	salesPerBuyer = 20
	salesPerScan  = 200
	salesGroups   = 1000 // of products, and of regions
	countries     = 100
	// bigBuyer has one sale in 20. All share the rest.
	bigBuyer = 25
	// Nine sales in ten have commonStatus, and every sale has commonTag.
	commonStatus = "paid"
	commonTag    = "retail"
)

// salesData is the records of the query workload, in key order from 1.
type salesData struct {
	sales  []*Sale
	buyers []*Buyer
	scans  []*Scan
}

func rareTag(n int) string { return fmt.Sprint("offer-", n) }

func newSalesData(n int) *salesData {
	g := newGenerator(5, 0)
	buyers := n / salesPerBuyer
	body := g.text(64 << 10)
	return &salesData{
		sales: generate(n, func(id int64) *Sale { return g.sale(id, n) }),
		buyers: generate(buyers, func(id int64) *Buyer {
			return &Buyer{ID: id, Country: g.IntN(countries), Name: g.text(20)}
		}),
		scans: generate(n/salesPerScan, func(id int64) *Scan { return &Scan{ID: id, Created: g.Int64(), Body: body} }),
	}
}

// sale returns one of n. About four share each time, and 20 each buyer and rare tag.
func (g generator) sale(id int64, n int) *Sale {
	s := &Sale{
		ID:      id,
		Status:  commonStatus,
		Code:    g.name(id),
		BuyerID: 1 + g.Int64N(int64(n/salesPerBuyer)),
		Shop:    g.IntN(10),
		Created: epoch.Unix() + g.Int64N(int64(n/4)),
		Product: g.IntN(salesGroups),
		Region:  g.IntN(salesGroups),
		Cents:   g.IntN(100_000),
		Tags:    []string{commonTag, rareTag(g.IntN(n / salesPerBuyer))},
		Note:    g.text(100),
	}
	if g.IntN(10) == 0 {
		s.Status = "open"
	}
	if id%20 == 0 {
		s.BuyerID = bigBuyer
	}
	return s
}

func (d *salesData) buyerOf(s *Sale) *Buyer { return d.buyers[s.BuyerID-1] }

func matching[T any](records []*T, keep func(*T) bool) []*T {
	return slices.DeleteFunc(slices.Clone(records), func(r *T) bool { return !keep(r) })
}

func firstOf[T any](records []*T, n int) []*T { return records[:min(n, len(records))] }

// sortedBy leaves ties in their order.
func sortedBy[T any](records []*T, compare func(a, b *T) int) []*T {
	return slices.SortedStableFunc(slices.Values(records), compare)
}
