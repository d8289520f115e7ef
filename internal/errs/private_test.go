package errs_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/kvmap/kvmap/internal/errs"
)

func TestRedactWithholdsOnlyThePrivateParts(t *testing.T) {
	cause := errors.New("bad 5")
	inner := errs.New(errs.ErrSchema, "5 of %v: %w", errs.PrivateValue(5), errs.Private(cause))
	flattened := errs.New(errs.ErrInvalid, "again: %v", inner)
	err := errs.InRecord("users", 5, errs.InField("Age", fmt.Errorf("%w; %w", inner, flattened)))
	if want := "users 5: field Age: 5 of 5: bad 5; again: 5 of 5: bad 5"; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	redacted := errs.Redact(err)
	if want := "users 5: field Age: 5 of (withheld): (withheld); again: 5 of (withheld): (withheld)"; redacted.Error() != want {
		t.Errorf("got %q, want %q", redacted, want)
	}
	for _, target := range []error{errs.ErrSchema, errs.ErrInvalid, cause} {
		if !errors.Is(redacted, target) {
			t.Errorf("it does not match %q", target)
		}
	}
}
