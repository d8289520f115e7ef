// Package payload converts between the three forms of a record: the payload that is
// stored, in any codec; the document, in msgpack; and the Go value.
//
// The built-in codecs convert to and from a document by the catalog's type alone. A
// plugin codec can only make a Go value, so its document is made by way of that.
package payload

import (
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/message"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// Converter converts the records of one entity. It is safe for concurrent use.
type Converter struct {
	// stored is the catalog's type, which has the fields of every program.
	stored *shape.Type
	// model is nil where the program has no Go type for the entity.
	model *schema.Model
	// stripper is set if the model is of a struct.
	stripper *plan.Stripper
	// messages is set if the entity is a protobuf message, and the program links that codec.
	messages message.Support
	// hasVariants says that stored has an interface with variants.
	hasVariants bool
	// completer is set if a field has become nullable since it was first stored.
	completer *doc.Completer
}

// New returns the Converter for an entity. The model may be nil.
func New(stored *shape.Type, model *schema.Model) *Converter {
	c := &Converter{stored: stored, model: model, completer: doc.NewCompleter(stored)}
	if stored != nil && stored.Field(shape.Unknown) != nil {
		c.messages, _ = message.Registered() // without it, Doc fails for the records that need it
	}
	c.hasVariants = stored.Contains((*shape.Type).HoldsVariants)
	if model != nil && model.Plan != nil {
		c.stripper = plan.NewStripper(model.Plan)
	}
	return c
}

// IsDocument reports whether a payload in a codec is its own document.
func (c *Converter) IsDocument(codec string) bool {
	return codec == record.Msgpack && c.messages == nil && c.completer == nil
}

// Doc returns the document for a record. The result is either the record's own
// payload, or lies in *scratch and is valid until that is next used.
func (c *Converter) Doc(scratch *[]byte, rec record.Record) (document []byte, err error) {
	if c.messages != nil && (rec.Codec == record.Msgpack || rec.Codec == record.JSON) {
		if rec, err = c.asProtobuf(rec); err != nil {
			return nil, err
		}
	}
	switch rec.Codec {
	case record.Msgpack:
		if c.completer == nil {
			return rec.Payload, nil
		}
		document, err = c.completer.WithZeros((*scratch)[:0], rec.Payload)
	case record.JSON:
		document, err = c.jsonDoc((*scratch)[:0], rec.Payload)
	case record.Protobuf:
		document, err = c.protobufDoc((*scratch)[:0], rec.Payload)
	default:
		document, err = c.pluginDoc(rec)
	}
	if err != nil {
		return nil, err
	}
	*scratch = document
	return document, nil
}

func (c *Converter) jsonDoc(dst, payload []byte) ([]byte, error) {
	if c.completer == nil {
		return jsondoc.Parse(dst, c.stored, payload)
	}
	document, err := jsondoc.Parse(make([]byte, 0, len(payload)), c.stored, payload)
	if err != nil {
		return nil, err
	}
	return c.completer.WithZeros(dst, document)
}

func (c *Converter) protobufDoc(dst, payload []byte) ([]byte, error) {
	support, err := message.Registered()
	if err != nil {
		return nil, errs.New(ErrNoCodec, "%w", err)
	}
	return support.ToDoc(dst, c.stored, payload)
}

// asProtobuf converts a message that is stored in msgpack or JSON to the wire format.
// Reading it from there gives it protobuf's rules: an empty list is nil, and a field
// moves out of shape.Unknown once the catalog knows it.
func (c *Converter) asProtobuf(rec record.Record) (_ record.Record, err error) {
	document := rec.Payload
	if rec.Codec == record.JSON {
		if document, err = jsondoc.Parse(nil, c.stored, rec.Payload); err != nil {
			return record.Record{}, err
		}
	}
	if rec.Payload, err = c.messages.FromDoc(nil, c.stored, document); err != nil {
		return record.Record{}, err
	}
	rec.Codec = record.Protobuf
	return rec, nil
}

// FromDoc returns the payload for a document in a built-in codec.
func (c *Converter) FromDoc(codec string, document []byte) (_ []byte, err error) {
	if c.hasVariants {
		if err := doc.CheckVariants(c.stored, document); err != nil {
			return nil, err
		}
	}
	if c.completer != nil {
		if document, err = c.completer.WithNils(nil, document); err != nil {
			return nil, err
		}
	}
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

// ErrNoCodec marks the errors for a record that is not damaged, but whose codec or Go
// type this program lacks. It is an ErrSchema.
var ErrNoCodec = errs.New(errs.ErrSchema, "no codec for the record")

func errNeedsType(codec string) error {
	return errs.New(ErrNoCodec, "the plugin codec %s needs the entity's Go type: register it in this program", codec)
}

// Decode reads a record into the zero value at p, which has the model's type. A caller
// that has the record's document already passes it to save a conversion; others pass nil.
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

// Encode returns the record for the value at p in the model's codec, without a
// generation. It returns the document too if wantDoc is set, and may do so otherwise.
// Both may lie in *scratch, and are valid until that is next used.
func (c *Converter) Encode(scratch *[]byte, p mem.Pointer, wantDoc bool) (rec record.Record, document []byte, err error) {
	codec := c.model.Entity.Codec()
	if record.BuiltIn(codec) {
		rec, err = c.encodeNative((*scratch)[:0], p)
		*scratch = rec.Payload
	} else {
		rec, err = c.pluginEncode(codec, p)
	}
	if err != nil {
		return record.Record{}, nil, err
	}
	// Fields that the model lacks are missing from a new document, and FromDoc makes them nil.
	incomplete := c.completer != nil && rec.Codec == record.Msgpack
	convert := rec.Codec != codec || incomplete
	if !wantDoc && !convert {
		return rec, nil, nil
	}
	if incomplete {
		document = rec.Payload
	} else if document, err = c.Doc(new([]byte), rec); err != nil {
		return record.Record{}, nil, err
	}
	if convert {
		rec.Codec = codec
		if rec.Payload, err = c.FromDoc(codec, document); err != nil {
			return record.Record{}, nil, err
		}
	}
	return rec, document, nil
}

// encodeNative encodes a value in the codec that needs no conversion: a struct in
// msgpack, and a message in protobuf.
func (c *Converter) encodeNative(dst []byte, p mem.Pointer) (rec record.Record, err error) {
	if c.model.Message != nil {
		rec.Codec = record.Protobuf
		rec.Payload, err = c.model.Message.Marshal(dst, p)
	} else {
		lenient := !record.BuiltIn(c.model.Entity.Codec())
		rec.Codec = record.Msgpack
		if rec.Payload, err = c.model.Plan.AppendLenient(dst, p, lenient); err != nil {
			return record.Record{}, err
		}
		err = c.model.CheckStableForms(p, rec.Payload[len(dst):])
	}
	if err != nil {
		return record.Record{}, err
	}
	return rec, nil
}

// Rewrite returns a record that has the given document, in the same codec as rec.
func (c *Converter) Rewrite(rec record.Record, document []byte) (_ record.Record, err error) {
	if !record.BuiltIn(rec.Codec) {
		return c.pluginRewrite(rec, document)
	}
	if rec.Payload, err = c.FromDoc(rec.Codec, document); err != nil {
		return record.Record{}, err
	}
	return rec, nil
}
