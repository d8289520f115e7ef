package mappersuite_test

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"cloud.google.com/go/civil"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func (d qDice) addr() netip.Addr {
	var b [16]byte
	for range d.IntN(4) {
		b[qPick(d, 0, 1, 3, 15)] = qPick[byte](d, 0, 1, 9, 10, 0xff)
	}
	v4 := netip.AddrFrom4([4]byte(b[:4]))
	v6 := netip.AddrFrom16(b)
	return qPick(d, netip.Addr{}, v4, v4, v6, netip.AddrFrom16(v4.As16()), v6.WithZone(qPick(d, "a", "a\x00", "ab", "é")))
}

func (d qDice) date() civil.Date {
	return civil.Date{Year: qPick(d, 0, 9, 10, 999, 2024, 9999), Month: qPick[time.Month](d, 1, 2, 10, 12), Day: qPick(d, 1, 9, 10, 28)}
}

func (d qDice) timeOfDay() civil.Time {
	return civil.Time{Hour: qPick(d, 0, 9, 23), Minute: qPick(d, 0, 10), Second: qPick(d, 0, 59), Nanosecond: qPick(d, 0, 0, 1, 500_000_000, 999_999_999)}
}

// sortsAsCompare checks keys, an index and a scan against the type's own order, for its zero and random values.
func sortsAsCompare[V interface {
	comparable
	Compare(V) int
}](t *testing.T, random func() V) {
	t.Helper()
	type thing struct {
		Key     V `kv:"key"`
		Indexed V `kv:"index"`
		Scanned V
	}
	var values []V
	for range 60 {
		values = append(values, random())
	}
	slices.SortFunc(values, V.Compare)
	var zero V
	values = slices.DeleteFunc(slices.Compact(values), func(v V) bool { return v == zero })
	for _, codec := range []string{"msgpack", "json"} {
		ctx := t.Context()
		db := newDB(t, mock.NewStore())
		things := register[thing, V](t, db, mapper.Tag("_", "entity=things,codec="+codec))
		var sorted []*thing
		for _, v := range values {
			sorted = append(sorted, &thing{v, v, v})
		}
		sorted[0].Indexed = zero // which sorts first, and cannot be a key
		sorted[0].Scanned = zero
		ok(t, things.Put(ctx, sorted...))
		for _, field := range []string{"Key", "Indexed", "Scanned"} {
			for i := 1; i < len(values); i += 5 {
				below, err := things.Where(mapper.Lt(field, values[i])).OrderBy(field).List(ctx)
				ok(t, err)
				rest, err := things.Where(mapper.Ge(field, values[i])).OrderBy(field).List(ctx)
				ok(t, err)
				if len(below) != i || !slices.EqualFunc(append(below, rest...), sorted, func(a, b *thing) bool { return *a == *b }) {
					t.Fatalf("%s in %s: the records around %v are not in the order of Compare", field, codec, values[i])
				}
			}
		}
		wantNoProblems(t, db)
	}
}

func TestAddressesAndDatesSortAsTheirCompareSays(t *testing.T) {
	d := qDice{rand.New(rand.NewPCG(1, 2))}
	sortsAsCompare(t, d.addr)
	sortsAsCompare(t, d.date)
	sortsAsCompare(t, d.timeOfDay)
	sortsAsCompare(t, func() civil.DateTime { return civil.DateTime{Date: d.date(), Time: d.timeOfDay()} })
}

func TestBadAddressesAndDatesAreRefused(t *testing.T) {
	type thing struct {
		ID   int `kv:"key"`
		Addr netip.Addr
		Day  civil.Date
		At   civil.Time
	}
	ctx := t.Context()
	things := program[thing](t, mock.NewStore(), "msgpack")
	fails(t, things.Put(ctx, &thing{ID: 1, Day: civil.Date{Year: 2023, Month: 2, Day: 29}}), mapper.ErrInvalid, "field Day")
	fails(t, things.Put(ctx, &thing{ID: 1, Day: civil.Date{Year: 10000, Month: 1, Day: 1}}), mapper.ErrInvalid, "field Day", "9999")
	fails(t, things.Put(ctx, &thing{ID: 1, At: civil.Time{Hour: 24}}), mapper.ErrInvalid, "field At")
	ok(t, things.Put(ctx, &thing{ID: 1, Addr: netip.IPv6Loopback()}))

	n, err := things.Where(mapper.Eq("Addr", "0::1"), mapper.Lt("Day", "2024-02-29")).Count(ctx)
	ok(t, err)
	wantEqual(t, n, 1)
	for field, value := range map[string]any{"Addr": "10.0.0", "Day": "2023-02-29", "At": time.Now()} {
		_, err := things.Where(mapper.Gt(field, value)).Count(ctx)
		fails(t, err, mapper.ErrInvalid, field)
	}
}

func TestJoinsByAddressesAndDates(t *testing.T) {
	type leaseKey struct {
		Addr netip.Addr
		Day  civil.Date
	}
	type lease struct {
		_   struct{} `kv:"entity=leases"`
		Key leaseKey `kv:"key"`
	}
	type visit struct {
		_        struct{} `kv:"entity=visits"`
		ID       int      `kv:"key"`
		LeaseKey leaseKey `kv:"ref=leases,ondelete=restrict"`
		Lease    *lease   `kv:"join=LeaseKey"`
	}
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		leases := register[lease, leaseKey](t, db)
		visits := register[visit, int](t, db)
		key := leaseKey{netip.MustParseAddr("10.0.0.1"), civil.Date{Year: 2024, Month: 2, Day: 29}}
		ok(t, visits.Saving("Lease").Put(t.Context(), &visit{ID: 1, Lease: &lease{Key: key}}))
		if got := fetch(t, visits.With("Lease"), 1); got.LeaseKey != key || got.Lease.Key != key {
			t.Fatalf("got %+v", got)
		}
		fails(t, leases.Delete(t.Context(), key), mapper.ErrReferenced, "10.0.0.1", "2024-02-29")
	})
}
