package codectest

import (
	"fmt"
	"reflect"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kvmap/kvmap/codec"
)

// The two meanings of equal. Loose takes nil for empty, and compares times as instants.
// Strict tells nil from empty, and compares the offsets of times too.
var (
	loose  = cmp.Options{cmpopts.EquateEmpty()}
	strict = cmp.Options{cmp.Comparer(func(a, b time.Time) bool {
		_, offset := a.Zone()
		_, other := b.Zone()
		return a.Equal(b) && offset == other
	})}
)

// same returns an error that shows how two values differ, if they do.
func same(got, want any, equal cmp.Options) error {
	if reflect.DeepEqual(got, want) { // far quicker on long lists
		return nil
	}
	everyField := cmp.Exporter(func(reflect.Type) bool { return true })
	if diff := cmp.Diff(want, got, equal, cmpopts.EquateNaNs(), everyField); diff != "" {
		return fmt.Errorf("the value has changed (-was +is):\n%s", diff)
	}
	return nil
}

// holder is an entity with one field.
type holder[T any] struct{ Value T }

func holding[T any](v T) *holder[T] { return &holder[T]{v} }

// reads checks that a payload decodes to want.
func reads[T any](c codec.Codec, payload []byte, want *T, equal cmp.Options) error {
	got := new(T)
	if err := c.Unmarshal(payload, got); err != nil {
		return fmt.Errorf("it was written and cannot be read: %w", err)
	}
	return same(got, want, equal)
}

// roundTripCheck returns a check that v is read back equal to what was written.
func roundTripCheck[T any](v *T, equal cmp.Options, mayRefuse bool) func(codec.Codec) error {
	return func(c codec.Codec) error {
		payload, err := c.Marshal(v)
		if err != nil {
			if mayRefuse {
				return nil
			}
			return err
		}
		return reads(c, payload, v, equal)
	}
}

func roundTrips[T any](v *T) func(codec.Codec) error { return roundTripCheck(v, loose, false) }

func roundTripsExactly[T any](v *T) func(codec.Codec) error { return roundTripCheck(v, strict, false) }

// roundTripsOrRefuses lets Marshal refuse v, but not store something else in its place.
func roundTripsOrRefuses[T any](v *T, equal cmp.Options) func(codec.Codec) error {
	return roundTripCheck(v, equal, true)
}
