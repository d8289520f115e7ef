package upgrade_test

import (
	"net/netip"
	"slices"
	"testing"

	"cloud.google.com/go/civil"
	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/mapper"
)

// checkOrder demands that an archived entity's index and keys give the values in an order.
func checkOrder[V any](t *testing.T, db *mapper.DB, name, codec string, show func(V) string, want ...string) {
	t.Helper()
	var byIndex, byKey []string
	records := register[indexedRecord[V], int](t, db, name+"."+codec+".indexed", codec)
	for _, r := range must(records.Where().OrderBy("Indexed").List(t.Context()))(t) {
		byIndex = append(byIndex, show(r.Indexed))
	}
	targets, _ := registerKeyed[V](t, db, name+"."+codec, codec)
	for _, r := range must(targets.Where().OrderBy("Key").List(t.Context()))(t) {
		byKey = append(byKey, show(r.Key))
	}
	if !slices.Equal(byIndex, want) || !slices.Equal(byKey, want) {
		t.Errorf("%s: got %v by the index and %v by the key, want %v", name, byIndex, byKey, want)
	}
}

func TestReleasedValuesAreOrderedAndComparedOnceConverted(t *testing.T) {
	db := open(t, "bolt", unpack(t, "testdata/b040934.types.bolt.zip"))
	for _, codec := range []string{"msgpack", "json"} {
		checkOrder(t, db, "shopspring", codec, withScale, "-25e-2", "3e0", "950e-2", "12e0", "123456789012345678901e-2")
		checkOrder(t, db, "date", codec, civil.Date.String, "0999-01-01", "1999-12-31", "2024-02-29")
		checkOrder(t, db, "address", codec, netip.Addr.String, "9.255.0.1", "10.0.0.1", "::1", "fe80::1%eth0")

		records := register[indexedRecord[decimal.Decimal], int](t, db, "shopspring."+codec+".indexed", codec)
		three := decimal.RequireFromString("3.000")
		if n := must(records.Where(mapper.Eq("Indexed", three)).Count(t.Context()))(t); n != 1 {
			t.Errorf("%d records equal 3.000, want 1", n)
		}
		fails(t, records.Put(t.Context(), &indexedRecord[decimal.Decimal]{ID: 99, Unique: three}), mapper.ErrExists)
	}
}

func TestReleasedValuesThatNowCollideAreNamed(t *testing.T) {
	db := open(t, "bolt", unpack(t, "testdata/b040934.equal.bolt.zip"))
	_, err := mapper.Register[keyedRecord[decimal.Decimal], decimal.Decimal](t.Context(), db, mapper.Tag("_", "entity=shopspring.msgpack.keyed"))
	mentions(t, err, mapper.ErrExists, `"1.5"`, `"1.50"`)
}
