package core

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
)

// Part is one record's share of a write on an unordered store, and so one transaction.
type Part struct {
	// Record names the record, and must have its Schema set.
	Record *Mutation
	// Write makes the changes to the record. It may be called more than once.
	Write func(*Tx) error
	// After are the parts whose records this one refers to. They are committed first,
	// and if one fails, this one is skipped. Stages removes those that close a circle.
	After []*Part

	// Committed says that the part was, and Err why not. After a panic, it may have neither.
	Committed bool
	Err       error
	// Bytes is the size of what it sent.
	Bytes int

	stage int
	// visiting and visited are for the search that orders the parts.
	visiting bool
	visited  bool
}

// KeyWasTaken reports whether the part failed since its generated key was in use.
func (p *Part) KeyWasTaken() bool { return errors.Is(p.Err, errGeneratedKeyTaken) }

// Stages sorts parts into groups that are committed one after another, each part in
// the first group after those of its After.
func Stages(parts []*Part) (stages [][]*Part, err error) {
	for _, p := range parts {
		stages, err = p.addTo(stages)
		if err != nil {
			return nil, err
		}
	}
	return stages, nil
}

// addTo is a depth-first search. In a circle, one part must go before a record that it
// refers to. That record cannot have a generated key, which may turn out to be another's.
func (p *Part) addTo(stages [][]*Part) (_ [][]*Part, err error) {
	if p.visited {
		return stages, nil
	}
	p.visiting = true
	var earlier []*Part
	for _, related := range p.After {
		if related.visiting && related.Record.Expect == UnusedKey {
			return nil, errs.InRecord(related.Record.Schema.Name, nil, errs.New(errs.ErrUnsupported,
				"the store is unordered, so new records that refer to each other in a circle need their keys beforehand: "+
					"put them without Saving, and then link them"))
		}
		if related.visiting {
			continue
		}
		if stages, err = related.addTo(stages); err != nil {
			return nil, err
		}
		earlier = append(earlier, related)
		p.stage = max(p.stage, related.stage+1)
	}
	p.After = earlier
	p.visiting = false
	p.visited = true
	if p.stage == len(stages) {
		stages = append(stages, nil)
	}
	stages[p.stage] = append(stages[p.stage], p)
	return stages, nil
}

// CommitParts runs each part in a transaction of its own: those of one stage at the
// same time, and the stages in order. It leaves the outcomes in the parts.
//
// The caller renews the leases first, as SchemaToWrite does. If the parts did,
// all of them would ask the catalog's shard at once, and wait for it if it hangs.
func (db *DB) CommitParts(ctx context.Context, stages ...[]*Part) {
	var breaker batch.Breaker
	var written []*Mutation
	for _, stage := range stages {
		batch.Concurrently(len(stage), func(i int) {
			p := stage[i]
			p.Err = breaker.Try(func() error { return db.commitPart(ctx, p) })
			p.Committed = p.Err == nil
		})
		for _, p := range stage {
			if p.Record.Value.form != noValue && (p.Committed || errors.Is(p.Err, errs.ErrUnknownOutcome)) {
				written = append(written, p.Record)
			}
		}
	}
	explicitKeysOf(written).RaiseCounters(ctx)
}

func (db *DB) commitPart(ctx context.Context, p *Part) error {
	for _, related := range p.After {
		if !related.Committed {
			m := related.Record
			return errs.New(errs.ErrSkipped, "not written, since it refers to %s, which failed", m.Schema.Describe(m.Key))
		}
	}
	return db.Run(ctx, func(tx *Tx) error {
		tx.isPart = true
		err := p.Write(tx)
		p.Bytes = tx.Bytes
		if tx.afterCommit.Len() > 0 { // one of those may panic, and then Run does not return
			tx.afterCommit.Add(func() { p.Committed = true })
		}
		return err
	})
}

// PartialError returns the error that lists the parts which were not committed, or nil.
func PartialError(parts []*Part) error {
	var failed []*errs.Error
	for _, p := range parts {
		if !p.Committed {
			failed = append(failed, failure(p.Record.Schema, p.Record.Key, p.Err))
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return &errs.PartialError{Failed: failed}
}

// failure is an element of a PartialError, which always has the part's own key.
func failure(s *entity.Schema, key []byte, err error) *errs.Error {
	err = s.Redact(err)
	element := &errs.Error{Entity: s.Name, Key: s.KeyValue(key), Err: err}
	if placed, ok := err.(*errs.Error); ok { //nolint:errorlint // only an outermost Error is ours to extend
		element.Field = placed.Field
		element.Err = placed.Err
	}
	return element
}

// WriteEach calls write for each of some encoded keys, in a transaction of its own,
// and returns the parts with their outcomes.
func (h *Handle) WriteEach(ctx context.Context, s *entity.Schema, keys [][]byte, write func(tx *Tx, i int) error) []*Part {
	parts := make([]*Part, len(keys))
	for i, m := range Deletions(h, keys) {
		m.Schema = s
		parts[i] = &Part{Record: m, Write: func(tx *Tx) error { return write(tx, i) }}
	}
	h.db.CommitParts(ctx, parts)
	return parts
}
