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

// Input reads JSON that people bring. It takes more spellings than Parse does,
// and refuses whatever a program with the type could not read back. It is for
// one goroutine.
type Input struct {
	// Zone is that of times with no offset, which without it are refused.
	Zone *time.Location
	// IgnoreUnknown drops the fields that the type lacks.
	IgnoreUnknown bool
	// NullAsZero takes null for the zero value of a type that has no nil.
	NullAsZero bool

	// folded has each struct's fields by fold of their names; nil where two agree.
	folded map[*shape.Type]map[string]*shape.Field
	// given is a stack of the fields met in the structs that are open.
	given []*shape.Field
}

// Parse appends the document for a JSON value. With an error it returns how far
// into data that was met.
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

// fold returns what first_name, firstName and "First Name" have in common.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// field returns the field that a member is for, or nil to skip it. The member is
// the ith that its struct takes, and exact is the field with its very name.
func (in *Input) field(t *shape.Type, i int, name []byte, exact *shape.Field) (*shape.Field, error) {
	f := exact
	known := exact != nil
	if !known {
		f, known = in.foldedFields(t)[fold(string(name))]
	}
	switch {
	case !known && in.IgnoreUnknown:
		return nil, nil
	case !known:
		names := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			names[i] = f.Name
		}
		return nil, errs.InField(clip(name), invalid("there is no such field%s", shape.Suggest(string(name), names)))
	case f == nil:
		return nil, errs.InField(clip(name), invalid("it could be either of two fields: write the name as it is stored"))
	case slices.Contains(in.given[len(in.given)-i:], f):
		return nil, errs.InField(f.Name, invalid("it is given twice"))
	}
	in.given = append(in.given, f)
	return f, nil
}

func clip(text []byte) string {
	const most = 60
	if len(text) > most {
		return strings.ToValidUTF8(string(text[:most]), "") + "…"
	}
	return string(text)
}

func (in *Input) foldedFields(t *shape.Type) map[string]*shape.Field {
	if in.folded == nil {
		in.folded = map[*shape.Type]map[string]*shape.Field{}
	}
	if in.folded[t] == nil {
		fields := map[string]*shape.Field{}
		for _, f := range t.Fields {
			name := fold(f.Name)
			if _, taken := fields[name]; taken {
				f = nil
			}
			fields[name] = f
		}
		in.folded[t] = fields
	}
	return in.folded[t]
}

// closed checks the struct or map of n members that object begins with.
func (in *Input) closed(t *shape.Type, n int, object []byte) error {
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

// ErrNull says that a null was refused for want of Input.NullAsZero.
var ErrNull = errs.New(errs.ErrInvalid, "it cannot be null")

// brought reads a value that is no list, struct or map.
func (r *reader) brought(t *shape.Type, v jsontext.Value) (err error) {
	start := len(r.out)
	target := t.Target()
	switch found := v.Kind(); {
	case found == 'n' && !t.Nullable() && !r.from.NullAsZero:
		err = ErrNull
	case found == 'n' && !t.Nullable():
		r.out = append(r.out, doc.Zero(t)...)
	case found == '"' && target.Kind == shape.Time:
		var at time.Time
		at, err = parseTime(r.unquote(v), r.from.Zone)
		r.out = doc.AppendTime(r.out, at)
	case found == '0' && target.Kind == shape.Time:
		err = invalid("the number %s is ambiguous as a time: write it as %s", clip(v), exampleTime)
	case found == '0' && target.Kind.Integer():
		r.out, err = appendInteger(r.out, target.Kind, v)
	case found == '0' && target.Kind == shape.Float32:
		f, beyond := strconv.ParseFloat(string(v), 32)
		r.out = msgp.AppendFloat32(r.out, float32(f))
		if beyond != nil {
			err = misfit(v, target)
		}
	case r.scalar(target, v) != nil:
		err = misfit(v, target)
	case target.Kind == shape.Bytes && target.Len > 0 && found == '"':
		if b, _, _ := msgp.ReadBytesZC(r.out[start:]); len(b) != target.Len {
			err = invalid("it has %d bytes, and needs %d", len(b), target.Len)
		}
	}
	return err
}

func misfit(v jsontext.Value, t *shape.Type) error {
	want := t.String()
	switch {
	case isUUID(t):
		want = "a UUID"
	case t.Kind == shape.Bytes || t.Kind == shape.Binary:
		want = "bytes in base64"
	case t.Kind == shape.Struct:
		want = "an object"
	}
	return invalid("expected %s, found %s", want, clip(v))
}

// appendInteger also takes 3.0 and 1e3, which tools without integers write.
func appendInteger(dst []byte, kind shape.Kind, v jsontext.Value) ([]byte, error) {
	n, err := strconv.ParseInt(string(v), 10, 64)
	least, greatest := kind.Range()
	if err == nil && n >= least && (n < 0 || uint64(n) <= greatest) {
		return appendWhole(dst, kind, n), nil
	}
	if u, err := strconv.ParseUint(string(v), 10, 64); err == nil && u <= greatest {
		return msgp.AppendUint64(dst, u), nil
	}
	const exact, longest = 1 << 53, 40 // beyond which a float has lost digits already
	if f, err := strconv.ParseFloat(string(v), 64); err == nil && len(v) < longest && math.Abs(f) < exact && f >= float64(least) && f <= float64(greatest) {
		if r, ok := new(big.Rat).SetString(string(v)); ok && r.IsInt() {
			return appendWhole(dst, kind, int64(f)), nil
		}
	}
	return dst, invalid("%s does not fit %s", clip(v), kind)
}

func appendWhole(dst []byte, kind shape.Kind, n int64) []byte {
	if kind.Unsigned() {
		return msgp.AppendUint64(dst, uint64(n))
	}
	return msgp.AppendInt64(dst, n)
}

// Word returns the value for text from a command line: as it is for what JSON
// would put in quotes, and otherwise JSON.
func (in *Input) Word(t *shape.Type, text string) ([]byte, error) {
	data := jsontext.Value(text)
	switch kind := t.Target().Kind; {
	case kind == shape.String || kind == shape.Text:
		return msgp.AppendString(nil, text), nil
	case kind == shape.Bytes || kind == shape.Binary || kind == shape.Time || kind <= shape.Float64 && !data.IsValid():
		data, _ = jsontext.AppendQuote(nil, text) // what is not UTF-8 fits none of these
	}
	value, _, err := in.Parse(nil, t, data)
	return value, err
}
