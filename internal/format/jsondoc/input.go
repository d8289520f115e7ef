package jsondoc

import (
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Input reads JSON that people and other tools wrote, for imports and the command
// line. It accepts more spellings than Parse does, and refuses any value that a
// program with the type could not read back. It is not safe for concurrent use.
type Input struct {
	// Zone applies to times with no offset. If it is nil, those are refused.
	Zone *time.Location
	// IgnoreUnknown drops the fields that the type lacks.
	IgnoreUnknown bool
	// NullAsZero takes null for the zero value of a type that has no nil.
	NullAsZero bool
	// Lenient, if set, reads the names and values that a file spells in its own way.
	Lenient Lenient

	// folded has each struct's fields by their folded names. An entry is nil if two
	// fields fold to that name.
	folded map[*shape.Type]map[string]*shape.Field
	// given is a stack of the fields read so far in the structs that are still open.
	// It shows when a field is given twice.
	given []*shape.Field
}

// Lenient adds spellings to those of an Input.
type Lenient interface {
	// Field returns the field of a struct for a name that no field has exactly, or nil.
	Field(t *shape.Type, name []byte) *shape.Field
	// Append appends a value of type t for the text of a JSON string, or for any other JSON but
	// null where t is a string or JSON. If ok is false, the Input's own rules apply.
	Append(dst []byte, t *shape.Type, text []byte, quoted bool) (out []byte, ok bool, err error)
}

// Parse appends the document for a JSON value. If it fails, offset says how far
// into data it had read.
func (in *Input) Parse(dst []byte, t *shape.Type, data []byte) (document []byte, offset int, err error) {
	in.given = in.given[:0]
	return parse(dst, t, data, in)
}

func invalid(format string, args ...any) error { return errs.New(errs.ErrInvalid, format, args...) }

// NotJSON returns the error for input that jsontext refuses.
func NotJSON(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = syntax.Err // its offset and pointer are not those of the user's file
	}
	return invalid("this is not JSON: %w", err)
}

// Fold returns what first_name, firstName and "First Name" have in common.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// field returns the field of t that a JSON member is for, or nil to skip the member.
// The struct has had count fields before it. Exact is the field that has exactly
// the member's name, or nil.
func (in *Input) field(t *shape.Type, count int, name []byte, exact *shape.Field) (*shape.Field, error) {
	f := exact
	if f == nil && in.Lenient != nil {
		f = in.Lenient.Field(t, name)
	}
	known := f != nil
	if !known {
		f, known = in.foldedFields(t)[Fold(string(name))]
	}
	switch {
	case !known && in.IgnoreUnknown:
		return nil, nil
	case !known:
		names := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			names[i] = f.Name
		}
		return nil, errs.InField(abbreviate(name), invalid("there is no such field%s", shape.Suggest(string(name), names)))
	case f == nil:
		return nil, errs.InField(abbreviate(name), invalid("it could be either of two fields: write the name as it is stored"))
	case slices.Contains(in.given[len(in.given)-count:], f):
		return nil, errs.InField(f.Name, invalid("it is given twice"))
	}
	in.given = append(in.given, f)
	return f, nil
}

// abbreviate shortens input for an error message.
func abbreviate(text []byte) string {
	const maxBytes = 60
	if len(text) > maxBytes {
		return strings.ToValidUTF8(string(text[:maxBytes]), "") + "…"
	}
	return string(text)
}

func (in *Input) foldedFields(t *shape.Type) map[string]*shape.Field {
	if fields := in.folded[t]; fields != nil {
		return fields
	}
	fields := map[string]*shape.Field{}
	for _, f := range t.Fields {
		name := Fold(f.Name)
		if _, taken := fields[name]; taken {
			fields[name] = nil
		} else {
			fields[name] = f
		}
	}
	if in.folded == nil {
		in.folded = map[*shape.Type]map[string]*shape.Field{}
	}
	in.folded[t] = fields
	return fields
}

// endObject is called with the encoded struct or map of n members that has just been
// read. It pops a struct's fields from in.given, and checks a map for repeated keys.
func (in *Input) endObject(t *shape.Type, n int, object []byte) error {
	if t.Kind == shape.Struct {
		in.given = in.given[:len(in.given)-n]
		return nil
	}
	keys := make(map[string]bool, n)
	return doc.Pairs(object, func(key, _ []byte) error {
		if keys[string(key)] {
			return invalid("the map has a key twice")
		}
		keys[string(key)] = true
		return nil
	})
}

// ErrNull says that a value which cannot be nil is null, and Input.NullAsZero is not set.
var ErrNull = errs.New(errs.ErrInvalid, "it cannot be null")

// inputLeaf reads a value that is no list, struct or map, by the rules of Input.
func (r *reader) inputLeaf(t *shape.Type, v jsontext.Value) error {
	target := t.Target()
	found := v.Kind()
	if r.input.Lenient != nil {
		if ok, err := r.lenientLeaf(t, v); ok || err != nil {
			return err
		}
	}
	switch {
	case found == jsonNull && !t.Nullable():
		if !r.input.NullAsZero {
			return ErrNull
		}
		r.out = append(r.out, doc.Zero(t)...)
		return nil
	case found != jsonNull && target.Kind.Exact():
		return r.exactNumber(target.Kind, v)
	case found == jsonString && target.Kind == shape.Time:
		at, err := parseTime(r.unquote(v), r.input.Zone)
		if err != nil {
			return err
		}
		r.out = doc.AppendTime(r.out, at)
		return nil
	case found == jsonNumber && target.Kind == shape.Time:
		return invalid("the number %s is ambiguous as a time: write it as %s", abbreviate(v), exampleTime)
	case found == jsonNumber && target.Kind.Integer():
		out, err := appendInteger(r.out, target.Kind, v)
		if err != nil {
			return err
		}
		r.out = out
		return nil
	case found == jsonNumber && target.Kind == shape.Float32:
		f, err := strconv.ParseFloat(string(v), 32)
		if err != nil {
			return unexpectedValue(v, target)
		}
		r.out = msgp.AppendFloat32(r.out, float32(f))
		return nil
	}

	// Anything else is spelled as in a stored record.
	start := len(r.out)
	if err := r.scalar(target, v); err != nil {
		return unexpectedValue(v, target)
	}
	if found == jsonString && target.Kind == shape.Bytes && target.Len > 0 {
		b, _, _ := msgp.ReadBytesZC(r.out[start:]) // scalar has just written it
		if len(b) != target.Len {
			return invalid("it has %d bytes, and needs %d", len(b), target.Len)
		}
	}
	return nil
}

// lenientLeaf offers a value to Input.Lenient, and reports whether that has read it.
func (r *reader) lenientLeaf(t *shape.Type, v jsontext.Value) (ok bool, err error) {
	var out []byte
	switch found := v.Kind(); {
	case found == jsonString:
		out, ok, err = r.input.Lenient.Append(r.out, t, r.unquote(v), true)
	case found != jsonNull && (t.Target().Kind == shape.String || t.Kind == shape.JSON):
		out, ok, err = r.input.Lenient.Append(r.out, t, v, false)
	}
	if ok {
		r.out = out
	}
	return ok, err
}

// unexpectedValue returns the error for input of the wrong type, in the terms of JSON.
func unexpectedValue(v jsontext.Value, t *shape.Type) error {
	want := t.String()
	switch {
	case isUUID(t):
		want = "a UUID"
	case t.Kind == shape.Bytes || t.Kind == shape.Binary:
		want = "bytes in base64"
	case t.Kind.Formatted():
		want = doc.Expected(t.Kind)
	case t.Kind == shape.Struct:
		want = "an object"
	}
	return invalid("expected %s, found %s", want, abbreviate(v))
}

// appendInteger appends a JSON number if it is an integer in the range of kind.
func appendInteger(dst []byte, kind shape.Kind, v jsontext.Value) ([]byte, error) {
	least, greatest := kind.Range()
	if n, err := strconv.ParseInt(string(v), 10, 64); err == nil && n >= least && (n < 0 || uint64(n) <= greatest) {
		return appendSignedOrUnsigned(dst, kind, n), nil
	}
	if u, err := strconv.ParseUint(string(v), 10, 64); err == nil && u <= greatest {
		return msgp.AppendUint64(dst, u), nil
	}
	if f, ok := wholeFloat(v); ok && f >= float64(least) && f <= float64(greatest) {
		return appendSignedOrUnsigned(dst, kind, int64(f)), nil
	}
	return nil, invalid("%s does not fit %s", abbreviate(v), kind)
}

// wholeFloat reads an integer written as 3.0 or 1e3, as by tools that have only floats.
func wholeFloat(v jsontext.Value) (f float64, ok bool) {
	const (
		maxExact  = 1 << 53 // from here on, the tool may have lost digits already
		maxLength = 40
	)
	f, err := strconv.ParseFloat(string(v), 64)
	if err != nil || len(v) >= maxLength || math.Abs(f) >= maxExact {
		return 0, false
	}
	// The digits decide, since f has rounded away any very small fraction.
	exact, ok := new(big.Rat).SetString(string(v))
	return f, ok && exact.IsInt()
}

// appendSignedOrUnsigned encodes n as the Go encoder would for a field of that kind.
func appendSignedOrUnsigned(dst []byte, kind shape.Kind, n int64) []byte {
	if kind.Unsigned() {
		return msgp.AppendUint64(dst, uint64(n))
	}
	return msgp.AppendInt64(dst, n)
}

// ParseArgument returns the encoded value for an argument on a command line. What JSON
// would put in quotes is written without them; anything else is JSON.
func (in *Input) ParseArgument(t *shape.Type, text string) ([]byte, error) {
	kind := t.Target().Kind
	if kind == shape.String || kind == shape.Text {
		return msgp.AppendString(nil, text), nil
	}
	data := jsontext.Value(text)
	alwaysQuoted := kind == shape.Bytes || kind == shape.Binary || kind == shape.Time || kind.Formatted()
	// Quoting a number or a bool that is not JSON admits NaN and the infinities, and
	// gives any other text an error that names the type.
	if alwaysQuoted || (kind <= shape.Float64 || kind.Exact()) && !data.IsValid() {
		data, _ = jsontext.AppendQuote(nil, text) // text that is not UTF-8 fits none of these kinds anyway
	}
	value, _, err := in.Parse(nil, t, data)
	return value, err
}
