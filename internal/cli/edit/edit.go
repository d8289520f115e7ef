// Package edit makes the changes that the command line, a running program's admin handler
// and the browser ask for. A request and its result are plain JSON, so that they can be
// sent to the program that has the store.
package edit

import (
	"context"
	"time"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
)

// Op is a kind of change.
type Op string

// The kinds of change.
const (
	// Put writes one whole record.
	Put Op = "put"
	// Set changes some fields of one record.
	Set Op = "set"
	// Delete removes the records with some keys, all or none.
	Delete Op = "delete"
	// DeleteWhere removes the records that meet some conditions, in batches.
	DeleteWhere Op = "deleteWhere"
)

// Request is one change. Keys, values and conditions are written as on the command line.
type Request struct {
	Op     Op     `json:"op"`
	Entity string `json:"entity"`
	// Zone names the time zone of times that have no offset. Without it, those are refused.
	Zone string `json:"zone,omitempty"`

	// Record is the text of a JSON object, for Put.
	Record string `json:"record,omitempty"`
	// Replace lets Put write over a record.
	Replace bool `json:"replace,omitempty"`
	// Keys has one key for Set, and any number for Delete.
	Keys []string `json:"keys,omitempty"`
	// Fields has a FIELD=VALUE for each field that Set changes.
	Fields []string `json:"fields,omitempty"`
	// Where has the conditions of DeleteWhere. There must be at least one.
	Where []string `json:"where,omitempty"`
	// Cascade lets a deletion delete or unlink the records that refer to the deleted ones.
	Cascade bool `json:"cascade,omitempty"`
	// Preview makes a deletion count what it would do, cascades included, and change nothing.
	Preview bool `json:"preview,omitempty"`

	// IfRevision makes a Put, a Set or a Delete of one key fail with [ErrChanged] unless
	// the record has this [Revision], and with ErrNotFound if it is gone.
	IfRevision string `json:"ifRevision,omitempty"`
}

// Result is what a request has done.
type Result struct {
	// Written is the record as Put or Set has stored it.
	Written *untyped.Document `json:"written,omitempty"`
	untyped.Deletion
}

// Apply makes a change. If DeleteWhere fails, the result has what it had deleted by then.
func Apply(ctx context.Context, all untyped.Catalog, r Request) (Result, error) {
	if err := r.check(); err != nil {
		return Result{}, err
	}
	e, err := all.Find(r.Entity)
	if err != nil {
		return Result{}, err
	}
	if err := e.CheckKeys(); err != nil {
		return Result{}, err
	}
	input, err := inputIn(r.Zone)
	if err != nil {
		return Result{}, err
	}
	c := change{Request: r, entity: e, input: input}
	switch r.Op {
	case Put:
		return c.put(ctx)
	case Set:
		return c.set(ctx)
	case Delete:
		return c.delete(ctx)
	case DeleteWhere:
		return c.deleteWhere(ctx)
	}
	return Result{}, errs.New(errs.ErrInvalid, "%q is no change: give put, set, delete or deleteWhere", r.Op)
}

// inputIn returns the reader of a request's values, for the name of a time zone or "".
func inputIn(zone string) (jsondoc.Input, error) {
	if zone == "" {
		return jsondoc.Input{}, nil
	}
	location, err := time.LoadLocation(zone)
	if err != nil {
		return jsondoc.Input{}, errs.New(errs.ErrInvalid, "the time zone %q is unknown", zone)
	}
	return jsondoc.Input{Zone: location}, nil
}

// check refuses a request of which a part would be ignored, or is missing.
func (r Request) check() error {
	var problem string
	switch {
	case r.Preview && r.Op != Delete && r.Op != DeleteWhere:
		problem = "only a deletion has a preview"
	case r.Op == Set && (len(r.Keys) != 1 || len(r.Fields) == 0):
		problem = "set takes one key, and at least one FIELD=VALUE"
	case r.Op == Delete && len(r.Keys) == 0:
		problem = "delete takes at least one key"
	case r.Op == DeleteWhere && (len(r.Where) == 0 || len(r.Keys) > 0):
		problem = "a deletion by condition takes at least one condition, and no keys"
	case r.Op != DeleteWhere && len(r.Where) > 0:
		problem = "only a deletion by condition takes conditions"
	case r.IfRevision != "" && (r.Op == DeleteWhere || len(r.Keys) > 1):
		problem = "a revision is that of one record"
	default:
		return nil
	}
	return errs.New(errs.ErrInvalid, "%s", problem)
}

// change is a request with the entity that it names.
type change struct {
	Request
	entity *untyped.Entity
	input  jsondoc.Input
}

func (c *change) set(ctx context.Context) (Result, error) {
	keys, err := browse.Keys(&c.input, c.entity, c.Keys)
	if err != nil {
		return Result{}, err
	}
	assignments, err := browse.ReadAssignments(&c.input, c.entity, c.Fields)
	if err != nil {
		return Result{}, err
	}
	return c.modify(ctx, keys[0], assignments.Apply)
}

// modify replaces a record that exists, and has the request's revision.
func (c *change) modify(ctx context.Context, key []byte, next func(document []byte) ([]byte, error)) (Result, error) {
	written, err := c.entity.Modify(ctx, key, func(document []byte) ([]byte, error) {
		if err := c.checkRevision(document); err != nil {
			return nil, err
		}
		return next(document)
	})
	if err != nil {
		return Result{}, err
	}
	return Result{Written: &written}, nil
}
