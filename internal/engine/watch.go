package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/engine/subset"
	"github.com/kvmap/kvmap/internal/engine/watch"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// Change is a change to one record. Key has the model's key type. One of Old and New may be nil.
type Change struct {
	Key, Old, New mem.Pointer
	Cursor        string
}

var errWatchStopped = errors.New("the loop over Watch has ended")

// Watch yields the changes after a cursor, and waits for more. It returns nil once yield returns false.
func (c *Collection) Watch(ctx context.Context, cursor string, with join.Tree, yield func(Change) bool) error {
	err := watch.Follow(ctx, c.Handle, cursor, func(s *entity.Schema, logged []watch.Change) error {
		// The changes before one that does not decode are delivered all the same.
		changes, decodeErr := c.decodeChanges(s, logged)
		if err := c.attachToChanges(ctx, changes, with); err != nil {
			return err
		}
		for _, change := range changes {
			if err := cmp.Or(ctx.Err(), c.db.CheckOpen()); err != nil {
				return err
			}
			if !c.deliver(ctx, change, logged[0].Time, yield) {
				return errWatchStopped
			}
		}
		return decodeErr
	})
	if errors.Is(err, errWatchStopped) {
		return nil
	}
	return err
}

// Position is [watch.Position].
func (c *Collection) Position(ctx context.Context) (string, error) {
	return watch.Position(ctx, c.Handle)
}

// decodeChanges returns the changes that the collection can see, up to any error.
func (c *Collection) decodeChanges(s *entity.Schema, logged []watch.Change) ([]Change, error) {
	d := changeDecoder{scope: c.Handle.Scope(), opener: entity.Opener{Schema: s}}
	d.opener.Expect(len(logged))
	changes := make([]Change, 0, len(logged))
	for _, l := range logged {
		change, err := d.decode(l)
		if err != nil {
			return changes, d.scope.Conceal(err)
		}
		if change.Old != nil || change.New != nil {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

func (c *Collection) attachToChanges(ctx context.Context, changes []Change, with join.Tree) error {
	if len(c.Links) == 0 {
		return nil
	}
	structs := make([]mem.Pointer, 0, 2*len(changes))
	for _, change := range changes {
		structs = append(structs, change.Old, change.New)
	}
	return errs.InRecord(c.Name(), nil, c.Attach(ctx, c.db.Store, structs, with))
}

type changeDecoder struct {
	scope      *subset.Scope
	opener     entity.Opener
	keyDecoder plan.Decoder
	// keyValue is the key of the last change, in msgpack.
	keyValue []byte
}

// decode returns a change with neither side if the record is outside the scope throughout.
func (d *changeDecoder) decode(l watch.Change) (change Change, err error) {
	change.Cursor = l.Cursor
	if change.Old, err = d.record(l.Key, l.Old); err != nil {
		return Change{}, err
	}
	if change.New, err = d.record(l.Key, l.New); err != nil {
		return Change{}, err
	}
	s := d.opener.Schema
	if change.Key, err = d.key(l.Key); err != nil {
		return Change{}, s.FailInKey(l.Key, err)
	}
	if l.Old != nil || l.New != nil || d.scope != nil {
		return change, nil
	}
	// A damaged record was deleted, and only its key is known.
	change.Old = mem.New(s.Model.Go)
	return change, s.Fail(l.Key, s.Model.Key.Set(change.Old, d.keyValue))
}

// record returns nil for one that is absent, or outside the collection's scope.
func (d *changeDecoder) record(key, sealed []byte) (mem.Pointer, error) {
	if sealed == nil {
		return nil, nil
	}
	return d.scope.OpenStruct(&d.opener, stores.Entry{Key: key, Value: sealed})
}

func (d *changeDecoder) key(key []byte) (_ mem.Pointer, err error) {
	s := d.opener.Schema
	d.keyValue, _, err = doc.FromTuple(d.keyValue[:0], s.KeyField.Type, key)
	if err != nil {
		return nil, err
	}
	p := mem.New(s.Model.KeyPlan.Shape.Go)
	return p, d.keyDecoder.Decode(s.Model.KeyPlan, p, d.keyValue)
}
