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
		return errs.New(errs.ErrSchema, "codec %s: %w", rec.Codec, err)
	}
	return nil
}

func (c *Converter) pluginEncode(name string, p mem.Pointer) (rec record.Record, err error) {
	plugin, err := c.plugin(name)
	if err == nil && c.stripper != nil {
		p, err = c.stripper.Copy(p)
	}
	if err != nil {
		return rec, err
	}
	v := reflect.NewAt(c.model.Go, p).Interface()
	if err := cycle.Check(v, func(reflect.StructField) bool { return false }); err != nil {
		return rec, err
	}
	data, err := plugin.Marshal(v)
	if err != nil {
		return rec, errs.New(errs.ErrInvalid, "codec %s: %w", name, err)
	}
	return record.Record{Codec: name, Payload: data}, nil
}

// pluginValue returns a record as a new value of the model's type.
func (c *Converter) pluginValue(rec record.Record) (mem.Pointer, error) {
	if _, err := c.plugin(rec.Codec); err != nil {
		return nil, err
	}
	p := mem.New(c.model.Go)
	return p, c.pluginDecode(p, rec)
}

// pluginDoc goes by what the plugin reads back, which may not be what it was
// given: indexes must agree with the record as it will be read.
func (c *Converter) pluginDoc(rec record.Record) ([]byte, error) {
	p, err := c.pluginValue(rec)
	if err == nil {
		rec, err = c.native(nil, p)
	}
	if err != nil {
		return nil, err
	}
	return c.Doc(new([]byte), rec)
}

// Intact returns ErrSchema unless the model's type holds all of a plugin's
// record. Only writing the same bytes again shows that.
func (c *Converter) Intact(rec record.Record) error {
	p, err := c.pluginValue(rec)
	if err != nil {
		return err
	}
	again, err := c.pluginEncode(rec.Codec, p)
	if err == nil && !bytes.Equal(again.Payload, rec.Payload) {
		return errs.New(errs.ErrSchema, "the record may have fields that this program lacks, which the codec %s would lose: "+
			"declare them, or drop them with a migration", rec.Codec)
	}
	return err
}

// pluginRewrite sets the fields that differ, and leaves the rest to the plugin.
func (c *Converter) pluginRewrite(rec record.Record, document []byte) (record.Record, error) {
	p, err := c.pluginValue(rec)
	if err != nil {
		return rec, err
	}
	if c.model.Message != nil {
		if err := c.Decode(nil, nil, p, record.Record{Codec: record.Msgpack}, document); err != nil {
			return rec, err
		}
		return c.pluginEncode(rec.Codec, p)
	}
	for _, f := range c.model.Plan.Fields {
		if err := c.pluginSet(p, f, document); err != nil {
			return rec, errs.InField(f.GoName, err)
		}
	}
	return c.pluginEncode(rec.Codec, p)
}

func (c *Converter) pluginSet(p mem.Pointer, f *plan.Field, document []byte) error {
	route := plan.Route{f}
	if route.In(p) == nil {
		return nil
	}
	path, _ := doc.Resolve(c.model.Entity.Type, f.Name(), false) // the name is the type's own
	value, err := path.Value(document)
	if err == nil {
		value, _, err = doc.Split(value)
	}
	if err != nil {
		return err
	}
	if was, err := f.Node.AppendLenient(nil, route.In(p), true); err != nil || bytes.Equal(was, value) {
		return err
	}
	if f.Node.Lossy() {
		return errs.New(errs.ErrSchema, "it holds values that only its plugin codec can store, so kvmap cannot change it")
	}
	return route.Set(p, value)
}
