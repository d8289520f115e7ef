package main

import (
	"strings"
	"testing"
	"testing/synctest"
)

func TestTheTraceShowsTheMissingIndex(t *testing.T) {
	const want = `Without an index:
GET /orders/late (0s)
└─ list orders (0s) scanned=5000 returned=5  <-- NO INDEX
   plan: orders: scan all records; filter
   └─ join customers (0s) scanned=2 returned=5
      plan: customers: get by key

With an index on Status:
GET /orders/late (0s)
└─ list orders (0s) scanned=5 returned=5
   plan: orders: scan index Status (1 range)
   └─ join customers (0s) scanned=2 returned=5
      plan: customers: get by key
`
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		if err := run(t.Context(), &out); err != nil || out.String() != want {
			t.Errorf("got error %v and\n%swant\n%s", err, &out, want)
		}
	})
}
