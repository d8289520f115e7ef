package doc

import (
	"bytes"

	"github.com/tinylib/msgp/msgp"
)

// Change returns the replacement for an encoded value, or nil to remove it. A
// removed element leaves its list; a removed field or array element becomes zero.
type Change func(value []byte) ([]byte, error)

// Edit appends a copy of the document in which each value of the path has been
// changed. Values behind a nil pointer stay nil.
func (p *Path) Edit(dst, doc []byte, change Change) ([]byte, error) {
	return edit(dst, p.steps, doc, change)
}

// edit appends value, changed at the end of the steps. It appends nothing if the
// value is to be removed, which its callers detect by the length of dst.
func edit(dst []byte, steps []step, value []byte, change Change) ([]byte, error) {
	switch {
	case len(steps) == 0:
		changed, err := change(value)
		if err != nil {
			return nil, err
		}
		return append(dst, changed...), nil
	case msgp.IsNil(value):
		return append(dst, value...), nil
	case steps[0].intoList():
		return editList(dst, steps, value, change)
	}
	return editStruct(dst, steps, value, change)
}

func editList(dst []byte, steps []step, list []byte, change Change) ([]byte, error) {
	header := len(dst)
	dst = append(dst, 0) // for PutHeader
	n := 0
	err := Elements(list, func(element []byte) (err error) {
		before := len(dst)
		if dst, err = edit(dst, steps[1:], element, change); err != nil {
			return err
		}
		if len(dst) == before && steps[0].array {
			dst = append(dst, steps[0].zero...)
		}
		if len(dst) > before {
			n++
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return PutHeader(dst, header, n, msgp.AppendArrayHeader), nil
}

// editStruct copies a struct and edits the field that the first step names. If
// the struct lacks that field, the field is added by editing its zero value.
func editStruct(dst []byte, steps []step, fields []byte, change Change) ([]byte, error) {
	name := msgp.AppendString(nil, steps[0].name)
	header := len(dst)
	dst = append(dst, 0) // for PutHeader
	n := 0
	found := false
	copyField := func(key, value []byte) (err error) {
		dst = append(dst, key...)
		n++
		if !bytes.Equal(key, name) {
			dst = append(dst, value...)
			return nil
		}
		found = true
		before := len(dst)
		if dst, err = edit(dst, steps[1:], value, change); err != nil {
			return err
		}
		if len(dst) == before {
			dst = append(dst, steps[0].zero...)
		}
		return nil
	}
	if err := Pairs(fields, copyField); err != nil {
		return nil, err
	}
	if !found {
		if err := copyField(name, steps[0].zero); err != nil {
			return nil, err
		}
	}
	return PutHeader(dst, header, n, msgp.AppendMapHeader), nil
}
