package datafile

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/cli/infer"
	"github.com/kvmap/kvmap/internal/cli/spelling"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

func (f *File) readJSON(ctx context.Context, sink *dump.Sink) error {
	input := f.input
	switch {
	case f.Infer.Entity == "":
		return sink.ReadJSON(ctx, f.text(), &input)
	case f.Create:
		return f.createFromJSON(ctx, sink)
	}
	entity, err := sink.Begin(f.Infer.Entity)
	if err != nil {
		return err
	}
	records, err := f.findRecords(ctx, entity.Type)
	if err != nil {
		return err
	}
	input.Lenient = &lenient{style: &f.Infer.Style, found: map[member]*shape.Field{}}
	return sink.ReadJSON(ctx, records(), &input)
}

// createFromJSON goes through the records twice: to choose their types, and to convert them.
func (f *File) createFromJSON(ctx context.Context, sink *dump.Sink) error {
	records, err := f.findRecords(ctx, nil)
	if err != nil {
		return err
	}
	survey := infer.NewSurvey(f.Infer)
	defer survey.Close()
	layout := new(dump.Layout)
	if err := surveyJSON(ctx, sink, records(), survey, layout); err != nil {
		return err
	}
	plan, err := f.create(ctx, sink, survey)
	if err != nil {
		return err
	}
	input := f.input
	input.Lenient = &lenient{style: &f.Infer.Style, plan: plan}
	convert := func(values []dump.Value, c *converted) {
		c.reset(&input)
		for _, v := range values {
			c.addObject(plan, v)
		}
	}
	return dump.ConvertValues(ctx, records(), layout, convert, func(c *converted) error { return f.addAll(sink, c) })
}

// addObject converts a record of a new entity.
func (c *converted) addObject(plan *infer.Plan, v dump.Value) {
	if v.Err != nil {
		c.note(v.Line, nil, v.Err)
		return
	}
	start := len(c.documents)
	extended, offset, err := c.input.Parse(c.documents, plan.Record, v.Text)
	if err != nil {
		c.note(v.LineAt(offset), nil, err)
		return
	}
	if key := plan.Entity.Type.Field(plan.Entity.Key); key.Type.Kind == shape.Struct {
		var gathered []byte
		gathered, err = gatherKey(extended[start:], key)
		extended = append(extended[:start], gathered...)
	}
	c.note(v.Line, extended, err)
}

func surveyJSON(ctx context.Context, sink *dump.Sink, records io.Reader, survey *infer.Survey, layout *dump.Layout) error {
	const progressStep = 4096
	count := 0
	return dump.EachValue(ctx, records, func(v dump.Value) error {
		layout.Note(v)
		if v.Text == nil { // it is no object, which converting it reports
			return nil
		}
		count++
		if count%progressStep == 0 {
			sink.Progress("surveyed", progressStep)
		}
		return survey.Object(v.Line, v.Text)
	})
}

// gatherKey moves the parts of a composite key into their struct.
func gatherKey(document []byte, key *shape.Field) ([]byte, error) {
	var parts, others []byte
	var partCount, otherCount uint32
	err := doc.Pairs(document, func(encodedName, value []byte) error {
		name, _, err := doc.Name(encodedName)
		if key.Type.Field(string(name)) != nil {
			parts = append(append(parts, encodedName...), value...)
			partCount++
		} else {
			others = append(append(others, encodedName...), value...)
			otherCount++
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if int(partCount) < len(key.Type.Fields) {
		return nil, invalid("a part of the key is missing")
	}
	out := msgp.AppendMapHeader(nil, otherCount+1)
	out = msgp.AppendString(out, key.Name)
	out = msgp.AppendMapHeader(out, partCount)
	out = append(out, parts...)
	return append(out, others...), nil
}

// lenient is the [jsondoc.Lenient] for people's files: numbers and dates in quotes, and odd names.
type lenient struct {
	style *spelling.Style
	// plan is nil for an entity that exists. Found then has the names that were looked up.
	plan  *infer.Plan
	found map[member]*shape.Field
}

type member struct {
	owner *shape.Type
	name  string
}

func (l *lenient) Field(t *shape.Type, name []byte) *shape.Field {
	const maxFound = 10_000
	if l.plan != nil {
		return l.plan.Members[t][string(name)]
	}
	field, ok := l.found[member{t, string(name)}]
	if ok {
		return field
	}
	field = findField(t, string(name))
	if len(l.found) < maxFound {
		l.found[member{t, string(name)}] = field
	}
	return field
}

func (l *lenient) Append(dst []byte, t *shape.Type, text []byte, quoted bool) ([]byte, bool, error) {
	if !quoted {
		return l.appendAsText(dst, text)
	}
	style := l.style
	if l.plan != nil && t.Target().Kind != shape.String {
		style = cmp.Or(l.plan.Styles[t.Target()], style)
	}
	out, err := style.Append(dst, t, text)
	if err != nil && errors.Is(err, spelling.ErrOtherSpelling) {
		return nil, false, nil
	}
	return out, err == nil, err
}

// appendAsText appends JSON other than a string, for a new field that holds values of several types.
func (l *lenient) appendAsText(dst []byte, value jsontext.Value) ([]byte, bool, error) {
	if l.plan == nil {
		return nil, false, nil
	}
	value = value.Clone()
	err := value.Compact()
	return msgp.AppendStringFromBytes(dst, value), err == nil, err
}
