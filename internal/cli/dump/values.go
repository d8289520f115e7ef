package dump

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

const bufferSize = 64 << 10

// MaxValue is the most JSON in one record: the largest, with each byte escaped.
const MaxValue = len(`\u0000`) * doc.MaxSize

func atLine(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }

func newlines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }

// values splits JSON Lines, or an array, into values, and counts the lines.
type values struct {
	input  io.LimitedReader
	tokens *jsontext.Decoder
	line   int
	// closed says that the input was an array, which has ended.
	closed bool
}

// empty reports whether the input has had nothing but blanks so far.
func (v *values) empty() bool { return v.tokens.InputOffset() == 0 }

func newValues(r io.Reader) *values {
	v := &values{line: 1}
	v.input.R = asUTF8(r)
	v.tokens = jsontext.NewDecoder(&v.input, jsontext.AllowDuplicateNames(true)) // Input names the field
	return v
}

// next returns a value, valid until the next call, and the line that it begins
// on. After the last it returns io.EOF.
func (v *values) next() (value jsontext.Value, line int, err error) {
	for err == nil && value == nil {
		v.input.N = int64(MaxValue)
		kind := v.tokens.PeekKind()
		unread := v.tokens.UnreadBuffer()
		line = v.line + newlines(unread[:len(unread)-len(bytes.TrimLeft(unread, " \t\r\n,"))])
		if v.closed && kind != 0 {
			return nil, line, atLine(line, errAfterArray)
		}
		if kind == ']' || kind == '[' && v.empty() {
			v.closed = kind == ']'
			_, err = v.tokens.ReadToken()
		} else {
			value, err = v.tokens.ReadValue()
		}
		if err == nil {
			v.line = line + newlines(value)
		}
	}
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case err != nil && v.input.N == 0:
		err = atLine(line, doc.ErrTooBig)
	case errors.Is(err, errBadUTF16):
		err = atLine(line, errBadUTF16)
	case malformed:
		unread := v.tokens.UnreadBuffer()
		before := unread[:min(max(int(syntax.ByteOffset-v.tokens.InputOffset()), 0), len(unread))]
		where := v.line + newlines(bytes.TrimRight(before, " \t\r\n"))
		err = jsondoc.NotJSON(err)
		if where > line {
			err = fmt.Errorf("%w, on line %d", err, where)
		}
		err = atLine(line, err)
	case err == nil && value.Kind() != '{':
		return value, line, atLine(line, errNoObject)
	}
	return value, line, err
}

var (
	errNoObject   = errs.New(errs.ErrInvalid, "a record must be a JSON object")
	errAfterArray = errs.New(errs.ErrInvalid, "more follows the array: give one array of objects, or an object on each line")
)

// One returns the document for the only JSON object in r.
func One(r io.Reader, in *jsondoc.Input, t *shape.Type) ([]byte, error) {
	input := newValues(r)
	value, line, err := input.next()
	if errors.Is(err, io.EOF) {
		return nil, errs.New(errs.ErrInvalid, "the input is empty: give a record as a JSON object")
	} else if err != nil {
		return nil, err
	}
	document, offset, err := in.Parse(nil, t, value)
	if err != nil {
		return nil, atLine(line+newlines(value[:offset]), err)
	}
	_, line, err = input.next()
	if !errors.Is(err, io.EOF) {
		return nil, atLine(line, errs.New(errs.ErrInvalid, "more follows the record: to write several, import them"))
	}
	return document, nil
}
