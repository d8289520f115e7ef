// Package batch splits long jobs into parts that fit memory and the store's limits:
// pages to read, batches to commit, and records to write at the same time.
package batch

import (
	"errors"

	"github.com/kvmap/kvmap/internal/errs"
)

const (
	// MaxRecords is the most records in a batch.
	MaxRecords = 1000
	maxBytes   = 8 << 20
	// firstRecords is small, since nothing is known of the records' size yet.
	firstRecords = 100
)

// Sizer chooses the number of records in each batch of a job.
type Sizer struct {
	size int
	// storeLimit is the most that the store is thought to take in one commit.
	storeLimit int
	// contentionLimit is the most that has lately got past writers in other processes.
	contentionLimit int
}

// NewSizer returns a Sizer that starts small and learns.
func NewSizer() *Sizer {
	return &Sizer{size: firstRecords, storeLimit: MaxRecords, contentionLimit: MaxRecords}
}

// SizerUpTo returns a Sizer that starts at n records, and never exceeds that.
func SizerUpTo(n int) *Sizer { return &Sizer{size: n, storeLimit: n, contentionLimit: n} }

// Size returns the number of records for the next batch.
func (s *Sizer) Size() int { return s.size }

// Learn sizes the next batch by n records that came to some bytes.
func (s *Sizer) Learn(n, bytes int) {
	fitting := maxBytes / (bytes/n + 1)
	s.size = max(min(s.storeLimit, s.contentionLimit, fitting), 1)
}

// ErrContended asks Commit for smaller batches, since others keep writing to the records.
var ErrContended = errs.New(errs.ErrConflict, "others keep changing the batch")

// Commit calls commit with all of the items, in order and in as many batches as it
// takes. It halves a batch that is ErrTooLarge or ErrContended. It returns how many
// items are done, also with an error.
func Commit[T any](s *Sizer, items []T, commit func(batch []T) (bytes int, err error)) (done int, _ error) {
	for done < len(items) {
		n := min(s.size, len(items)-done)
		bytes, err := commit(items[done : done+n])
		switch {
		case errors.Is(err, errs.ErrTooLarge) && n > 1:
			s.size = n / 2
			s.storeLimit = n / 2
		case errors.Is(err, ErrContended):
			s.size = n / 2
			s.contentionLimit = n / 2
		case err != nil:
			return done, err
		default:
			done += n
			s.contentionLimit = min(2*s.contentionLimit, MaxRecords)
			s.Learn(n, bytes)
		}
	}
	return done, nil
}
