package txn

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
)

// uncheckedError is the result of a run whose function failed with fnErr, and whose
// reads then could not be checked because of checkErr. readErr is the error of the
// run's last failed read, or nil.
//
// The result always matches checkErr. The function may have seen inconsistent data,
// so fnErr is only quoted, unless it is itself a failure to read. If fnErr already
// describes the outage, the message does not describe it a second time.
func uncheckedError(fnErr, checkErr, readErr error) error {
	if readErr != nil && errors.Is(fnErr, readErr) {
		return errs.New(checkErr, "%w", fnErr)
	}
	if quotes(fnErr, readErr) || quotes(fnErr, rootCause(checkErr)) {
		return errs.New(checkErr, "%v", fnErr)
	}
	//nolint:errorlint // errors.Is must not match fnErr
	return fmt.Errorf("%w, so the reads that led to this error could not be checked: %v", checkErr, fnErr)
}

// quotes reports whether the text of err includes that of other.
func quotes(err, other error) bool {
	return other != nil && strings.Contains(err.Error(), other.Error())
}

// rootCause returns the innermost error that err wraps. Where an error wraps several,
// it follows the last, which is where errs.New puts the cause.
func rootCause(err error) error {
	inner := errors.Unwrap(err)
	if several, ok := err.(interface{ Unwrap() []error }); ok && len(several.Unwrap()) > 0 {
		all := several.Unwrap()
		inner = all[len(all)-1]
	}
	if inner == nil {
		return err
	}
	return rootCause(inner)
}
