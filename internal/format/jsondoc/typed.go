package jsondoc

import (
	"bytes"
	"errors"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// A typed value in an interface is {"$typed":10000000000000000000,"TYPE":VALUE}.
//
// Any object can be a plain map, whatever its names, but no plain integer is that large. So
// the two cannot be confused, and a program that knows only plain values refuses a typed one.
const (
	typedName   = `"$typed"`
	typedMarker = "10000000000000000000"
)

// AppendForDisplay is Append for people to read. It leaves out the types of the values in
// interfaces, so its JSON may not be read back as the same value.
func AppendForDisplay(dst []byte, t *shape.Type, b []byte) ([]byte, error) {
	w := writer{out: dst, display: true}
	if _, err := w.value(t, b); err != nil {
		return nil, err
	}
	return w.out, nil
}

// typed writes a typed value, which counts as a level of nesting.
func (w *writer) typed(b []byte) ([]byte, error) {
	t, b, err := doc.ReadTyped(b)
	if err != nil {
		return nil, err
	}
	if w.depth >= doc.MaxDepth {
		return nil, doc.ErrTooDeep
	}
	w.depth++
	defer func() { w.depth-- }()
	if w.display {
		return w.value(t.Type, b)
	}
	w.out = append(w.out, "{"+typedName+":"+typedMarker+`,"`...)
	w.out = append(w.out, t.Name...)
	w.out = append(w.out, `":`...)
	rest, err := w.value(t.Type, b)
	w.out = append(w.out, '}')
	return rest, err
}

// atTyped reports whether the object that the reader has peeked at is a typed value.
func (r *reader) atTyped() bool {
	const blanks = " \t\r\n"
	rest := bytes.TrimLeft(r.tokens.UnreadBuffer(), blanks+":,")
	for _, token := range [...]string{"{", typedName, ":", typedMarker, ","} {
		var found bool
		if rest, found = bytes.CutPrefix(bytes.TrimLeft(rest, blanks), []byte(token)); !found {
			return false
		}
	}
	return true
}

// typed reads the object that atTyped has found.
func (r *reader) typed() error {
	if err := r.bracket(); err != nil {
		return err
	}
	var name []byte
	for range 3 { // the marker's name and value come before the type's name
		var err error
		if name, err = r.next(); err != nil {
			return err
		}
	}
	name = r.unquote(name)
	t := doc.HeldTypeNamed(string(name))
	if t == nil && r.input != nil {
		return invalid("an interface cannot hold the type %q", abbreviate(name))
	}
	if t == nil {
		return doc.ErrUnknownHeldType
	}
	r.out = t.AppendHeader(r.out)
	if err := r.value(t.Type); err != nil {
		return err
	}
	switch {
	case r.tokens.PeekKind() != jsonString: // the end, or bad syntax, which bracket reports
		return r.bracket()
	case r.input != nil:
		return invalid("%w", errAfterTyped)
	}
	return doc.Malformed(errAfterTyped)
}

var errAfterTyped = errors.New("an object with " + typedName + " must end after one type and its value")
