package payload

import (
	"bytes"
	"reflect"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/cycle"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/mem"
)

// plugin returns the codec with a name, if this program can use it for the entity.
func (c *Converter) plugin(name string) (codec.Codec, error) {
	plugin, ok := codec.Lookup(name)
	switch {
	case !ok:
		return nil, errs.New(ErrNoCodec, "the record is in the codec %s, which this program has not registered", name)
	case c.model == nil:
		return nil, errNeedsType(name)
	}
	return plugin, nil
}

func (c *Converter) pluginDecode(p mem.Pointer, rec record.Record) error {
	plugin, err := c.plugin(rec.Codec)
	if err != nil {
		return err
	}
	// The plugin gets its own bytes, since the value may keep pointing into them.
	if err := plugin.Unmarshal(bytes.Clone(rec.Payload), reflect.NewAt(c.model.Go, p).Interface()); err != nil {
		return errs.New(errs.ErrSchema, "codec %s: %w", rec.Codec, errs.Private(err))
	}
	return nil
}

// pluginEncode gives the plugin a copy of the value without its unstored fields.
func (c *Converter) pluginEncode(name string, p mem.Pointer) (record.Record, error) {
	plugin, err := c.plugin(name)
	if err != nil {
		return record.Record{}, err
	}
	if c.stripper != nil {
		if p, err = c.stripper.Copy(p); err != nil {
			return record.Record{}, err
		}
	}
	v := reflect.NewAt(c.model.Go, p).Interface()
	// A cycle could overflow the stack in the plugin, which would end the program.
	skipNone := func(reflect.StructField) bool { return false }
	if err := cycle.Check(v, skipNone); err != nil {
		return record.Record{}, err
	}
	data, err := plugin.Marshal(v)
	if err != nil {
		return record.Record{}, errs.New(errs.ErrInvalid, "codec %s: %w", name, errs.Private(err))
	}
	return record.Record{Codec: name, Payload: data}, nil
}

// pluginValue returns a record as a new value of the model's type.
func (c *Converter) pluginValue(rec record.Record) (mem.Pointer, error) {
	if _, err := c.plugin(rec.Codec); err != nil {
		return nil, err
	}
	p := mem.New(c.model.Go)
	if err := c.pluginDecode(p, rec); err != nil {
		return nil, err
	}
	return p, nil
}

// pluginDoc makes the document from what the plugin reads back. That may differ from
// what it was given, and indexes must agree with the record as it will be read.
func (c *Converter) pluginDoc(rec record.Record) ([]byte, error) {
	p, err := c.pluginValue(rec)
	if err != nil {
		return nil, err
	}
	if rec, err = c.encodeNative(nil, p); err != nil {
		return nil, err
	}
	return c.Doc(new([]byte), rec)
}

// CheckLossless returns ErrSchema if rewriting a plugin's record with the model's type could
// lose data. The only proof that it would not is that decoding the record and encoding
// it again gives the same bytes.
func (c *Converter) CheckLossless(rec record.Record) error {
	p, err := c.pluginValue(rec)
	if err != nil {
		return err
	}
	again, err := c.pluginEncode(rec.Codec, p)
	if err != nil {
		return err
	}
	if !bytes.Equal(again.Payload, rec.Payload) {
		return errs.New(errs.ErrSchema, "the record may have fields that this program lacks, which the codec %s would lose: "+
			"declare them, or drop them with a migration", rec.Codec)
	}
	return nil
}

// pluginRewrite decodes the record, sets the fields in which the document differs, and
// encodes it again. The other fields may hold values that a document cannot.
func (c *Converter) pluginRewrite(rec record.Record, document []byte) (record.Record, error) {
	p, err := c.pluginValue(rec)
	if err != nil {
		return record.Record{}, err
	}
	if c.model.Message != nil { // a document holds all of a message
		if err := c.Decode(nil, nil, p, record.Record{Codec: record.Msgpack}, document); err != nil {
			return record.Record{}, err
		}
		return c.pluginEncode(rec.Codec, p)
	}
	for _, f := range c.model.Plan.Fields {
		if err := c.setIfChanged(p, f, document); err != nil {
			return record.Record{}, errs.InField(f.GoName, err)
		}
	}
	return c.pluginEncode(rec.Codec, p)
}

// setIfChanged gives one field of the value at p the value that the document has for it.
func (c *Converter) setIfChanged(p mem.Pointer, f *plan.Field, document []byte) error {
	route := plan.Route{f}
	field := route.In(p)
	if field == nil { // promoted through a nil pointer
		return nil
	}
	path, _ := doc.Resolve(c.model.Entity.Type, f.Name(), false) // the name is the type's own
	value, err := path.Value(document)
	if err != nil {
		return err
	}
	if value, _, err = doc.Split(value); err != nil {
		return err
	}
	current, err := f.Node.AppendLenient(nil, field, true)
	if err != nil {
		return err
	}
	if bytes.Equal(current, value) {
		return nil
	}
	if f.Node.Lossy() {
		return errs.New(errs.ErrSchema, "it holds values that only its plugin codec can store, so kvmap cannot change it")
	}
	return route.Set(p, value)
}
