package plan

import (
	"encoding"
	"net/netip"
	"reflect"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// addrConversion stores a netip.Addr as its text.
func addrConversion(t reflect.Type) *Conversion {
	if t != reflect.TypeFor[netip.Addr]() {
		return nil
	}
	return &Conversion{
		Stored: reflect.TypeFor[string](),
		Kind:   shape.Addr,
		To: func(stored, value reflect.Value) error {
			addr, _ := reflect.TypeAssert[netip.Addr](value)
			if !addr.IsValid() {
				return nil
			}
			text, err := doc.Canonical(shape.Addr, addr.String())
			stored.SetString(text)
			return err
		},
		From: func(value, stored reflect.Value) error {
			addr, _ := reflect.TypeAssert[*netip.Addr](value.Addr())
			return addr.UnmarshalText([]byte(stored.String()))
		},
	}
}

// The layouts of the types in cloud.google.com/go/civil, and in its many copies.
type (
	civilDate struct {
		Year  int
		Month time.Month
		Day   int
	}
	civilTime struct{ Hour, Minute, Second, Nanosecond int }
)

// civilKind returns the kind that has the fields of t, or 0.
func civilKind(t reflect.Type) shape.Kind {
	switch {
	case t.Kind() != reflect.Struct:
		return 0
	case t.ConvertibleTo(reflect.TypeFor[civilDate]()):
		return shape.Date
	case t.ConvertibleTo(reflect.TypeFor[civilTime]()):
		return shape.TimeOfDay
	case t.NumField() != 2 || t.Field(0).Name != "Date" || t.Field(1).Name != "Time":
		return 0
	case civilKind(t.Field(0).Type) == shape.Date && civilKind(t.Field(1).Type) == shape.TimeOfDay:
		return shape.DateTime
	}
	return 0
}

// civilConversion stores a date, a time of day or both as ISO 8601 text, if that is what
// the type's own MarshalText writes. Without that method it is a struct, ordered by its fields.
func civilConversion(t reflect.Type) *Conversion {
	kind := civilKind(t)
	if kind == 0 || marshalerKind(t) != shape.Text || !marshalsAsISO(t, kind) {
		return nil
	}
	return &Conversion{
		Stored: reflect.TypeFor[string](),
		Kind:   kind,
		To: func(stored, value reflect.Value) error {
			text, err := civilText(kind, value)
			stored.SetString(text)
			return err
		},
		From: func(value, stored reflect.Value) error {
			if stored.String() == doc.ZeroText(kind) {
				return nil
			}
			at, err := doc.ParseCivil(kind, stored.String())
			if err != nil {
				return err
			}
			setCivil(kind, value, at)
			return nil
		},
	}
}

func marshalsAsISO(t reflect.Type, kind shape.Kind) bool {
	at := time.Date(2006, time.November, 22, 15, 4, 5, 0, time.UTC)
	sample := reflect.New(t)
	setCivil(kind, sample.Elem(), at)
	marshaler, _ := reflect.TypeAssert[encoding.TextMarshaler](sample)
	text, err := marshaler.MarshalText()
	return err == nil && string(text) == doc.FormatCivil(kind, at)
}

// civilParts returns pointers to the date and the time in v, which is addressable. For
// a part that the kind lacks it returns a valid one, which is not in v.
func civilParts(kind shape.Kind, v reflect.Value) (*civilDate, *civilTime) {
	switch kind {
	case shape.Date:
		return pointerAs[civilDate](v), new(civilTime)
	case shape.TimeOfDay:
		return &civilDate{Month: time.January, Day: 1}, pointerAs[civilTime](v)
	}
	return pointerAs[civilDate](v.Field(0)), pointerAs[civilTime](v.Field(1))
}

func pointerAs[T any](v reflect.Value) *T {
	p, _ := reflect.TypeAssert[*T](v.Addr().Convert(reflect.TypeFor[*T]()))
	return p
}

func splitCivil(at time.Time) (civilDate, civilTime) {
	return civilDate{at.Year(), at.Month(), at.Day()}, civilTime{at.Hour(), at.Minute(), at.Second(), at.Nanosecond()}
}

func setCivil(kind shape.Kind, v reflect.Value, at time.Time) {
	date, clock := civilParts(kind, v)
	*date, *clock = splitCivil(at)
}

// civilText refuses a value, such as 30 February, that would come back as another.
func civilText(kind shape.Kind, v reflect.Value) (string, error) {
	if v.IsZero() {
		return doc.ZeroText(kind), nil
	}
	date, clock := civilParts(kind, v)
	at := time.Date(date.Year, date.Month, date.Day, clock.Hour, clock.Minute, clock.Second, clock.Nanosecond, time.UTC)
	normalDate, normalClock := splitCivil(at)
	if normalDate != *date || normalClock != *clock || !doc.FitsRFC3339(at) {
		return "", errs.New(errs.ErrInvalid, "it is not %s", doc.Expected(kind))
	}
	return doc.FormatCivil(kind, at), nil
}
