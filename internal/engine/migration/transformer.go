package migration

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/migration/reshape"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// transformer converts the records of a Transform, one at a time.
type transformer struct {
	Transform
	// opener has the old record.
	opener   entity.Opener
	retyping *reshape.Retyping
	// carried is the document of what carries over from the old record.
	carried []byte
	decoder plan.Decoder
	scratch []byte
}

func (t *transformer) convert(ctx context.Context, c *conversion, e stores.Entry) error {
	if err := t.opener.Open(e.Key, e.Value); err != nil {
		return err
	}
	successor := c.schemas[successorTarget]
	next, err := t.carryOver(successor)
	if err != nil {
		return err
	}
	if t.Func != nil {
		if err := t.callFunc(ctx, c, next); err != nil {
			return err
		}
	}
	if err := t.checkRetyped(successor, next); err != nil {
		return err
	}
	return t.add(ctx, c, successorTarget, next)
}

// carryOver returns a struct of the new type with what it can hold of the old record.
func (t *transformer) carryOver(to *entity.Schema) (mem.Pointer, error) {
	if t.Old.Go == t.New.Go {
		return t.opener.Make()
	}
	document, err := t.opener.Doc()
	if err != nil {
		return nil, err
	}
	t.carried, err = t.retyping.Apply(t.opener.Schema.Type, to.Type, document)
	if err != nil {
		return nil, err
	}
	next, err := t.decode(to, record.Record{Codec: record.Msgpack, Payload: t.carried}, t.carried)
	if err != nil {
		return nil, err
	}
	if record.BuiltIn(t.opener.Record.Codec) {
		return next, nil
	}
	// A document lacks what only the plugin can store.
	old, err := t.opener.Make()
	if err != nil {
		return nil, err
	}
	copyUnchangedFields(mem.Value(t.New.Go, next), mem.Value(t.Old.Go, old))
	return next, nil
}

// copyUnchangedFields copies the exported fields that have one name and type in both structs.
func copyUnchangedFields(dst, src reflect.Value) {
	fields := slices.Collect(dst.Type().Fields())
	for from := range src.Type().Fields() {
		i := slices.IndexFunc(fields, func(to reflect.StructField) bool { return to.Name == from.Name && to.Type == from.Type })
		if i >= 0 && from.IsExported() {
			dst.Field(i).Set(src.FieldByIndex(from.Index))
		}
	}
}

// callFunc fails if a child could not be added, even if the function ignores that error.
func (t *transformer) callFunc(ctx context.Context, c *conversion, next mem.Pointer) error {
	old, err := t.opener.Make()
	if err != nil {
		return err
	}
	var childErr error
	funcErr := t.Func(old, next, func(child mem.Pointer) error {
		if childErr != nil {
			return childErr
		}
		childErr = t.addChild(ctx, c, child)
		return childErr
	})
	if err := cmp.Or(childErr, funcErr); err != nil {
		return errs.New(errs.ErrInvalid, "%w", err)
	}
	return nil
}

func (t *transformer) addChild(ctx context.Context, c *conversion, child mem.Pointer) error {
	if child == nil {
		return errs.New(errs.ErrInvalid, "the child to add is nil")
	}
	return t.add(ctx, c, childTarget, child)
}

// checkRetyped refuses a new struct that has lost the value of a retyped field.
func (t *transformer) checkRetyped(to *entity.Schema, next mem.Pointer) error {
	if !t.retyping.NeedsCheck() {
		return nil
	}
	_, document, err := t.encode(to, next)
	if err != nil {
		return err
	}
	return t.retyping.Check(t.carried, document)
}

// add gives the struct at p its key and its version, and adds its record to a target.
func (t *transformer) add(ctx context.Context, c *conversion, target int, p mem.Pointer) error {
	s := c.schemas[target]
	if err := t.assignKey(s, p, c.stages[target].Counter); err != nil {
		return err
	}
	if t.Func != nil { // a copy that was read before the change must not overwrite it
		if _, err := core.AdvanceVersion(s, p); err != nil {
			return err
		}
	}
	rec, document, err := t.encode(s, p)
	if err != nil {
		return err
	}
	if err := t.validate(ctx, s, rec, document); err != nil {
		return err
	}
	return c.add(target, rec, document)
}

// assignKey generates the key of the struct at p, if it is auto and zero. An integer
// comes from the stage's counter, which is committed with the records.
func (t *transformer) assignKey(s *entity.Schema, p mem.Pointer, counter uint64) error {
	value := core.Struct(p)
	key, err := value.AppendKey(nil, &t.scratch, s)
	if err != nil {
		return err
	}
	if !value.NeedsAutoKey(s, key) {
		return nil
	}
	generated, err := autokey.Append(nil, s.Layout, counter+1)
	if err != nil {
		return err
	}
	if _, err := value.SetKey(s, generated); err != nil {
		return autokey.ErrExhausted(s)
	}
	return nil
}

// validate runs Validate on a struct of its own, so that what that changes reaches
// neither the record nor anything that the function holds.
func (t *transformer) validate(ctx context.Context, s *entity.Schema, rec record.Record, document []byte) error {
	if s.Model.Validation == schema.NoValidate {
		return nil
	}
	p, err := t.decode(s, rec, document)
	if err != nil {
		return err
	}
	return s.Model.Validate(ctx, p)
}

// encode returns bytes that are valid until scratch is next used.
func (t *transformer) encode(s *entity.Schema, p mem.Pointer) (_ record.Record, document []byte, _ error) {
	rec, document, err := s.Converter.Encode(&t.scratch, p, true)
	if err != nil {
		return record.Record{}, nil, errs.New(errs.ErrInvalid, "%w", err)
	}
	return rec, document, nil
}

// decode is [entity.Schema.Decode] with one decoder for all the records, which allocates less.
func (t *transformer) decode(s *entity.Schema, rec record.Record, document []byte) (mem.Pointer, error) {
	p := mem.New(s.Model.Go)
	if err := s.Converter.Decode(&t.decoder, new([]byte), p, rec, document); err != nil {
		return nil, err
	}
	return p, nil
}
