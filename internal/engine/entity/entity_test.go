package entity_test

import (
	"bytes"
	"errors"
	"reflect"
	"testing"
	"time"

	_ "github.com/kvmap/kvmap/codec/msgpack"
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

type ticket struct {
	_      struct{}  `kv:"entity=tickets"`
	Number int64     `kv:"key,name=n"`
	Until  time.Time `kv:"expires"`
	Seats  []int64   `kv:"ref=seats"`
}

type bareTicket struct {
	_      struct{} `kv:"entity=tickets"`
	Number int64    `kv:"key,name=n"`
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// bind returns the schema of T on the catalog entry that Stored declares.
func bind[Stored, T any]() (*entity.Schema, error) {
	declared := must(schema.Build(reflect.TypeFor[Stored](), nil)).Entity
	layout := must(entity.NewLayout(must(catalog.Merge(&catalog.Entity{Name: declared.Name}, declared)).Entity))
	return entity.Bind(layout, must(schema.Build(reflect.TypeFor[T](), nil)), true)
}

func key(n uint64) []byte { return tuple.AppendUint(nil, n) }

func TestExpiryIsRoundedUpToAMillisecond(t *testing.T) {
	s := must(bind[ticket, ticket]())
	for until, want := range map[time.Time]int64{
		{}:                        0,
		time.Unix(5, 0):           5000,
		time.Unix(5, 1):           5001,
		time.Unix(-5, 0):          1,
		time.Unix(1<<62/100, 0):   0,
		time.Unix(5, 999_999_999): 6000,
	} {
		if got := must(s.Expiry(must(s.DocumentOf(mem.Of(&ticket{Until: until}))))); got != want {
			t.Errorf("%v expires at %d, want %d", until, got, want)
		}
	}
}

func TestAReferenceLeavesOutZeroKeysAndCanLoseOthers(t *testing.T) {
	s := must(bind[ticket, ticket]())
	ref := &s.References[0]
	document := must(s.DocumentOf(mem.Of(&ticket{Seats: []int64{1, 0, 2, 3}})))
	document = must(ref.Without(document, func(k []byte) bool { return bytes.Equal(k, key(2)) }))
	var got [][]byte
	err := ref.Targets(document, func(k []byte) error {
		got = append(got, bytes.Clone(k))
		return nil
	})
	if want := [][]byte{key(1), key(3)}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}

func TestARecordOpensOnlyUnderItsOwnKey(t *testing.T) {
	s := must(bind[ticket, ticket]())
	encoded := must(s.Encode(must(s.DocumentOf(mem.Of(&ticket{Number: 7})))))
	sealed := s.Sealer.Append(nil, key(7), encoded.Record)
	opener := entity.Opener{Schema: s}
	if got := mem.As[ticket](must(opener.OpenStruct(stores.Entry{Key: key(7), Value: sealed}))); got.Number != 7 {
		t.Errorf("got %+v", got)
	}
	_, err := opener.OpenStruct(stores.Entry{Key: key(8), Value: sealed})
	placed, _ := errors.AsType[*errs.Error](err)
	if !errors.Is(err, errs.ErrCorrupt) || placed.Entity != "tickets" || placed.Key != int64(8) {
		t.Errorf("got %#v", err)
	}
}

func TestAnOlderTypeKeepsTheFieldsThatItLacks(t *testing.T) {
	whole := must(bind[ticket, ticket]())
	older := must(bind[ticket, bareTicket]())
	if whole.HasUnknownFields || !older.HasUnknownFields {
		t.Fatalf("unknown fields: %v for the whole type, %v for the older", whole.HasUnknownFields, older.HasUnknownFields)
	}
	old := must(whole.Encode(must(whole.DocumentOf(mem.Of(&ticket{Number: 7, Seats: []int64{4}})))))
	next := must(older.Encode(must(older.DocumentOf(mem.Of(&bareTicket{Number: 7})))))
	kept := must(whole.Encode(must(older.KeepUnknownFields(next, old))))
	if got := mem.As[ticket](must(whole.Decode(kept))); !reflect.DeepEqual(got.Seats, []int64{4}) {
		t.Errorf("got %+v", got)
	}
}

func TestATypeThatTheCatalogLacksPartOfIsRefused(t *testing.T) {
	if _, err := bind[bareTicket, ticket](); !errors.Is(err, errs.ErrSchema) {
		t.Errorf("got %v", err)
	}
}

func TestMessagesUseTheProgramsNames(t *testing.T) {
	s := must(bind[ticket, ticket]())
	if got := s.GoName("n", "Until") + ", " + s.Describe(key(7)); got != "Number+Until, tickets 7" {
		t.Errorf("got %q", got)
	}
}
