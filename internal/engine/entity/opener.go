package entity

import (
	"bytes"

	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// Opener checks the envelopes of stored records and decodes them, one at a time.
// Its errors name the record. It is a query.Rows whose results are structs.
//
// Key, Record and the document are those of the record last opened, and are valid
// only as long as the bytes given to Open.
type Opener struct {
	Schema *Schema
	Key    []byte
	Record record.Record

	// document is nil until Doc is called, unless it is the payload itself.
	document []byte
	scratch  []byte
	payloads record.Buffer
	decoder  plan.Decoder
}

// Expect says that about n records are coming, so that their structs can share memory.
func (o *Opener) Expect(n int) { o.decoder.Expect(n) }

// Open checks a stored value's envelope.
func (o *Opener) Open(key, value []byte) error {
	o.Key = key
	o.document = nil
	if err := o.Schema.Sealer.OpenInto(&o.Record, &o.payloads, key, value); err != nil {
		o.Record = record.Record{}
		return o.Schema.Fail(key, err)
	}
	if o.Schema.Converter.IsDocument(o.Record.Codec) {
		o.document = o.Record.Payload
	}
	return nil
}

// Doc returns the record's document.
func (o *Opener) Doc() (_ []byte, err error) {
	if o.document != nil {
		return o.document, nil
	}
	o.document, err = o.Schema.Converter.Doc(&o.scratch, o.Record)
	if err != nil {
		return nil, o.Schema.Fail(o.Key, err)
	}
	return o.document, nil
}

// Make returns the record as a new struct of the model's type.
func (o *Opener) Make() (mem.Pointer, error) {
	p := mem.New(o.Schema.Model.Go)
	if err := o.Schema.Converter.Decode(&o.decoder, &o.scratch, p, o.Record, o.document); err != nil {
		return nil, o.Schema.Fail(o.Key, err)
	}
	return p, nil
}

// OpenDoc is Open and then Doc.
func (o *Opener) OpenDoc(e stores.Entry) ([]byte, error) {
	if err := o.Open(e.Key, e.Value); err != nil {
		return nil, err
	}
	return o.Doc()
}

// OpenStruct is Open and then Make.
func (o *Opener) OpenStruct(e stores.Entry) (mem.Pointer, error) {
	if err := o.Open(e.Key, e.Value); err != nil {
		return nil, err
	}
	return o.Make()
}

// MaxPooled is the most bytes of buffers that are worth keeping in a pool for the next call.
const MaxPooled = 256 << 10

// Reset drops all that the opener refers to but its buffer, whose size it returns.
func (o *Opener) Reset() (bufferSize int) {
	*o = Opener{scratch: o.scratch, payloads: o.payloads}
	return cap(o.scratch)
}

// KeyRows is a query.Rows whose results are the keys of the records.
type KeyRows struct{ Opener }

// Doc refuses a record whose document may lack the fields that a query tests.
func (k *KeyRows) Doc() ([]byte, error) {
	if err := k.Schema.CheckIndexable(k.Record); err != nil {
		return nil, k.Schema.Fail(k.Key, err)
	}
	return k.Opener.Doc()
}

// Make returns a copy of the record's key.
func (k *KeyRows) Make() ([]byte, error) { return bytes.Clone(k.Key), nil }
