package engine

import (
	"bytes"
	"math"
	"slices"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/index"
)

// layout is one generation of a catalog entry, ready for use.
type layout struct {
	*catalog.Entity
	sealer record.Sealer
	marker []byte
	// puts counts the records that the DB has begun to write at this generation.
	puts atomic.Uint64

	// version and expires may be nil.
	key, version, expires *doc.Path
	zeroKey               zeroKey
	indexes               []*index.Index
	refs                  []reference
}

// reference is a field that holds keys of another entity.
type reference struct {
	catalog.Ref
	path *doc.Path
	zero zeroKey
}

// zeroKey is the tuple of a key type's zero value.
type zeroKey []byte

var emptyBytes = tuple.AppendBytes(nil, nil)

// is reports whether key is nil, zero or empty, and so names no record.
func (z zeroKey) is(key []byte) bool {
	return bytes.Equal(key, z) || bytes.Equal(key, emptyBytes) ||
		tuple.IsNil(key) && !slices.ContainsFunc(key, func(b byte) bool { return b != key[0] })
}

func newLayout(e *catalog.Entity) (l *layout, err error) {
	l = &layout{Entity: e, sealer: record.NewSealer(e.Name), marker: e.Marker()}
	if e.Type == nil {
		return l, nil
	}
	resolve := func(field string) (p *doc.Path) {
		if field != "" && err == nil {
			p, err = doc.Resolve(e.Type, field, true)
		}
		return p
	}
	l.key = resolve(e.Key)
	l.version = resolve(e.Version)
	l.expires = resolve(e.Expires)
	for _, ref := range e.Refs {
		if path := resolve(ref.Field); path != nil {
			l.refs = append(l.refs, reference{ref, path, doc.ZeroTuple(path.Type)})
		}
	}
	if err != nil {
		return nil, err
	}
	l.zeroKey, l.indexes = doc.ZeroTuple(l.key.Type), make([]*index.Index, len(e.Indexes))
	for i, def := range e.Indexes {
		if l.indexes[i], err = index.New(e, def); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *layout) enforcesRefs() bool {
	return slices.ContainsFunc(l.refs, func(r reference) bool { return r.OnDelete != "" })
}

// expiry returns when a document expires, as the store counts it.
func (l *layout) expiry(document []byte) (int64, error) {
	if l.expires == nil {
		return 0, nil
	}
	value, err := l.expires.Value(document)
	if err != nil || bytes.HasPrefix(value, doc.Nil) {
		return 0, err
	}
	at, _, err := doc.ReadTime(value)
	switch seconds := at.Unix(); {
	case err != nil || at.IsZero() || seconds >= math.MaxInt64/1000-1:
		return 0, err
	case seconds <= 0:
		return 1, nil
	default:
		return seconds*1000 + (int64(at.Nanosecond())+999_999)/1_000_000, nil
	}
}

// targets calls visit with each key that a document's reference holds. The key
// is valid only during the call.
func (r *reference) targets(document []byte, visit func(key []byte) error) error {
	var key []byte
	return r.path.Each(document, func(value []byte) (err error) {
		if key, err = appendKey(key[:0], r.path.Type, r.zero, value); err != nil || len(key) == 0 {
			return err
		}
		return visit(key)
	})
}

// appendKey appends a value as a key, or nothing if it names no record.
func appendKey(dst []byte, t *shape.Type, zero zeroKey, value []byte) ([]byte, error) {
	out, err := doc.AppendTuple(dst, t, value)
	if err != nil || zero.is(out[len(dst):]) {
		return dst, err
	}
	return out, nil
}
