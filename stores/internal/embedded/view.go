package embedded

import (
	"bytes"
	"context"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/check"
	"github.com/kvmap/kvmap/stores/internal/expiry"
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

func (v *view) find(space string, key []byte, e *stores.Entry) (bool, error) {
	if len(key) == 0 || hidden(space) {
		return false, nil
	}
	stored, found := v.cursor.Find(space, key)
	if !found {
		return false, nil
	}
	e.Key = key
	return v.decode(space, stored, e)
}

// decode fills in e's value and expiry, and reports whether it is live.
func (v *view) decode(space string, stored []byte, e *stores.Entry) (bool, error) {
	var ok bool
	e.Value, e.Expires, ok = expiry.Split(stored)
	if !ok || len(e.Value) > MaxValue {
		return false, errs.New(stores.ErrCorrupt, "space %s: the entry with key %s is damaged", space, errs.Brief(e.Key))
	}
	return !v.clock.Passed(e.Expires), nil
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
	var e stores.Entry
	key, stored := v.seek(r)
	for step := 1; key != nil; step++ {
		if step%contextInterval == 0 && ctx.Err() != nil {
			return 0, ctx.Err()
		}
		value, live := expiry.Plain(stored)
		e.Key, e.Value, e.Expires = key, value, 0
		if !live || len(value) > MaxValue {
			if live, err = v.decode(r.Space, stored, &e); err != nil {
				return 0, err
			}
		}
		if live {
			n++
			if r.Stamp {
				check.Include(&result.Stamp, &e)
			}
			if visit != nil {
				more, err := visit(i, e)
				if err != nil {
					return 0, err
				}
				if !more || n == r.Limit {
					result.Resume = bytes.Clone(key)
					break
				}
			} else if n == r.Limit {
				break
			}
		}
		key, stored = v.cursor.Next()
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
