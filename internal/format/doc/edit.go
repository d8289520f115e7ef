package doc

import (
	"bytes"

	"github.com/tinylib/msgp/msgp"
)

// Change says what becomes of a value. It returns the new one, or nil to remove
// it: from its list, or else by zeroing it.
type Change func(value []byte) ([]byte, error)

// Edit appends a copy of the document in which each value of the path has been
// changed. Values behind a nil pointer stay nil.
func (p *Path) Edit(dst, doc []byte, change Change) ([]byte, error) {
	return edit(dst, p.steps, doc, change)
}

// edit appends nothing for a value that is to be removed.
func edit(dst []byte, steps []step, value []byte, change Change) ([]byte, error) {
	switch {
	case len(steps) == 0:
		changed, err := change(value)
		return append(dst, changed...), err
	case msgp.IsNil(value):
		return append(dst, value...), nil
	case steps[0].name == "":
		return editList(dst, steps, value, change)
	}
	return editStruct(dst, steps, value, change)
}

func editList(dst []byte, steps []step, list []byte, change Change) ([]byte, error) {
	header := len(dst)
	n := 0
	dst = append(dst, 0)
	err := Elements(list, func(element []byte) (err error) {
		before := len(dst)
		dst, err = edit(dst, steps[1:], element, change)
		if len(dst) == before && steps[0].fixed {
			dst = append(dst, steps[0].zero...)
		}
		if len(dst) > before {
			n++
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return PutHeader(dst, header, n, msgp.AppendArrayHeader), nil
}

func editStruct(dst []byte, steps []step, m []byte, change Change) ([]byte, error) {
	name := msgp.AppendString(nil, steps[0].name)
	header := len(dst)
	n := 0
	found := false
	dst = append(dst, 0)
	copyField := func(key, value []byte) (err error) {
		dst = append(dst, key...)
		n++
		if !bytes.Equal(key, name) {
			dst = append(dst, value...)
			return nil
		}
		before := len(dst)
		dst, err = edit(dst, steps[1:], value, change)
		if len(dst) == before {
			dst = append(dst, steps[0].zero...)
		}
		found = true
		return err
	}
	err := Pairs(m, copyField)
	if err == nil && !found {
		err = copyField(name, steps[0].zero)
	}
	if err != nil {
		return nil, err
	}
	return PutHeader(dst, header, n, msgp.AppendMapHeader), nil
}
