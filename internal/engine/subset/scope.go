// Package subset has the scope of a collection: the conditions that say which records of
// its entity exist for it, and the test of one record against them.
//
// A scope travels in the core.Handle of every entity that a scoped call reaches, since a
// relation or a cascade may lead back to its own. It hides no record of another entity.
package subset

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/schemas"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/cond"
	"github.com/kvmap/kvmap/stores"
)

// Scope is safe for concurrent use. A nil Scope has every record.
type Scope struct {
	// handle has the Go type whose field names conds use.
	handle *schemas.Handle
	conds  []query.Cond
	// err says why the conditions were refused. Every test of a record then fails with it.
	err   error
	bound atomic.Pointer[boundConds]
}

// boundConds is a scope's conditions, bound to one version of the schema.
type boundConds struct {
	schema     *entity.Schema
	predicates []cond.Predicate
	// binder and inline have the memory of the predicates.
	binder cond.Binder
	inline [2]cond.Predicate
}

// Narrow returns the scope of those records of s that meet more conditions. If it
// refuses them, the result has an [Scope.Err].
func (s *Scope) Narrow(h *schemas.Handle, conds []query.Cond) *Scope {
	if s.Err() != nil {
		return s
	}
	narrow := &Scope{handle: h, conds: slices.Clip(conds)}
	if s != nil {
		narrow.conds = slices.Concat(s.conds, conds)
	}
	if alwaysHolds(query.Cond{Op: query.And, Value: conds}) {
		narrow.err = errs.InRecord(h.Name(), nil, errNoCondition)
		return narrow
	}
	_, narrow.err = narrow.bind()
	return narrow
}

// Err returns why the scope's conditions were refused, or nil.
func (s *Scope) Err() error {
	if s == nil {
		return nil
	}
	return s.err
}

// Conds returns the conditions. The caller must not change them.
func (s *Scope) Conds() []query.Cond {
	if s == nil {
		return nil
	}
	return s.conds
}

// CondsFor returns the conditions if a schema's queries can use them, which takes the same Go type.
func (s *Scope) CondsFor(schema *entity.Schema) []query.Cond {
	if s == nil || s.bound.Load().schema.Model != schema.Model {
		return nil
	}
	return s.conds
}

// Limits reports whether the scope hides records of the entity with a name.
func (s *Scope) Limits(name string) bool { return s != nil && s.handle.Name() == name }

func (s *Scope) bind() (*boundConds, error) {
	if s.err != nil {
		return nil, s.err
	}
	schema, err := s.handle.Schema()
	if err != nil {
		return nil, err
	}
	if b := s.bound.Load(); b != nil && b.schema == schema {
		return b, nil
	}
	b := &boundConds{schema: schema}
	b.predicates, err = b.binder.Bind(b.inline[:0], schema.Queries.Fields(), s.conds)
	if err != nil {
		return nil, schema.Queries.Fail(explain(schema, s.conds, err))
	}
	s.bound.Store(b)
	return b, nil
}

var matchers = sync.Pool{New: func() any { return new(cond.Matcher) }}

// Contains reports whether the scope has the record with a document, which was made
// with some schema. It has every record of another entity.
func (s *Scope) Contains(schema *entity.Schema, document []byte) (bool, error) {
	if !s.Limits(schema.Name) {
		return true, nil
	}
	b, err := s.bind()
	if err != nil || document == nil {
		return false, err
	}
	if schema.Model != b.schema.Model && mayLackFields(schema, b.predicates) {
		return false, errs.InRecord(schema.Name, nil, errs.New(errs.ErrSchema,
			"%s lacks a field of the scope, and a plugin codec reads records only through it: declare the field", schema.Model.Go))
	}
	matcher := matchers.Get().(*cond.Matcher)
	inside, err := matcher.MatchesAll(b.predicates, document)
	if matcher.BufferSize() < entity.MaxPooled {
		matchers.Put(matcher)
	}
	return inside, err
}

// mayLackFields reports whether a schema's documents may be without a field that the
// predicates test. A plugin's record becomes a document by way of the Go type.
func mayLackFields(schema *entity.Schema, predicates []cond.Predicate) bool {
	if !slices.ContainsFunc(schema.Codecs, func(codec string) bool { return !record.BuiltIn(codec) }) {
		return false
	}
	return slices.ContainsFunc(predicates, func(p cond.Predicate) bool {
		if p.Path == nil {
			return mayLackFields(schema, p.Operands)
		}
		return schema.LacksAny([]string{p.Path.Name})
	})
}

// Open opens a stored record, and reports whether the scope has it.
func (s *Scope) Open(opener *entity.Opener, e stores.Entry) (inside bool, _ error) {
	if !s.Limits(opener.Schema.Name) {
		return true, opener.Open(e.Key, e.Value)
	}
	document, err := opener.OpenDoc(e)
	if err != nil {
		return false, err
	}
	inside, err = s.Contains(opener.Schema, document)
	return inside, opener.Schema.Fail(e.Key, err)
}

// OpenStruct is [entity.Opener.OpenStruct], but returns nil for a record that is outside.
func (s *Scope) OpenStruct(opener *entity.Opener, e stores.Entry) (mem.Pointer, error) {
	inside, err := s.Open(opener, e)
	if err != nil || !inside {
		return nil, err
	}
	return opener.Make()
}

// Hides reports whether a record that is stored in a space is outside the scope.
func (s *Scope) Hides(space string, e stores.Entry) (bool, error) {
	if !s.Limits(space) {
		return false, nil
	}
	b, err := s.bind()
	if err != nil {
		return true, err
	}
	inside, err := s.Open(&entity.Opener{Schema: b.schema}, e)
	return !inside, s.Conceal(err)
}
