package embedded

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/check"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// view reads a cursor's entries as of one time, without those that have expired.
type view struct {
	cursor Cursor
	clock  expiry.Clock
}

// contextInterval is how many entries a long call reads between looks at its context.
const contextInterval = 1024

// Lookup implements [check.State].
func (v *view) Lookup(space string, key []byte) (e stores.Entry, found bool, err error) {
	found, err = v.find(space, key, &e)
	return e, found, err
}

// find is Lookup into the caller's entry, which saves a copy on the path of every get.
func (v *view) find(space string, key []byte, e *stores.Entry) (found bool, err error) {
	if len(key) == 0 || isReserved(space) {
		return false, nil
	}
	stored, found := v.cursor.Find(space, key)
	if !found {
		return false, nil
	}
	e.Key = key
	e.Value, e.Expires, found, err = v.decode(space, key, stored)
	return found, err
}

// decode takes the header off a stored value. live says that the entry has not expired.
func (v *view) decode(space string, key, stored []byte) (value []byte, expires int64, live bool, err error) {
	value, expires, ok := expiry.Split(stored)
	if !ok || len(value) > maxValue {
		return nil, 0, false, stores.Errorf(stores.ErrCorrupt, "space %s: the entry with key %s is damaged", space, errs.Brief(key))
	}
	return value, expires, !v.clock.Passed(expires), nil
}

// RangeStamp implements [check.State].
func (v *view) RangeStamp(space string, start, end []byte) (stores.Stamp, error) {
	r := stores.Range{Space: space, Start: start, End: end, Stamp: true}
	var result stores.Scanned
	if _, err := v.scan(context.Background(), &r, 0, nil, &result); err != nil {
		return stores.Stamp{}, err
	}
	return result.Stamp, nil
}

type scanVisit = func(i int, e stores.Entry) (more bool, err error)

// scan goes over one range, and returns how many entries it has. i is passed on to visit.
// If visit is nil, result gets no Resume, and may be nil too unless the range asks for a stamp.
func (v *view) scan(ctx context.Context, r *stores.Range, i int, visit scanVisit, result *stores.Scanned) (n int, err error) {
	var skipper Skipper
	if visit == nil && !r.Stamp && !r.Reverse && r.Limit == 0 {
		skipper, _ = v.cursor.(Skipper)
	}
	key, stored := v.seek(r)
	for step := 1; key != nil; step++ {
		if step%contextInterval == 0 && ctx.Err() != nil {
			return 0, ctx.Err()
		}
		// Split is inlined, so an entry that never expires costs no call.
		value, expires, live := expiry.Split(stored)
		if !live || expires != 0 || len(value) > maxValue {
			value, expires, live, err = v.decode(r.Space, key, stored)
			if err != nil {
				return 0, err
			}
		}

		if live {
			n++
			if r.Stamp {
				check.Include(&result.Stamp, &stores.Entry{Key: key, Value: value, Expires: expires})
			}
			if visit != nil {
				more, err := visit(i, stores.Entry{Key: key, Value: value, Expires: expires})
				if err != nil {
					return 0, err
				}
				if !more || n == r.Limit {
					result.Resume = bytes.Clone(key)
					return n, nil
				}
			} else if n == r.Limit {
				return n, nil
			}
		}

		if skipper == nil {
			key, stored = v.cursor.Next()
		} else {
			var skipped int
			skipped, key, stored = skipper.Skip()
			n += skipped
		}
	}
	return n, nil
}

// scanAll goes over each range in turn, and fills in its result.
func (v *view) scanAll(ctx context.Context, ranges []stores.Range, visit scanVisit, results []stores.Scanned) error {
	for i := range ranges {
		if _, err := v.scan(ctx, &ranges[i], i, visit, &results[i]); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) count(ctx context.Context, r stores.Range) (int, error) {
	r.Stamp = false
	return v.scan(ctx, &r, 0, nil, nil)
}

func (v *view) spaces() []string { return slices.DeleteFunc(v.cursor.Spaces(), isReserved) }

// seek moves to the first entry of what is left of a range. A nil key means that there is none.
func (v *view) seek(r *stores.Range) (key, stored []byte) {
	start, end := r.Bounds()
	if isReserved(r.Space) || !stores.Within(start, nil, end) {
		return nil, nil
	}
	return v.cursor.Seek(r.Space, start, end, r.Reverse)
}

// isReserved reports whether a name is kept for the store's own use, as that of an expiry
// index is. To callers such a space is empty.
func isReserved(space string) bool { return space == "" || space[0] <= ' ' }
