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

type reader struct {
	tokens  jsontext.Decoder
	input   bytes.Buffer // jsontext reads one of these without copying
	out     []byte
	scratch []byte
	// from is set for JSON that Append may not have written.
	from *Input
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// Parse appends the document for the JSON that Append wrote. Fields that t
// lacks are left out.
func Parse(dst []byte, t *shape.Type, data []byte) ([]byte, error) {
	dst, _, err := parse(dst, t, data, nil)
	return dst, err
}

func parse(dst []byte, t *shape.Type, data []byte, from *Input) (_ []byte, offset int, err error) {
	r := readers.Get().(*reader)
	r.input = *bytes.NewBuffer(data)
	r.out = dst
	r.from = from
	r.tokens.Reset(&r.input, jsontext.AllowDuplicateNames(true))
	err = r.value(t)
	if err == nil {
		if _, end := r.tokens.ReadToken(); !errors.Is(end, io.EOF) {
			err = r.malformed(errors.New("text follows the value"))
		}
	}
	offset = int(r.tokens.InputOffset())
	dst = r.out
	r.out = nil
	r.input = bytes.Buffer{}
	r.from = nil
	r.tokens.Reset(&r.input)
	readers.Put(r)
	return dst, offset, err
}

func (r *reader) malformed(err error) error {
	if r.from != nil {
		return NotJSON(err)
	}
	return doc.Malformed(err)
}

func (r *reader) next() (jsontext.Value, error) {
	v, err := r.tokens.ReadValue()
	if err != nil {
		return nil, r.malformed(err)
	}
	return v, nil
}

func (r *reader) bracket() error {
	if _, err := r.tokens.ReadToken(); err != nil {
		return r.malformed(err)
	}
	if r.tokens.StackDepth() > doc.MaxDepth {
		return doc.ErrTooDeep
	}
	return nil
}

func (r *reader) value(declared *shape.Type) error {
	t := declared.Target()
	if t.Kind > shape.Pointer {
		switch next := r.tokens.PeekKind(); {
		case next == '[' && t.Kind == shape.Any:
			return r.list(anyListType)
		case next == '{' && t.Kind == shape.Any:
			return r.object(anyMapType)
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

func (r *reader) leaf(t *shape.Type, v jsontext.Value) error {
	if r.from != nil {
		return r.brought(t, v)
	}
	return r.scalar(t.Target(), v)
}

func (r *reader) list(t *shape.Type) error {
	header := len(r.out)
	n := 0
	r.out = append(r.out, 0)
	err := r.bracket()
	for ; err == nil && r.tokens.PeekKind() != ']'; n++ {
		err = r.value(t.Elem)
	}
	if err == nil && r.from != nil && t.Len > 0 && n != t.Len {
		err = invalid("it has %d elements, and needs %d", n, t.Len)
	}
	if err != nil {
		return err
	}
	r.out = doc.PutHeader(r.out, header, n, msgp.AppendArrayHeader)
	return r.bracket()
}

func (r *reader) object(t *shape.Type) error {
	header := len(r.out)
	n := 0
	r.out = append(r.out, 0)
	err := r.bracket()
	for err == nil && r.tokens.PeekKind() != '}' {
		before := len(r.out)
		err = r.member(t, n)
		if len(r.out) > before {
			n++
		}
	}
	if err != nil {
		return err
	}
	r.out = doc.PutHeader(r.out, header, n, msgp.AppendMapHeader)
	if r.from != nil {
		if err := r.from.closed(t, n, r.out[header:]); err != nil {
			return err
		}
	}
	return r.bracket()
}

// member reads the ith member of a struct or a map.
func (r *reader) member(t *shape.Type, i int) error {
	name, err := r.next()
	if err != nil {
		return err
	}
	if t.Kind == shape.Map {
		if t.Key.Kind.Integer() || t.Key.Kind == shape.Bool {
			name = r.unquote(name)
			if r.from != nil && (!name.IsValid() || name.Kind() == 'n') {
				return misfit(name, t.Key)
			} else if !name.IsValid() {
				return errs.New(errs.ErrSchema, "a stored JSON name does not fit %s", t.Key)
			}
		}
		if err := r.leaf(t.Key, name); err != nil {
			return err
		}
		return r.value(t.Elem)
	}
	name = r.unquote(name)
	f := fieldAt(t, i, name)
	if r.from != nil {
		if f, err = r.from.field(t, i, name, f); err != nil {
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

// unquote returns the text of a valid JSON string, until the next call.
func (r *reader) unquote(v jsontext.Value) []byte {
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	r.scratch, _ = jsontext.AppendUnquote(r.scratch[:0], v) // the decoder has checked it
	return r.scratch
}

var errMisfit = errors.New("does not fit")

func (r *reader) scalar(t *shape.Type, v jsontext.Value) (err error) {
	switch found := v.Kind(); {
	case found == 'n':
		r.out = msgp.AppendNil(r.out)
	case isEscaped(v) && (t.Kind == shape.String || t.Kind == shape.Text || t.Kind == shape.JSON):
		err = r.escaped(v)
	case t.Kind == shape.JSON:
		r.out = msgp.AppendStringFromBytes(r.out, v)
	case found == '"':
		err = r.text(t, r.unquote(v))
	case found == '0':
		err = r.number(t.Kind, v)
	case (found == 't' || found == 'f') && (t.Kind == shape.Bool || t.Kind == shape.Any):
		r.out = msgp.AppendBool(r.out, found == 't')
	case t.Kind == shape.Time:
		err = r.timeParts(v)
	default:
		err = errMisfit
	}
	if err != nil {
		return errs.New(errs.ErrSchema, "stored JSON %s does not fit %s", describe(v), t)
	}
	return nil
}

// describe names a value without showing text, which may be a secret.
func describe(v jsontext.Value) string {
	switch v.Kind() {
	case '"':
		return "string"
	case '{':
		return "object"
	case '[':
		return "array"
	}
	return strconv.Quote(string(v[:min(len(v), 32)]))
}

func (r *reader) escaped(v jsontext.Value) error {
	var object map[string][]byte
	err := json.Unmarshal(v, &object)
	r.out = msgp.AppendStringFromBytes(r.out, object[escapeName])
	return err
}

func (r *reader) timeParts(v jsontext.Value) error {
	var parts []int64
	if json.Unmarshal(v, &parts) != nil || len(parts) != 3 || uint64(parts[1]) >= uint64(time.Second) {
		return errMisfit
	}
	r.out = doc.AppendTime(r.out, time.Unix(parts[0], parts[1]).In(time.FixedZone("", int(parts[2]))))
	return nil
}

func (r *reader) text(t *shape.Type, text []byte) error {
	switch kind := t.Kind; {
	case kind == shape.String || kind == shape.Text || kind == shape.Any:
		r.out = msgp.AppendStringFromBytes(r.out, text)
		return nil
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
	return errMisfit
}

// number leaves the range of a narrow integer to whoever reads the document: a
// newer program may have widened the field.
func (r *reader) number(kind shape.Kind, text []byte) error {
	switch {
	case kind.Float() || kind == shape.Any && bytes.ContainsAny(text, ".eE"):
		v, err := strconv.ParseFloat(string(text), 64)
		if kind == shape.Float32 {
			v = meantFloat32(v)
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
	return errMisfit
}

// meantFloat32 returns the float32 that has the same shortest digits as v, which
// is how other writers put one, or else v.
func meantFloat32(v float64) float64 {
	narrow := float64(float32(v))
	if narrow != v && strconv.FormatFloat(narrow, 'e', -1, 32) == strconv.FormatFloat(v, 'e', -1, 64) {
		return narrow
	}
	return v
}
