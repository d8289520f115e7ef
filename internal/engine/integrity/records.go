package integrity

import (
	"bytes"
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/payload"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// recordCheck checks records, and that their index entries and targets exist.
type recordCheck struct {
	db      *core.DB
	schema  *entity.Schema
	indexes []*index.Index
	// digest is of the indexes. Only the entries that may differ are looked up.
	digest *indexDigest
	refs   []entity.Reference
	// decodes asks that each record be read with the schema's Go type, if it has one.
	decodes bool
	// required are the rules that each record must keep.
	required []entity.Requirement
}

// lookup is a key that must exist for a record to be sound: an entry of index, or a
// target of ref.
type lookup struct {
	record stores.Entry
	index  *index.Index
	// value is what the index entry must hold.
	value []byte
	ref   *entity.Reference
	found bool
}

// recordPass is one run of a recordCheck.
type recordPass struct {
	recordCheck
	// keys has the key for each of lookups.
	keys    []stores.Key
	lookups []lookup

	// Buffers that one record leaves to the next.
	opener  entity.Opener
	buffer  []byte
	entries index.Entries
}

func (c recordCheck) run(ctx context.Context, r txn.Reader, records []stores.Entry) ([]Finding, error) {
	var findings []Finding
	p := recordPass{recordCheck: c, opener: entity.Opener{Schema: c.schema}}
	for _, e := range records {
		err := p.add(e)
		if errors.Is(err, payload.ErrNoCodec) { // the record may be sound, but this program cannot tell
			return nil, err
		}
		if err != nil {
			placed, _ := errors.AsType[*errs.Error](c.schema.Fail(e.Key, err))
			fault := BadRecord
			if errors.Is(err, errs.ErrConstraint) {
				fault = BrokenRef
			}
			findings = append(findings, Finding{Fault: fault, Error: *placed, Entry: e})
		}
	}
	err := r.Get(ctx, p.keys, func(i int, e stores.Entry) error {
		l := &p.lookups[i]
		l.found = l.index == nil || bytes.Equal(e.Value, l.value) && e.Expires == l.record.Expires
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, l := range p.lookups {
		if !l.found {
			findings = append(findings, c.notFound(l, p.keys[i]))
		}
	}
	return findings, nil
}

// add checks a record by itself, and notes the lookups that it needs.
func (p *recordPass) add(e stores.Entry) error {
	document, err := p.open(e)
	if err != nil {
		return err
	}
	if p.decodes {
		if err := checkDecodes(&p.opener); err != nil {
			return err
		}
	}
	for _, x := range p.indexes {
		if err := p.entries.Derive(x, e.Key, document); err != nil {
			return err
		}
		for _, entry := range p.entries.List {
			stored := asStored(entry, e)
			if p.digest.mayDiffer(x, stored) {
				p.expect(x.Space, stored.Key, lookup{record: e, index: x, value: stored.Value})
			}
		}
	}
	for i := range p.refs {
		ref := &p.refs[i]
		err := ref.Targets(document, func(key []byte) error {
			p.expect(ref.Entity, key, lookup{record: e, ref: ref})
			return nil
		})
		if err != nil {
			return err
		}
	}
	return p.schema.CheckRequired(p.required, document)
}

// open returns a record's document, if that suits its type, its key and its expiry.
func (p *recordPass) open(e stores.Entry) ([]byte, error) {
	s := p.schema
	document, err := p.opener.OpenDoc(e)
	if err != nil {
		return nil, err
	}
	if err := s.CheckIndexable(p.opener.Record); err != nil {
		return nil, errs.New(payload.ErrNoCodec, "%w", err)
	}
	p.buffer, err = doc.Normalize(p.buffer[:0], s.Type, document)
	if err != nil {
		return nil, err
	}
	if record.BuiltIn(p.opener.Record.Codec) {
		key, err := s.KeyField.AppendTuple(p.buffer[:0], document)
		if err != nil || !bytes.Equal(key, e.Key) {
			return nil, errors.Join(err, errs.New(errs.ErrCorrupt, "the record holds another key than the one that it is stored under"))
		}
	}
	expires, err := s.Expiry(document)
	if err != nil || expires != e.Expires {
		return nil, errors.Join(err, errs.New(errs.ErrCorrupt, "the store's expiry of the record differs from its own"))
	}
	return document, nil
}

func (p *recordPass) expect(space string, key []byte, l lookup) {
	p.keys = append(p.keys, stores.Key{Space: space, Bytes: bytes.Clone(key), Fresh: true})
	p.lookups = append(p.lookups, l)
}

// notFound returns the finding for a lookup that has failed.
func (c recordCheck) notFound(l lookup, key stores.Key) Finding {
	s := c.schema
	if l.index != nil {
		err := errs.New(errs.ErrCorrupt, "the record is missing from the index")
		placed := errorIn(s, l.record.Key, s.GoName(l.index.Fields...), err)
		return Finding{Fault: MissingEntry, Error: placed, Entry: l.record, index: l.index}
	}
	fault := DanglingRef
	if l.ref.Enforced() {
		fault = BrokenRef
	}
	err := errs.New(errs.ErrNotFound, "it refers to %v, which does not exist", errs.PrivateValue(c.db.Schemas.Describe(key.Space, key.Bytes)))
	return Finding{Fault: fault, Error: errorIn(s, l.record.Key, s.GoName(l.ref.Field), err), Entry: l.record}
}
