package embedded

import (
	"bytes"
	"context"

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

// Lookup implements check.State.
func (v *view) Lookup(space string, key []byte) (e stores.Entry, found bool, err error) {
	found, err = v.find(space, key, &e)
	return e, found, err
}

func (v *view) find(space string, key []byte, e *stores.Entry) (found bool, err error) {
	if len(key) == 0 || hidden(space) {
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

func (v *view) decode(space string, key, stored []byte) (value []byte, expires int64, live bool, err error) {
	value, expires, ok := expiry.Split(stored)
	if !ok || len(value) > MaxValue {
		return nil, 0, false, errs.New(stores.ErrCorrupt, "space %s: the entry with key %s is damaged", space, errs.Brief(key))
	}
	return value, expires, !v.clock.Passed(expires), nil
}

// RangeStamp implements check.State.
func (v *view) RangeStamp(space string, start, end []byte) (stores.Stamp, error) {
	var result stores.Scanned
	_, err := v.walk(context.Background(), &stores.Range{Space: space, Start: start, End: end, Stamp: true}, 0, nil, &result)
	return result.Stamp, err
}

type scanVisit = func(i int, e stores.Entry) (more bool, err error)

// walk goes over the range at place i of a call, and returns how many entries it
// has. Without a visit it sets no Resume.
func (v *view) walk(ctx context.Context, r *stores.Range, i int, visit scanVisit, result *stores.Scanned) (n int, err error) {
	var skipper Skipper
	if visit == nil && !r.Stamp && !r.Reverse && r.Limit == 0 {
		skipper, _ = v.cursor.(Skipper)
	}
	step := 0
	for key, stored := v.seek(r); key != nil; {
		step++
		if step%contextInterval == 0 && ctx.Err() != nil {
			return 0, ctx.Err()
		}
		var expires int64
		value, live := expiry.Plain(stored)
		if !live || len(value) > MaxValue {
			if value, expires, live, err = v.decode(r.Space, key, stored); err != nil {
				return 0, err
			}
		}
		if live {
			n++
			if r.Stamp {
				check.Include(&result.Stamp, &stores.Entry{Key: key, Value: value, Expires: expires})
			}
			if visit != nil {
				if more, err := visit(i, stores.Entry{Key: key, Value: value, Expires: expires}); err != nil {
					return 0, err
				} else if !more || n == r.Limit {
					result.Resume = bytes.Clone(key)
					break
				}
			} else if n == r.Limit {
				break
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

func (v *view) seek(r *stores.Range) (key, stored []byte) {
	start, end := r.Bounds()
	if hidden(r.Space) || !stores.Within(start, nil, end) {
		return nil, nil
	}
	return v.cursor.Seek(r.Space, start, end, r.Reverse)
}

// hidden reports whether a name is one that engines keep for themselves.
func hidden(space string) bool { return space == "" || space[0] <= ' ' }
