package stores

import (
	"bytes"
	"fmt"
	"slices"
)

// Batch is one commit: checks against the state before it, then writes. The
// writes come in any order, and no two name the same key.
type Batch struct {
	Checks []Check
	Writes []Write
	// Appends are for a store with Logs. They keep their order, and come only with writes.
	Appends []Append
}

// ReadMostlySpace has keys that nearly every commit checks and few write. A driver may make
// writes to it slow, so that checks of it need not touch one server or exclude each other.
const ReadMostlySpace = "$generations"

// Write sets or removes one entry.
type Write struct {
	Space      string
	Key, Value []byte
	// Expires is as in Entry. A time in the past leaves the key absent.
	Expires int64
	// Delete removes the entry. A missing one is no error.
	Delete bool
}

// CheckKind is what a Check demands.
type CheckKind uint8

const (
	// Absent demands that the key has no entry.
	Absent CheckKind = iota + 1
	// Present demands that the key has an entry.
	Present
	// Unchanged demands that the key has the value and expiry that it had when
	// Get gave the stamp. It may fail after a write of the same bytes.
	Unchanged
	// RangeUnchanged demands the same of every key from Key up to End, and
	// that none was added or removed. Range.Covered builds it. A write outside
	// the range does not fail it, but for limits that the driver states.
	RangeUnchanged
)

// Check is a condition of a commit.
type Check struct {
	Kind  CheckKind
	Space string
	Key   []byte
	// Stamp is for Unchanged and RangeUnchanged.
	Stamp Stamp

	// End and Reverse are for RangeUnchanged: the bound, as in Range, and the
	// direction of the scan that gave the stamp.
	End     []byte
	Reverse bool
}

// CheckError reports the first check of a batch that failed. It matches
// [ErrConflict].
type CheckError struct {
	Index int // in Batch.Checks
}

func (e *CheckError) Error() string { return fmt.Sprintf("check %d of the commit failed", e.Index) }

func (e *CheckError) Unwrap() error { return ErrConflict }

// Size returns the bytes in the batch's spaces, keys and values.
func (b *Batch) Size() int {
	n := 0
	for i := range b.Checks {
		c := &b.Checks[i]
		n += len(c.Space) + len(c.Key) + len(c.End) + len(c.Stamp)
	}
	for i := range b.Writes {
		w := &b.Writes[i]
		n += len(w.Space) + len(w.Key) + len(w.Value)
	}
	for i := range b.Appends {
		a := &b.Appends[i]
		n += len(a.Log) + len(a.Value)
	}
	return n
}

// Ops returns the number of the batch's operations. An append counts as two, since it
// also moves the end of its log.
func (b *Batch) Ops() int { return len(b.Checks) + len(b.Writes) + 2*len(b.Appends) }

// Admit returns why a store with these capabilities must refuse b, or nil. A
// driver calls it at the start of Commit.
func (c Capabilities) Admit(b *Batch) error {
	if !c.Ordered && slices.ContainsFunc(b.Checks, func(c Check) bool { return c.Kind == RangeUnchanged }) {
		return Errorf(ErrUnsupported, "the store keeps no order, so a commit cannot check a range")
	}
	if !c.Atomic {
		if err := b.requireOneKey(); err != nil {
			return err
		}
	}
	if ops := b.Ops(); exceeds(ops, c.MaxBatchOps) {
		return Errorf(ErrTooLarge, "the commit has %d checks and writes, and the store's limit is %d", ops, c.MaxBatchOps)
	}
	if c.MaxBatchBytes > 0 && b.Size() > c.MaxBatchBytes {
		return Errorf(ErrTooLarge, "the commit has %d bytes, and the store's limit is %d", b.Size(), c.MaxBatchBytes)
	}
	for i := range b.Writes {
		w := &b.Writes[i]
		newSpace := i == 0 || w.Space != b.Writes[i-1].Space
		switch {
		case newSpace && !ValidSpace(w.Space):
			return Errorf(ErrInvalid, "space %.40q: a name is 1 to %d printable ASCII characters", w.Space, MaxSpace)
		case len(w.Key) == 0:
			return Errorf(ErrInvalid, "space %s: empty key", w.Space)
		case exceeds(len(w.Key), c.MaxKey):
			return Errorf(ErrTooLarge, "space %s: a key has %d bytes, and the store's limit is %d",
				w.Space, len(w.Key), c.MaxKey)
		case exceeds(len(w.Value), c.MaxValue):
			return Errorf(ErrTooLarge, "space %s: a value has %d bytes, and the store's limit is %d",
				w.Space, len(w.Value), c.MaxValue)
		}
	}
	return c.admitAppends(b)
}

// requireOneKey refuses a batch whose checks and writes do not all name the same key.
func (b *Batch) requireOneKey() error {
	for i := 1; i < len(b.Checks)+len(b.Writes); i++ {
		first := b.keyAt(0)
		other := b.keyAt(i)
		if other.Space != first.Space || !bytes.Equal(other.Bytes, first.Bytes) {
			return Errorf(ErrUnsupported, "the store is unordered and not atomic, so a transaction can read and write only one record, "+
				"and this has several (in %s and in %s): give each its own", first.Space, other.Space)
		}
	}
	return nil
}

// keyAt returns the key of an operation, counting the checks and then the writes.
func (b *Batch) keyAt(i int) Key {
	if i < len(b.Checks) {
		return Key{Space: b.Checks[i].Space, Bytes: b.Checks[i].Key}
	}
	w := &b.Writes[i-len(b.Checks)]
	return Key{Space: w.Space, Bytes: w.Key}
}

func exceeds(n, limit int) bool { return limit > 0 && n > limit }

// ValidSpace reports whether a space can have this name.
func ValidSpace(name string) bool {
	for i := range len(name) {
		if name[i] <= ' ' || name[i] > '~' {
			return false
		}
	}
	return name != "" && len(name) <= MaxSpace
}
