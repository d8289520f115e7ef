package txn

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
)

// noteFailure is for the holder of mu.
func (tx *Tx) noteFailure(err error) {
	if err != nil {
		tx.failure = err
	}
}

func (tx *Tx) readFailure() error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return tx.failure
}

// uncheckedError is the result of a run whose function gave err, and whose reads
// could not be checked because of unchecked. The function may have seen
// inconsistent data, so its error is only quoted, unless that is a failure to read.
// Either way the result matches unchecked, and tells of an outage once.
func uncheckedError(err, unchecked, readFailure error) error {
	if readFailure != nil && errors.Is(err, readFailure) {
		return errs.New(unchecked, "%w", err)
	}
	if quotes(err, readFailure) || quotes(err, rootCause(unchecked)) {
		return errs.New(unchecked, "%v", err)
	}
	return fmt.Errorf("%w, so the reads that led to this error could not be checked: %v", unchecked, err) //nolint:errorlint // err must not count
}

func quotes(err, other error) bool {
	return other != nil && strings.Contains(err.Error(), other.Error())
}

// rootCause returns the innermost error that err wraps. Of several, the cause comes last.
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
