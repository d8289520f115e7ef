// Package codectest is the conformance suite for codecs. A plugin runs it in a
// test of its own:
//
//	func TestCodec(t *testing.T) {
//		if err := codectest.Check(myCodec{}); err != nil {
//			t.Fatal(err)
//		}
//	}
package codectest

import (
	"errors"
	"fmt"

	"github.com/kvmap/kvmap/codec"
)

// Check returns an error for each way in which c fails to do what every codec
// must:
//
//   - Ordinary values come back, times to the nanosecond. Nil may become empty,
//     and the reverse.
//   - Awkward values, such as text that is not UTF-8 or a very long list, come
//     back or are refused by Marshal.
//   - A struct that has gained or lost fields reads older payloads.
//   - Marshal changes neither its argument nor a payload that it has returned.
//   - A payload that is cut short gives an error, and nothing panics.
//   - Calls may be concurrent. Run the test with -race.
func Check(c codec.Codec) error { return run(c, required) }

// CheckExact is Check, and what only the built-in codecs promise besides: nil,
// empty and pointers to zero stay apart, a time keeps its offset, json tags are
// ignored, and equal values have equal payloads.
func CheckExact(c codec.Codec) error { return errors.Join(Check(c), run(c, exact)) }

// A rule is one thing that a codec does.
type rule struct {
	name  string
	check func(codec.Codec) error
}

func run(c codec.Codec, rules []rule) error {
	var failures []error
	for _, r := range rules {
		if err := r.try(c); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", r.name, err))
		}
	}
	return errors.Join(failures...)
}

// try runs the rule's check, and turns a panic into an error.
func (r rule) try(c codec.Codec) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return r.check(c)
}
