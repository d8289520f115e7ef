// Package jsondoc converts between documents and JSON without loss. It follows
// a shape.Type and needs no Go type. docs/format.md specifies the JSON.
package jsondoc

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// escapeName is the one member of the object that stands for text which JSON
// cannot hold. Its value is the text in base64.
const escapeName = "$bytes"

// Append appends the value at the start of b as JSON. Fields that t lacks are
// left out.
func Append(dst []byte, t *shape.Type, b []byte) ([]byte, error) {
	w := writer{out: dst}
	if _, err := w.value(t, b); err != nil {
		return nil, err
	}
	return w.out, nil
}

// writer turns a document into JSON. Its methods that take b write the value at the
// start of b, and return what follows it. Once one has failed, out means nothing.
type writer struct {
	out   []byte
	depth int
	// display is set by AppendForDisplay.
	display bool
}

func (w *writer) value(t *shape.Type, b []byte) (rest []byte, err error) {
	t = t.Target()
	switch {
	case msgp.IsNil(b):
		w.out = append(w.out, "null"...)
		return b[1:], nil
	case t.Kind == shape.Any:
		return w.dynamic(b)
	case t.Kind < shape.Pointer:
		if rest, err = w.scalar(t, b); err != nil {
			return nil, doc.Mismatch(b, t)
		}
		return rest, nil
	case w.depth >= doc.MaxDepth:
		return nil, doc.ErrTooDeep
	}
	w.depth++
	if t.Kind == shape.List {
		rest, err = w.list(t, b)
	} else {
		rest, err = w.object(t, b)
	}
	w.depth--
	return rest, err
}

// scalar returns msgp's own error, which value replaces with one that names the types.
func (w *writer) scalar(t *shape.Type, b []byte) ([]byte, error) {
	switch kind := t.Kind; {
	case kind.Signed():
		v, rest, err := msgp.ReadInt64Bytes(b)
		w.out = strconv.AppendInt(w.out, v, 10)
		return rest, err
	case kind.Unsigned():
		v, rest, err := msgp.ReadUint64Bytes(b)
		w.out = strconv.AppendUint(w.out, v, 10)
		return rest, err
	case kind.Float():
		v, rest, err := msgp.ReadFloat64Bytes(b)
		w.float(v)
		return rest, err
	case kind == shape.Bool:
		v, rest, err := msgp.ReadBoolBytes(b)
		w.out = strconv.AppendBool(w.out, v)
		return rest, err
	case kind == shape.Time:
		v, rest, err := doc.ReadTime(b)
		w.time(v)
		return rest, err
	case kind == shape.Bytes || kind == shape.Binary:
		v, rest, err := msgp.ReadBytesZC(b)
		w.bytes(v, isUUID(t))
		return rest, err
	}
	v, rest, err := msgp.ReadStringZC(b)
	w.text(v, t.Kind == shape.JSON)
	return rest, err
}

// float writes the digits of a float64 even for a float32, so that the number keeps
// its value if the field is widened. NaN and the infinities become strings.
func (w *writer) float(v float64) {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		w.out = strconv.AppendQuote(w.out, strconv.FormatFloat(v, 'g', -1, 64))
		return
	}
	w.out = jsontext.AppendFloat(w.out, v, 64)
}

// time writes RFC 3339 text or, if that cannot hold v, [seconds, nanoseconds, offset].
func (w *writer) time(v time.Time) {
	if doc.FitsRFC3339(v) {
		w.out = append(w.out, '"')
		w.out = v.AppendFormat(w.out, time.RFC3339Nano)
		w.out = append(w.out, '"')
		return
	}
	_, offset := v.Zone()
	w.out = append(w.out, '[')
	for _, part := range []int64{v.Unix(), int64(v.Nanosecond()), int64(offset)} {
		w.out = append(strconv.AppendInt(w.out, part, 10), ',')
	}
	w.close(']')
}

// isUUID reports whether t is an array of 16 bytes, which is written as a UUID.
func isUUID(t *shape.Type) bool { return t.Kind == shape.Bytes && t.Len == len(uuid.Nil) }

func (w *writer) bytes(v []byte, asUUID bool) {
	w.out = append(w.out, '"')
	if asUUID && len(v) == len(uuid.Nil) {
		w.out = append(w.out, uuid.UUID(v).String()...)
	} else {
		w.out = base64.StdEncoding.AppendEncode(w.out, v)
	}
	w.out = append(w.out, '"')
}

// text writes v as a JSON string or, if isJSON, as it is. Where that would not come
// back byte for byte, it writes {"$bytes": base64}.
func (w *writer) text(v []byte, isJSON bool) {
	if isJSON && embeddable(v) {
		w.out = append(w.out, v...)
		return
	}
	if !isJSON && isPlain(v) {
		w.out = append(w.out, '"')
		w.out = append(w.out, v...)
		w.out = append(w.out, '"')
		return
	}
	if quoted, err := jsontext.AppendQuote(w.out, v); err == nil && !isJSON {
		w.out = quoted
		return
	}
	w.out = append(w.out, `{"`+escapeName+`":`...)
	w.bytes(v, false)
	w.out = append(w.out, '}')
}

// needsCheck is 1 for each byte that is escaped, or is not ASCII.
var needsCheck = func() (table [256]uint8) {
	for c := range table {
		if c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf {
			table[c] = 1
		}
	}
	return table
}()

// isPlain reports whether text goes between quotes as it is. Its loop has no branch, and so is quicker than AppendQuote's.
func isPlain(text []byte) bool {
	var found uint8
	for _, c := range text {
		found |= needsCheck[c]
	}
	return found == 0
}

// embeddable reports whether the JSON v can be written as it is, inside one line of
// other JSON, and be read back byte for byte.
func embeddable(v jsontext.Value) bool {
	if len(bytes.TrimSpace(v)) != len(v) || bytes.ContainsAny(v, "\r\n") {
		return false
	}
	if v.Kind() == jsonNull || isEscaped(v) { // it would be read as something else
		return false
	}
	// jsontext stops at a depth of 10,000, of which the record may take doc.MaxDepth.
	brackets := bytes.Count(v, []byte("[")) + bytes.Count(v, []byte("{"))
	return brackets < 8*doc.MaxDepth && v.IsValid()
}

// isEscaped reports whether JSON begins as the object for escaped text does.
func isEscaped(v []byte) bool { return bytes.HasPrefix(v, []byte(`{"`+escapeName+`"`)) }

// close ends a list or an object whose members each ended with a comma.
func (w *writer) close(bracket byte) {
	w.out = append(bytes.TrimSuffix(w.out, []byte{','}), bracket)
}

func (w *writer) list(t *shape.Type, b []byte) ([]byte, error) {
	n, b, err := doc.ListHeader(b)
	if err != nil {
		return nil, err
	}
	w.out = append(w.out, '[')
	for range n {
		if b, err = w.value(t.Elem, b); err != nil {
			return nil, err
		}
		w.out = append(w.out, ',')
	}
	w.close(']')
	return b, nil
}

// object writes a struct or a map.
func (w *writer) object(t *shape.Type, b []byte) ([]byte, error) {
	n, b, err := doc.MapHeader(b)
	if err != nil {
		return nil, err
	}
	w.out = append(w.out, '{')
	for i := range n {
		if t.Kind == shape.Map {
			b, err = w.entry(t, b)
		} else {
			b, err = w.field(t, i, b)
		}
		if err != nil {
			return nil, err
		}
	}
	w.close('}')
	return b, nil
}

// fieldAt returns the named field of t, or nil. It is usually the ith.
func fieldAt(t *shape.Type, i int, name []byte) *shape.Field {
	if i < len(t.Fields) && t.Fields[i].Name == string(name) {
		return t.Fields[i]
	}
	return t.Field(string(name))
}

// field writes the ith field of an encoded struct, or skips it if t lacks it.
func (w *writer) field(t *shape.Type, i int, b []byte) ([]byte, error) {
	name, b, err := doc.Name(b)
	if err != nil {
		return nil, err
	}
	f := fieldAt(t, i, name)
	if f == nil {
		_, b, err = doc.Split(b)
		return b, err
	}
	w.text(name, false)
	w.out = append(w.out, ':')
	if b, err = w.value(f.Type, b); err != nil {
		return nil, errs.InField(f.GoName, err)
	}
	w.out = append(w.out, ',')
	return b, nil
}

// keyNeedsQuotes reports whether a map's keys are not strings in JSON, and so must be
// put in quotes to be the names of members.
func keyNeedsQuotes(key *shape.Type) bool { return key.Kind.Integer() || key.Kind == shape.Bool }

// entry writes one key and value of a map.
func (w *writer) entry(t *shape.Type, b []byte) ([]byte, error) {
	quote := keyNeedsQuotes(t.Key)
	start := len(w.out)
	if quote {
		w.out = append(w.out, '"')
	}
	b, err := w.value(t.Key, b)
	if err != nil {
		return nil, err
	}
	if quote {
		w.out = append(w.out, '"')
	}
	if w.out[start] != '"' {
		return nil, errs.New(errs.ErrInvalid, "a map key is not UTF-8 text, which JSON needs")
	}
	w.out = append(w.out, ':')
	if b, err = w.value(t.Elem, b); err != nil {
		return nil, err
	}
	w.out = append(w.out, ',')
	return b, nil
}

// dynamic writes what an interface held. A plain value has no type to go by, so it
// must be plain JSON: a float is told from an integer by its point or exponent.
func (w *writer) dynamic(b []byte) ([]byte, error) {
	switch msgp.NextType(b) {
	case msgp.ArrayType:
		if doc.IsTyped(b) {
			return w.typed(b)
		}
		return w.value(doc.AnyListType, b)
	case msgp.MapType:
		return w.value(doc.AnyMapType, b)
	case msgp.BoolType:
		return w.value(&shape.Type{Kind: shape.Bool}, b)
	case msgp.IntType, msgp.UintType:
		return w.value(&shape.Type{Kind: shape.Int64}, b)
	}
	if v, rest, err := msgp.ReadStringZC(b); err == nil && (w.display || utf8.Valid(v)) {
		w.text(v, false)
		return rest, nil
	}
	v, rest, err := msgp.ReadFloat64Bytes(b)
	finite := !math.IsNaN(v) && !math.IsInf(v, 0)
	if err != nil || !finite && !w.display {
		return nil, errs.New(errs.ErrInvalid, "inside an interface, JSON cannot hold NaN, infinity or text that is not UTF-8")
	}
	start := len(w.out)
	w.float(v)
	if finite && !bytes.ContainsAny(w.out[start:], ".e") {
		w.out = append(w.out, ".0"...)
	}
	return rest, nil
}
