package dump

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kvmap/kvmap/internal/cli/readahead"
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

// Value is one of the values in JSON Lines, or in an array.
type Value struct {
	// Text is a valid object, unless Err says that it is something else.
	Text []byte
	Line int
	Err  error
}

// LineAt returns the line of an offset in the text.
func (v Value) LineAt(offset int) int { return v.Line + newlines(v.Text[:offset]) }

// valueBatch is some values, with the memory that they are in.
type valueBatch struct {
	text   []byte
	values []Value
}

func (b *valueBatch) reset() {
	b.text = b.text[:0]
	b.values = b.values[:0]
}

func (b *valueBatch) isFull() bool {
	const maxValues = 2048
	return len(b.text) >= 2*bufferSize || len(b.values) >= maxValues
}

func (b *valueBatch) add(object []byte, line int) {
	b.text = append(b.text, object...)
	b.values = append(b.values, Value{Text: b.text[len(b.text)-len(object):], Line: line})
}

// EachValue calls visit with each value of r, which is valid during the call. Another
// goroutine reads ahead meanwhile.
func EachValue(ctx context.Context, r io.Reader, visit func(Value) error) error {
	return readahead.Each(ctx, newValueReader(r).fill, func(b *valueBatch) error {
		for _, v := range b.values {
			if err := visit(v); err != nil {
				return err
			}
		}
		return nil
	})
}

// ConvertValues reads JSON a second time, and has convert turn batches of its values into results, several
// at a time. Visit gets those in order. A result is given to convert again once it has been visited.
func ConvertValues[R any](ctx context.Context, r io.Reader, layout *Layout, convert func([]Value, *R), visit func(*R) error) error {
	type work struct {
		valueBatch
		result R
	}
	fill := layout.filler(r)
	return readahead.EachConverted(ctx,
		func(w *work) error { return fill(&w.valueBatch) },
		func(w *work) { convert(w.values, &w.result) },
		func(w *work) error { return visit(&w.result) })
}

func (v *valueReader) fill(b *valueBatch) error {
	b.reset()
	for !b.isFull() {
		value, line, err := v.next()
		switch {
		case errors.Is(err, errNoObject):
			b.values = append(b.values, Value{Line: line, Err: errNoObject})
		case errors.Is(err, io.EOF) && v.empty():
			return errs.New(errs.ErrInvalid, "the input is empty")
		case err != nil:
			return err
		default:
			b.add(value, line)
		}
	}
	return nil
}

// valueReader splits JSON Lines, or an array, into values, and counts the lines.
type valueReader struct {
	// input is limited anew for each value.
	input  io.LimitedReader
	tokens *jsontext.Decoder
	// line is where the last value ended.
	line int
	// arrayEnded says that the input was an array, and its bracket has closed.
	arrayEnded bool
}

// empty reports whether the input has had nothing but blanks so far.
func (v *valueReader) empty() bool { return v.tokens.InputOffset() == 0 }

func newValueReader(r io.Reader) *valueReader {
	v := &valueReader{line: 1}
	v.input.R = AsUTF8(r)
	v.tokens = jsontext.NewDecoder(&v.input, jsontext.AllowDuplicateNames(true)) // jsondoc.Input refuses them, and names the field
	return v
}

// next returns an object, valid until the next call, and the line that it begins on.
// After the last it returns io.EOF. After errNoObject, reading can go on.
func (v *valueReader) next() (jsontext.Value, int, error) {
	for {
		v.input.N = int64(MaxValue)
		kind := v.tokens.PeekKind()
		line := v.nextLine()
		if v.arrayEnded && kind != 0 {
			return nil, line, atLine(line, errAfterArray)
		}
		if kind == ']' || kind == '[' && v.empty() { // a bracket around all of the records
			v.arrayEnded = kind == ']'
			if _, err := v.tokens.ReadToken(); err != nil {
				return nil, line, v.explain(err, line)
			}
			v.line = line
			continue
		}
		value, err := v.tokens.ReadValue()
		if err != nil {
			return nil, line, v.explain(err, line)
		}
		v.line = line + newlines(value)
		if value.Kind() != '{' {
			return nil, line, atLine(line, errNoObject)
		}
		return value, line, nil
	}
}

// nextLine returns the line of the token that the decoder has peeked at.
func (v *valueReader) nextLine() int {
	unread := v.tokens.UnreadBuffer()
	separators := len(unread) - len(bytes.TrimLeft(unread, " \t\r\n,"))
	return v.line + newlines(unread[:separators])
}

// explain rewords the decoder's error for the value that begins on a line.
func (v *valueReader) explain(err error, line int) error {
	if v.input.N == 0 {
		return atLine(line, doc.ErrTooBig)
	}
	if errors.Is(err, errBadUTF16) {
		return atLine(line, errBadUTF16)
	}
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	if !malformed {
		return err
	}
	unread := v.tokens.UnreadBuffer()
	offset := min(max(int(syntax.ByteOffset-v.tokens.InputOffset()), 0), len(unread))
	errorLine := v.line + newlines(bytes.TrimRight(unread[:offset], " \t\r\n"))
	err = jsondoc.NotJSON(err)
	if errorLine > line {
		err = fmt.Errorf("%w, on line %d", err, errorLine)
	}
	return atLine(line, err)
}

var (
	errNoObject   = errs.New(errs.ErrInvalid, "a record must be a JSON object")
	errAfterArray = errs.New(errs.ErrInvalid, "more follows the array: give one array of objects, or an object on each line")
)

// One returns the document for the only JSON object in r.
func One(r io.Reader, in *jsondoc.Input, t *shape.Type) ([]byte, error) {
	input := newValueReader(r)
	value, line, err := input.next()
	if errors.Is(err, io.EOF) {
		return nil, errs.New(errs.ErrInvalid, "the input is empty: give a record as a JSON object")
	}
	if err != nil {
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
