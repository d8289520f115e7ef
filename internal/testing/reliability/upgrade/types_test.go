package upgrade_test

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"testing"

	"cloud.google.com/go/civil"
	"github.com/cockroachdb/apd/v3"
	"github.com/google/uuid"
	"github.com/guregu/null/v6"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/quagmt/udecimal"
	"github.com/shopspring/decimal"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/kvmap/kvmap/mapper"
)

// secret is a string that disguises itself.
type secret string

func (s secret) MarshalBinary() ([]byte, error) {
	form := []byte(s)
	slices.Reverse(form)
	return form, nil
}

func (s *secret) UnmarshalBinary(form []byte) error {
	slices.Reverse(form)
	*s = secret(form)
	return nil
}

// salted has another form each time that it is marshalled.
type salted struct{ text string }

const saltSize = 8

func (s salted) MarshalBinary() ([]byte, error) {
	return []byte(rand.Text()[:saltSize] + s.text), nil
}

func (s *salted) UnmarshalBinary(form []byte) error {
	s.text = string(form[saltSize:])
	return nil
}

// point marshals itself only through the interfaces of vmihailenco/msgpack.
type point struct{ X, Y int }

func (p point) EncodeMsgpack(e *msgpack.Encoder) error  { return e.EncodeMulti(p.X, p.Y) }
func (p *point) DecodeMsgpack(d *msgpack.Decoder) error { return d.DecodeMulti(&p.X, &p.Y) }

func parsed[V any](parse func(string) V, texts ...string) []V {
	values := make([]V, len(texts))
	for i, text := range texts {
		values[i] = parse(text)
	}
	return values
}

// unmarshalled returns the V that has a text.
func unmarshalled[V any, P interface {
	*V
	UnmarshalText([]byte) error
}](text string) V {
	var v V
	if err := P(&v).UnmarshalText([]byte(text)); err != nil {
		panic(err)
	}
	return v
}

func pointerTo[V any](parse func(string) V) func(string) *V {
	return func(text string) *V { return new(parse(text)) }
}

func goSyntax[V any](v V) string { return fmt.Sprintf("%#v", v) }

func withScale(d decimal.Decimal) string { return fmt.Sprint(d.Coefficient(), "e", d.Exponent()) }

var (
	decimals = []string{"3", "9.50", "12", "-0.25", "1234567890123456789.01"}
	someUUID = uuid.MustParse("0190a6f2-7c3b-7d4e-8f90-123456789abc")
)

// fieldTypes must stay as it is, since the archives hold these values.
var fieldTypes = []fieldType{
	sample[decimal.Decimal]{"shopspring", parsed(decimal.RequireFromString, decimals...), withScale, everyRole[decimal.Decimal]()},
	sample[apd.Decimal]{"apd", parsed(unmarshalled[apd.Decimal], decimals...), func(d apd.Decimal) string { return d.String() }, everyRole[apd.Decimal]()},
	sample[udecimal.Decimal]{"udecimal", parsed(udecimal.MustParse, decimals...), udecimal.Decimal.String, everyRole[udecimal.Decimal]()},
	sample[big.Int]{"bigint", parsed(unmarshalled[big.Int], "9", "10", "-7", "123456789012345678901234567890"), func(n big.Int) string { return n.String() }, everyRole[big.Int]()},
	sample[*big.Int]{"bigintpointer", parsed(pointerTo(unmarshalled[big.Int]), "9", "10", "0"), (*big.Int).String, notAsKey[*big.Int]()},
	sample[*big.Rat]{"bigrat", parsed(pointerTo(unmarshalled[big.Rat]), "1/3", "10", "-7/2"), (*big.Rat).String, notAsKey[*big.Rat]()},
	sample[*big.Float]{"bigfloat", parsed(pointerTo(unmarshalled[big.Float]), "1.5", "10", "-1e30"), (*big.Float).String, notAsKey[*big.Float]()},
	sample[civil.Date]{"date", parsed(unmarshalled[civil.Date], "2024-02-29", "1999-12-31", "0999-01-01"), civil.Date.String, everyRole[civil.Date]()},
	sample[netip.Addr]{"address", parsed(netip.MustParseAddr, "10.0.0.1", "9.255.0.1", "::1", "fe80::1%eth0"), netip.Addr.String, everyRole[netip.Addr]()},
	sample[sql.NullString]{"nullstring", []sql.NullString{{String: "a", Valid: true}, {Valid: true}, {}}, goSyntax[sql.NullString], notAsKey[sql.NullString]()},
	sample[sql.NullInt64]{"nullint", []sql.NullInt64{{Int64: 7, Valid: true}, {Valid: true}, {}}, goSyntax[sql.NullInt64], notAsKey[sql.NullInt64]()},
	sample[sql.Null[int64]]{"nullgeneric", []sql.Null[int64]{{V: 7, Valid: true}, {Valid: true}, {}}, goSyntax[sql.Null[int64]], notAsKey[sql.Null[int64]]()},
	sample[uuid.NullUUID]{"nulluuid", []uuid.NullUUID{{UUID: someUUID, Valid: true}, {}}, goSyntax[uuid.NullUUID], notAsKey[uuid.NullUUID]()},
	sample[null.String]{"guregustring", []null.String{null.StringFrom("a"), {}}, goSyntax[null.String], notAsKey[null.String]()},
	sample[null.Int]{"gureguint", []null.Int{null.IntFrom(7), null.IntFrom(0), {}}, goSyntax[null.Int], notAsKey[null.Int]()},
	sample[pgtype.Text]{"pgtext", []pgtype.Text{{String: "a", Valid: true}, {Valid: true}, {}}, goSyntax[pgtype.Text], notAsKey[pgtype.Text]()},
	sample[secret]{"secret", []secret{"swordfish", "hunter2"}, goSyntax[secret], everyRole[secret]()},
	sample[salted]{"salted", []salted{{"a"}, {"b"}}, goSyntax[salted], []role[salted]{plain[salted](), indexedWithoutLookups[salted]()}},
	sample[point]{"point", []point{{1, 2}, {-3, 4}}, goSyntax[point], everyRole[point]()},
	sample[int64]{"int64", []int64{7, -1, 1 << 40}, goSyntax[int64], everyRole[int64]()},
	sample[any]{"any", []any{nil, true, 7, 1.0, "a", []any{1, "b"}, map[string]any{"k": 1.5}}, goSyntax[any], []role[any]{plain[any]()}},
}

// equalValues are equal as numbers, and were stored as different keys and unique values.
var equalValues = []fieldType{
	sample[decimal.Decimal]{"shopspring", parsed(decimal.RequireFromString, "1.5", "1.50"), withScale, everyRole[decimal.Decimal]()},
}

func checkArchives(t *testing.T, content string, schemes []string, types []fieldType, opts ...mapper.Option) {
	codecs := []string{"msgpack", "json"}
	write := func(t *testing.T, db *mapper.DB) {
		for _, codec := range codecs {
			for _, s := range types {
				s.write(t, db, codec)
			}
		}
	}
	eachArchive(t, content, schemes, write, func(t *testing.T, db *mapper.DB) {
		for _, codec := range codecs {
			for _, s := range types {
				s.check(t, db, codec)
			}
		}
		problems, err := db.Verify(t.Context())
		ok(t, err)
		if len(problems) > 0 {
			t.Errorf("Verify found %v", problems)
		}
	}, opts...)
}

func TestReleasedStoresKeepEveryFieldType(t *testing.T) {
	checkArchives(t, "types", everyScheme, fieldTypes, mapper.KeepOldForms())
}

// SQLite is left out, since on a shared store each of some hundred conversions waits a second for readers.
func TestEveryFieldTypeOfReleasedStoresIsConverted(t *testing.T) {
	schemes := []string{"pebble", "bolt"}
	if testing.Short() {
		schemes = schemes[:1]
	}
	checkArchives(t, "types", schemes, fieldTypes)
}

func TestReleasedStoresKeepEqualValuesOfDifferentForms(t *testing.T) {
	checkArchives(t, "equal", everyScheme, equalValues, mapper.KeepOldForms())
}
