package jsondoc

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// The kinds of JSON value, as jsontext names them by their first byte.
const (
	jsonNull   = 'n'
	jsonNumber = '0'
	jsonString = '"'
)

// reader turns JSON into a document. Once one of its methods has failed, out means nothing.
type reader struct {
	tokens  jsontext.Decoder
	source  bytes.Buffer // jsontext reads a Buffer without copying it
	out     []byte
	scratch []byte // for unquote
	// input has the rules for JSON from outside. It is nil for a stored record.
	input *Input
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// Parse appends the document for the JSON that Append wrote. Fields that t
// lacks are left out.
func Parse(dst []byte, t *shape.Type, data []byte) ([]byte, error) {
	dst, _, err := parse(dst, t, data, nil)
	return dst, err
}

// parse is Parse if input is nil, and otherwise Input.Parse.
func parse(dst []byte, t *shape.Type, data []byte, input *Input) (document []byte, offset int, err error) {
	r := readers.Get().(*reader)
	r.source = *bytes.NewBuffer(data)
	r.out = dst
	r.input = input
	r.tokens.Reset(&r.source, jsontext.AllowDuplicateNames(true))

	err = r.document(t)
	document = r.out
	offset = int(r.tokens.InputOffset())

	// A reader in the pool must not keep the caller's memory alive.
	r.source = bytes.Buffer{}
	r.out = nil
	r.input = nil
	r.tokens.Reset(&r.source)
	readers.Put(r)

	if err != nil {
		return nil, offset, err
	}
	return document, offset, nil
}

// document reads one value, which must be all that there is.
func (r *reader) document(t *shape.Type) error {
	if err := r.value(t); err != nil {
		return err
	}
	if _, err := r.tokens.ReadToken(); !errors.Is(err, io.EOF) {
		return r.malformed(errors.New("text follows the value"))
	}
	return nil
}

// malformed returns the error for bad syntax: a mistake in input, and damage in a record.
func (r *reader) malformed(err error) error {
	if r.input != nil {
		return NotJSON(err)
	}
	return doc.Malformed(err)
}

// next reads one whole value, or a member's name. It is valid until the next read.
func (r *reader) next() (jsontext.Value, error) {
	v, err := r.tokens.ReadValue()
	if err != nil {
		return nil, r.malformed(err)
	}
	return v, nil
}

// bracket reads the token that opens or closes an array or an object.
func (r *reader) bracket() error {
	if _, err := r.tokens.ReadToken(); err != nil {
		return r.malformed(err)
	}
	if r.tokens.StackDepth() > doc.MaxDepth {
		return doc.ErrTooDeep
	}
	return nil
}

// value converts the next value. A container is read token by token, and anything else whole.
func (r *reader) value(declared *shape.Type) error {
	t := declared.Target()
	if t.Kind > shape.Pointer {
		switch next := r.tokens.PeekKind(); {
		case next == '[' && t.Kind == shape.Any:
			return r.list(doc.AnyListType)
		case next == '{' && t.Kind == shape.Any && r.atTyped():
			return r.typed()
		case next == '{' && t.Kind == shape.Any:
			return r.object(doc.AnyMapType)
		case next == '[' && t.Kind == shape.List:
			return r.list(t)
		case next == '{' && (t.Kind == shape.Struct || t.Kind == shape.Map):
			return r.object(t)
		}
	}
	v, err := r.next()
	if err != nil {
		return err
	}
	return r.leaf(declared, v)
}

// leaf converts a value that has been read whole. That includes an array or an
// object where t is no container, which is either a special form or an error.
func (r *reader) leaf(t *shape.Type, v jsontext.Value) error {
	if r.input != nil {
		return r.inputLeaf(t, v)
	}
	return r.scalar(t.Target(), v)
}

func (r *reader) list(t *shape.Type) error {
	if err := r.bracket(); err != nil {
		return err
	}
	header := len(r.out)
	r.out = append(r.out, 0) // for PutHeader
	n := 0
	for r.tokens.PeekKind() != ']' {
		if err := r.value(t.Elem); err != nil {
			return err
		}
		n++
	}
	if r.input != nil && t.Len > 0 && n != t.Len {
		return invalid("it has %d elements, and needs %d", n, t.Len)
	}
	r.out = doc.PutHeader(r.out, header, n, msgp.AppendArrayHeader)
	return r.bracket()
}

// object reads a struct or a map.
func (r *reader) object(t *shape.Type) error {
	if err := r.bracket(); err != nil {
		return err
	}
	header := len(r.out)
	r.out = append(r.out, 0) // for PutHeader
	n := 0
	for r.tokens.PeekKind() != '}' {
		before := len(r.out)
		if err := r.member(t, n); err != nil {
			return err
		}
		if len(r.out) > before { // the member was not skipped
			n++
		}
	}
	r.out = doc.PutHeader(r.out, header, n, msgp.AppendMapHeader)
	if r.input != nil {
		if err := r.input.endObject(t, n, r.out[header:]); err != nil {
			return err
		}
	}
	return r.bracket()
}

// member reads one member of a struct or a map that has i members so far. It writes
// nothing for a field that t lacks.
func (r *reader) member(t *shape.Type, i int) error {
	name, err := r.next()
	if err != nil {
		return err
	}
	if t.Kind == shape.Map {
		if err := r.mapKey(t.Key, name); err != nil {
			return err
		}
		return r.value(t.Elem)
	}
	name = r.unquote(name)
	f := fieldAt(t, i, name)
	if r.input != nil {
		if f, err = r.input.field(t, i, name, f); err != nil {
			return err
		}
	}
	if f == nil {
		_, err = r.next()
		return err
	}
	r.out = msgp.AppendString(r.out, f.Name)
	if err := r.value(f.Type); err != nil {
		return errs.InField(f.GoName, err)
	}
	return nil
}

// mapKey converts the name of a member to a map's key of type t.
func (r *reader) mapKey(t *shape.Type, name jsontext.Value) error {
	if !keyNeedsQuotes(t) {
		return r.leaf(t, name)
	}
	name = r.unquote(name)
	valid := name.IsValid()
	if r.input != nil && (!valid || name.Kind() == jsonNull) {
		return unexpectedValue(name, t)
	}
	if !valid {
		return errs.New(errs.ErrSchema, "a stored JSON name does not fit %s", t)
	}
	return r.leaf(t, name)
}

// unquote returns the text of a valid JSON string. It is valid until the next call.
func (r *reader) unquote(v jsontext.Value) []byte {
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	r.scratch, _ = jsontext.AppendUnquote(r.scratch[:0], v) // the decoder has checked it
	return r.scratch
}

// errWrongType never reaches a user: scalar replaces it with an error that names the types.
var errWrongType = errors.New("does not fit")

// scalar converts a value as Append wrote it.
func (r *reader) scalar(t *shape.Type, v jsontext.Value) (err error) {
	switch found := v.Kind(); {
	case found == jsonNull:
		r.out = msgp.AppendNil(r.out)
	case t.Kind.Exact():
		err = r.exactNumber(t.Kind, v)
	case isEscaped(v) && (t.Kind == shape.String || t.Kind == shape.Text || t.Kind == shape.JSON):
		err = r.escaped(v)
	case t.Kind == shape.JSON:
		r.out = msgp.AppendStringFromBytes(r.out, v)
	case found == jsonString:
		err = r.text(t, r.unquote(v))
	case found == jsonNumber:
		err = r.number(t.Kind, v)
	case (found == 't' || found == 'f') && (t.Kind == shape.Bool || t.Kind == shape.Any):
		r.out = msgp.AppendBool(r.out, found == 't')
	case t.Kind == shape.Time:
		err = r.timeParts(v)
	default:
		err = errWrongType
	}
	if err != nil {
		return errs.New(errs.ErrSchema, "stored JSON %s does not fit %s", describe(v), t)
	}
	return nil
}

// describe names a value without showing text, which may be a secret.
func describe(v jsontext.Value) string {
	switch v.Kind() {
	case jsonString:
		return "string"
	case '{':
		return "object"
	case '[':
		return "array"
	}
	return strconv.Quote(string(v[:min(len(v), 32)]))
}

// escaped converts text that was written as {"$bytes": base64}.
func (r *reader) escaped(v jsontext.Value) error {
	var object map[string][]byte
	if err := json.Unmarshal(v, &object); err != nil {
		return err
	}
	r.out = msgp.AppendStringFromBytes(r.out, object[escapeName])
	return nil
}

// timeParts converts a time that was written as [seconds, nanoseconds, offset].
func (r *reader) timeParts(v jsontext.Value) error {
	var parts []int64
	if json.Unmarshal(v, &parts) != nil || len(parts) != 3 || uint64(parts[1]) >= uint64(time.Second) {
		return errWrongType
	}
	zone := time.FixedZone("", int(parts[2]))
	r.out = doc.AppendTime(r.out, time.Unix(parts[0], parts[1]).In(zone))
	return nil
}

// text converts the content of a JSON string.
func (r *reader) text(t *shape.Type, text []byte) error {
	switch kind := t.Kind; {
	case kind == shape.String || kind == shape.Text || kind == shape.Any:
		r.out = msgp.AppendStringFromBytes(r.out, text)
		return nil
	case kind.Formatted():
		canonical, err := doc.Canonical(kind, string(text))
		r.out = msgp.AppendString(r.out, canonical)
		return err
	case kind == shape.Time:
		var v time.Time
		err := v.UnmarshalText(text)
		r.out = doc.AppendTime(r.out, v)
		return err
	case isUUID(t):
		v, err := uuid.ParseBytes(text)
		r.out = msgp.AppendBytes(r.out, v[:])
		return err
	case kind == shape.Bytes || kind == shape.Binary:
		v, err := base64.StdEncoding.AppendDecode(nil, text)
		r.out = msgp.AppendBytes(r.out, v)
		return err
	case kind.Float() && (string(text) == "NaN" || string(text) == "+Inf" || string(text) == "-Inf"):
		return r.number(kind, text)
	}
	return errWrongType
}

// number converts a JSON number. It does not check the range of a narrow integer,
// since a newer program may have widened the field. Whoever decodes the document does.
func (r *reader) number(kind shape.Kind, text []byte) error {
	switch {
	case kind.Float() || kind == shape.Any && bytes.ContainsAny(text, ".eE"):
		v, err := strconv.ParseFloat(string(text), 64)
		if kind == shape.Float32 {
			v = intendedFloat32(v)
		}
		r.out = msgp.AppendFloat64(r.out, v)
		return err
	case kind.Unsigned() && text[0] != '-':
		v, err := strconv.ParseUint(string(text), 10, 64)
		r.out = msgp.AppendUint64(r.out, v)
		return err
	case kind.Integer() || kind == shape.Any:
		v, err := strconv.ParseInt(string(text), 10, 64)
		r.out = msgp.AppendInt64(r.out, v)
		return err
	}
	return errWrongType
}

// intendedFloat32 returns the float32 whose shortest digits are those of v, or v if
// there is none. Other programs write a float32 that way: 0.1 for 0.10000000149011612.
func intendedFloat32(v float64) float64 {
	narrow := float64(float32(v))
	if narrow != v && strconv.FormatFloat(narrow, 'e', -1, 32) == strconv.FormatFloat(v, 'e', -1, 64) {
		return narrow
	}
	return v
}
