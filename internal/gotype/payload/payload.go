// Package payload converts between an entity's payloads, in whichever codec,
// its documents and its Go values.
package payload

import (
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/message"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// Converter serves one entity.
type Converter struct {
	// stored is the catalog's type, which has the fields of every program.
	stored *shape.Type
	// model is nil where the program has no Go type for the entity.
	model    *schema.Model
	stripper *plan.Stripper
	// messages is set if the entity is a message, and the program has their codec.
	messages message.Support
}

// New returns the Converter for an entity. The model may be nil.
func New(stored *shape.Type, model *schema.Model) *Converter {
	c := &Converter{stored: stored, model: model}
	if stored != nil && stored.Field(shape.Unknown) != nil {
		c.messages, _ = message.Registered()
	}
	if model != nil && model.Plan != nil {
		c.stripper = plan.NewStripper(model.Plan)
	}
	return c
}

// Doc returns the document for a record. That is its payload, or else lies in
// *scratch, which Doc reuses.
func (c *Converter) Doc(scratch *[]byte, rec record.Record) (document []byte, err error) {
	if c.messages != nil && (rec.Codec == record.Msgpack || rec.Codec == record.JSON) {
		if rec, err = c.asWire(rec); err != nil {
			return nil, err
		}
	}
	switch rec.Codec {
	case record.Msgpack:
		return rec.Payload, nil
	case record.JSON:
		document, err = jsondoc.Parse((*scratch)[:0], c.stored, rec.Payload)
	case record.Protobuf:
		support, missing := message.Registered()
		if missing != nil {
			return nil, errs.New(ErrNoCodec, "%w", missing)
		}
		document, err = support.ToDoc((*scratch)[:0], c.stored, rec.Payload)
	default:
		document, err = c.pluginDoc(rec)
	}
	*scratch = document
	return document, err
}

// asWire puts a message's record into the wire format. Read from there, a field
// leaves shape.Unknown once the catalog knows it, and an empty list is nil.
func (c *Converter) asWire(rec record.Record) (_ record.Record, err error) {
	document := rec.Payload
	if rec.Codec == record.JSON {
		if document, err = jsondoc.Parse(nil, c.stored, rec.Payload); err != nil {
			return rec, err
		}
	}
	rec.Codec = record.Protobuf
	rec.Payload, err = c.messages.FromDoc(nil, c.stored, document)
	return rec, err
}

// FromDoc returns the payload for a document in a built-in codec.
func (c *Converter) FromDoc(codec string, document []byte) ([]byte, error) {
	switch codec {
	case record.Msgpack:
		return document, nil
	case record.JSON:
		return jsondoc.Append(make([]byte, 0, 2*len(document)), c.stored, document)
	case record.Protobuf:
		support, err := message.Registered()
		if err != nil {
			return nil, err
		}
		return support.FromDoc(make([]byte, 0, len(document)), c.stored, document)
	}
	return nil, errNeedsType(codec)
}

// ErrNoCodec marks the errors for a sound record that this program has no means
// to read. It is an ErrSchema.
var ErrNoCodec = errs.New(errs.ErrSchema, "no codec for the record")

func errNeedsType(codec string) error {
	return errs.New(ErrNoCodec, "the plugin codec %s needs the entity's Go type: register it in this program", codec)
}

// Decode reads a record into the zero value at p. The document is that of the
// record if the caller has it, and otherwise nil.
func (c *Converter) Decode(d *plan.Decoder, scratch *[]byte, p mem.Pointer, rec record.Record, document []byte) (err error) {
	switch {
	case !record.BuiltIn(rec.Codec):
		return c.pluginDecode(p, rec)
	case rec.Codec == record.Protobuf && c.model.Message != nil:
		return c.model.Message.Unmarshal(p, rec.Payload)
	case document == nil:
		if document, err = c.Doc(scratch, rec); err != nil {
			return err
		}
	}
	if c.model.Message == nil {
		return d.Decode(c.model.Plan, p, document)
	}
	wire, err := c.FromDoc(record.Protobuf, document)
	if err != nil {
		return err
	}
	return c.model.Message.Unmarshal(p, wire)
}

// Encode returns the record for the value at p, in the model's codec, and its
// document if asked. Both may lie in *scratch, which Encode reuses.
func (c *Converter) Encode(scratch *[]byte, p mem.Pointer, wantDoc bool) (rec record.Record, document []byte, err error) {
	codec := c.model.Entity.Codec()
	if record.BuiltIn(codec) {
		rec, err = c.native((*scratch)[:0], p)
		*scratch = rec.Payload
	} else {
		rec, err = c.pluginEncode(codec, p)
	}
	if err == nil && (wantDoc || rec.Codec != codec) {
		document, err = c.Doc(new([]byte), rec)
	}
	if err == nil && rec.Codec != codec {
		rec.Codec = codec
		rec.Payload, err = c.FromDoc(codec, document)
	}
	return rec, document, err
}

// native encodes a struct in msgpack and a message in protobuf.
func (c *Converter) native(dst []byte, p mem.Pointer) (rec record.Record, err error) {
	if c.model.Message != nil {
		rec.Codec = record.Protobuf
		rec.Payload, err = c.model.Message.Marshal(dst, p)
	} else {
		rec.Codec = record.Msgpack
		rec.Payload, err = c.model.Plan.AppendLenient(dst, p, !record.BuiltIn(c.model.Entity.Codec()))
	}
	return rec, err
}

// Rewrite returns a record, in the same codec, with its document changed.
func (c *Converter) Rewrite(rec record.Record, document []byte) (_ record.Record, err error) {
	if record.BuiltIn(rec.Codec) {
		rec.Payload, err = c.FromDoc(rec.Codec, document)
		return rec, err
	}
	return c.pluginRewrite(rec, document)
}
