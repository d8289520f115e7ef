package api

import (
	"net/http"
	"path/filepath"
	"testing"
	"time"
)

// BenchmarkViews times each view on bbolt, with a million orders of 50,000 customers. Beside the
// time to the result, it reports the longest wait for a first line, which may be one of progress.
func BenchmarkViews(b *testing.B) {
	orders := 1_000_000
	if testing.Short() {
		orders = 10_000
	}
	path := filepath.Join(b.TempDir(), "shop.db")
	db := onFile(b, path)
	fillShop(b, db, orders)
	check(b, db.Close()) // which moves the log into the file
	server := serve(b, onFile(b, path), false).server
	deep := get[table](&client{t: b, server: server}, "rows", "entity", "orders", "order", "Status", "cursor", "last").Previous

	for _, view := range []struct{ name, method, path string }{
		{"schema", http.MethodGet, at("schema")},
		{"count", http.MethodGet, at("count", "entity", "orders")},
		{"count-indexed", http.MethodGet, at("count", "entity", "orders", "where", "Status=paid")},
		{"count-scan", http.MethodGet, at("count", "entity", "orders", "where", "Items=3")},
		{"rows", http.MethodGet, at("rows", "entity", "orders")},
		{"rows-deep", http.MethodGet, at("rows", "entity", "orders", "order", "Status", "cursor", deep)},
		{"rows-related", http.MethodGet, at("rows", "entity", "orders", "where", "Customer.Country=Peru")},
		{"rows-sort-scan", http.MethodGet, at("rows", "entity", "orders", "order", "-Total")},
		{"rows-sort-newest", http.MethodGet, at("rows", "entity", "orders", "order", "-Placed")},
		{"record", http.MethodGet, at("record", "entity", "orders", "key", "5000")},
		{"groups-count", http.MethodGet, at("groups", "entity", "orders", "by", "Status")},
		{"groups-sum", http.MethodGet, at("groups", "entity", "orders", "by", "CustomerID", "sum", "Total")},
		{"groups-month", http.MethodGet, at("groups", "entity", "orders", "by", "Placed", "period", "month")},
		{"groups-related", http.MethodGet, at("groups", "entity", "orders", "by", "Customer.Country")},
		{"verify", http.MethodPost, at("verify")},
	} {
		b.Run(view.name, func(b *testing.B) {
			c := &client{t: b, server: server}
			var longest time.Duration
			for b.Loop() {
				start := time.Now()
				response := c.open(view.method, view.path, nil)
				longest = max(longest, time.Since(start))
				result[struct{}](b, response.last())
			}
			b.ReportMetric(longest.Seconds()*1000, "max-ms-to-first-line")
		})
	}
}
