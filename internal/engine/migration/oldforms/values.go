package oldforms

import (
	"bytes"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Append appends a msgpack value of t, which is e.Stored's type or a part of it, in its current form.
func (e *Entity) Append(dst []byte, t *shape.Type, value []byte) ([]byte, error) {
	switch {
	case t.Old != nil:
		return t.Old.Convert(dst, value)
	case e.changed[t] == nil || bytes.Equal(value, doc.Nil):
		return append(dst, value...), nil
	case t.Kind == shape.Pointer:
		return e.appendTarget(dst, t, value)
	case t.Kind == shape.List:
		return e.appendList(dst, t, value)
	case t.Kind == shape.Map:
		return e.appendMap(dst, t, value)
	}
	return e.appendStruct(dst, t, value)
}

// appendTarget appends what a pointer that is not nil points to.
func (e *Entity) appendTarget(dst []byte, t *shape.Type, target []byte) ([]byte, error) {
	start := len(dst)
	dst, err := e.Append(dst, t.Elem, target)
	if err != nil {
		return nil, err
	}
	if bytes.Equal(dst[start:], doc.Nil) {
		return nil, errs.New(errs.ErrInvalid, "a pointer to a null value would come back as a nil pointer")
	}
	return dst, nil
}

func (e *Entity) appendList(dst []byte, t *shape.Type, list []byte) ([]byte, error) {
	n, _, err := doc.ListHeader(list)
	if err != nil {
		return nil, err
	}
	dst = msgp.AppendArrayHeader(dst, uint32(n))
	err = doc.Elements(list, func(element []byte) (err error) {
		dst, err = e.Append(dst, t.Elem, element)
		return err
	})
	return dst, err
}

func (e *Entity) appendMap(dst []byte, t *shape.Type, m []byte) ([]byte, error) {
	var pairs [][]byte
	keys := map[string]bool{}
	err := doc.Pairs(m, func(key, value []byte) error {
		pair, err := e.Append(nil, t.Key, key)
		if err != nil {
			return err
		}
		if keys[string(pair)] {
			return errs.New(errs.ErrExists, "two of the map's keys would become the same")
		}
		keys[string(pair)] = true
		pair, err = e.Append(pair, t.Elem, value)
		pairs = append(pairs, pair)
		return err
	})
	if err != nil {
		return nil, err
	}
	return doc.AppendSorted(dst, pairs), nil
}

func (e *Entity) appendStruct(dst []byte, t *shape.Type, fields []byte) ([]byte, error) {
	n, _, err := doc.MapHeader(fields)
	if err != nil {
		return nil, err
	}
	dst = msgp.AppendMapHeader(dst, uint32(n))
	err = doc.Pairs(fields, func(key, value []byte) error {
		name, _, err := doc.Name(key)
		if err != nil {
			return err
		}
		dst = append(dst, key...)
		f := t.Field(string(name))
		if f == nil {
			dst = append(dst, value...)
			return nil
		}
		if dst, err = e.Append(dst, f.Type, value); err != nil {
			return errs.InField(f.Name, err)
		}
		return nil
	})
	return dst, err
}
