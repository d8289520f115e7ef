package errs

import (
	"errors"
	"fmt"
	"strings"
)

// ErrSkipped says that a record was not written because a related one failed.
var ErrSkipped = errors.New("skipped")

// PartialError lists the records that failed in a write which commits each record on
// its own, as on an unordered store.
type PartialError struct {
	Failed []*Error
}

func (e *PartialError) Error() string {
	const maxListed = 5
	var parts []string
	for _, failure := range e.Failed[:min(len(e.Failed), maxListed)] {
		parts = append(parts, failure.Error())
	}
	if len(e.Failed) > maxListed {
		parts = append(parts, fmt.Sprintf("and %d more", len(e.Failed)-maxListed))
	}
	return fmt.Sprintf("each record is written on its own, and %d failed: %s", len(e.Failed), strings.Join(parts, "; "))
}

func (e *PartialError) Unwrap() []error {
	parts := make([]error, len(e.Failed))
	for i, failure := range e.Failed {
		parts[i] = failure
	}
	return parts
}
