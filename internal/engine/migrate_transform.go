package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// Transform turns each record of one Go type into one of another, and into any
// number of a third.
type Transform struct {
	// Child may be nil.
	Old, New, Child *schema.Model
	// Change may be nil. It gets next with the fields that carry over filled in.
	Change func(old, next mem.Pointer, add func(child mem.Pointer) error) error
	// Reset has the stored paths of retyped fields that start as zero, and may stay so.
	Reset []string
}

// Transform makes the change, and gives the entity the new type's declaration.
func (m *Migrator) Transform(ctx context.Context, t Transform) error {
	op := t.op()
	if err := m.mustBeFirst(op, "make one of the two, or give the second a step of its own"); err != nil {
		return err
	}
	return m.apply(ctx, op, subject{entity: t.Old.Entity.Name, revives: t.Old.Entity.Name == t.New.Entity.Name}, t.plan)
}

// op tells t from a Transform of other entities or declarations.
func (t Transform) op() string {
	names := []string{}
	h := sha256.New()
	for _, model := range append(t.made(), t.Old) {
		e := model.Entity.Clone()
		names = append(names, e.Name)
		e.Descriptor = nil               // its bytes vary with the protobuf library
		_ = json.NewEncoder(h).Encode(e) // as in outcome.digest
	}
	return fmt.Sprintf("transform %s to %s, types %.4x", t.Old.Entity.Name, strings.Join(names[:len(names)-1], " and "), h.Sum(nil))
}

func (t Transform) plan(source *catalog.Entity) (*outcome, error) {
	l, err := newLayout(source)
	if err = cmp.Or(err, source.ReadableAs(t.Old.Entity), t.check(source), t.checkReset()); err != nil {
		return nil, errs.InRecord(source.Name, nil, err)
	}
	tr := &transformer{Transform: t, opener: opener{fit: looseFit(l, t.Old)}, retyping: newRetyping(t)}
	o := &outcome{convert: func(ctx context.Context, c *conversion, e stores.Entry) error {
		return tr.fit.fail(e.Key, tr.convert(ctx, c, e))
	}}
	for _, model := range t.made() {
		fresh, err := catalog.Merge(&catalog.Entity{Name: model.Entity.Name, Generation: source.Generation}, model.Entity)
		if err != nil {
			return nil, err
		}
		o.targets = append(o.targets, target{fresh.Entity, model})
	}
	heir := o.targets[0].entry
	heir.Retired = source.Retired
	heir.Retire(t.Old.Entity.Type)
	heir.RetireTags(source)
	if heir.Name != source.Name {
		o.rename(source.Name, heir.Name)
	}
	return o, nil
}

func (t Transform) made() []*schema.Model {
	if t.Child == nil {
		return []*schema.Model{t.New}
	}
	return []*schema.Model{t.New, t.Child}
}

func (t Transform) check(source *catalog.Entity) error {
	name := t.New.Entity.Name
	if t.Child != nil && (t.Child.Entity.Name == name || t.Child.Entity.Name == source.Name) {
		return errs.New(errs.ErrInvalid, "%s needs an entity name of its own", t.Child.Go)
	}
	for _, model := range t.made() {
		if _, has := model.Entity.Repointed(source.Name, name); has && name != source.Name {
			return errs.New(errs.ErrInvalid, "%s refers to it by this name, which is going: tag the field ref=%s", model.Go, name)
		}
	}
	if t.Change != nil || t.Old.Go == t.New.Go {
		return nil
	}
	if types, err := shape.Merge(t.Old.Entity.Type, t.New.Entity.Type); err != nil || types.Partial || source.NeedsType() {
		return errs.New(errs.ErrInvalid, "not all of %s carries over to %s by itself: give a function that sets the rest", t.Old.Go, t.New.Go)
	}
	return nil
}

// transformer reads the old records of a Transform.
type transformer struct {
	Transform
	opener
	retyping *retyping
	// carried is the document of what carries over from the open record.
	carried []byte
	encoded []byte
}

func (t *transformer) convert(ctx context.Context, c *conversion, e stores.Entry) error {
	if err := t.Open(e.Key, e.Value); err != nil {
		return err
	}
	next, err := t.carryOver(c.fits[0])
	if err != nil {
		return err
	}
	if t.Change != nil {
		if err := t.call(ctx, c, next); err != nil {
			return err
		}
	}
	if err := t.checkRetyped(c.fits[0], next); err != nil {
		return err
	}
	return t.put(ctx, c, 0, next)
}

// checkRetyped refuses a new value that has lost that of a retyped field.
func (t *transformer) checkRetyped(to *fit, next mem.Pointer) error {
	if len(t.retyping.doubts) == 0 {
		return nil
	}
	_, document, err := to.converter.Encode(&t.encoded, next, true)
	if err != nil {
		return errs.New(errs.ErrInvalid, "%w", err)
	}
	return t.retyping.check(t.carried, document)
}

func (t *transformer) call(ctx context.Context, c *conversion, next mem.Pointer) error {
	old, err := t.Make()
	if err != nil {
		return err
	}
	var lost error // a child is not dropped, even if Change ignores the error
	err = t.Change(old, next, func(child mem.Pointer) error {
		if child == nil {
			lost = cmp.Or(lost, errs.New(errs.ErrInvalid, "the child to add is nil"))
		} else if lost == nil {
			lost = t.put(ctx, c, 1, child)
		}
		return lost
	})
	if err = cmp.Or(lost, err); err != nil {
		return errs.New(errs.ErrInvalid, "%w", err)
	}
	return nil
}

// carryOver returns a new value with what it can hold of the open record.
func (t *transformer) carryOver(to *fit) (mem.Pointer, error) {
	if t.Old.Go == t.New.Go {
		return t.Make()
	}
	document, err := t.Doc()
	if err != nil {
		return nil, err
	}
	clear(t.retyping.doubts)
	t.carried, err = projection{place: t.retyping.root}.append(nil, t.fit.Type, to.Type, document, 0)
	if err != nil {
		return nil, err
	}
	next := mem.New(t.New.Go)
	err = to.converter.Decode(&t.decoder, new([]byte), next, record.Record{Codec: record.Msgpack, Payload: t.carried}, t.carried)
	if err != nil || record.BuiltIn(t.rec.Codec) {
		return next, err
	}
	old, err := t.Make() // a document lacks what only the plugin can store
	if err == nil {
		assignAlike(mem.Value(t.New.Go, next), mem.Value(t.Old.Go, old))
	}
	return next, err
}

// assignAlike copies the exported fields that have one name and type in both structs.
func assignAlike(dst, src reflect.Value) {
	fields := slices.Collect(dst.Type().Fields())
	for from := range src.Type().Fields() {
		if i := slices.IndexFunc(fields, func(to reflect.StructField) bool { return to.Name == from.Name && to.Type == from.Type }); i >= 0 && from.IsExported() {
			dst.Field(i).Set(src.FieldByIndex(from.Index))
		}
	}
}

// put settles the key and the version of the value at p, and emits its record.
func (t *transformer) put(ctx context.Context, c *conversion, target int, p mem.Pointer) error {
	f := c.fits[target]
	if err := t.settleKey(f, p, c.stages[target].Counter); err != nil {
		return err
	}
	if t.Change != nil {
		if err := f.advanceVersion(p); err != nil {
			return err
		}
	}
	rec, document, err := f.converter.Encode(&t.encoded, p, true)
	if err != nil {
		return errs.New(errs.ErrInvalid, "%w", err)
	}
	if err := t.validate(ctx, f, rec, document); err != nil {
		return err
	}
	return c.emit(target, rec, document)
}

// validate runs Validate on a value of its own, so that what it tidies or stamps
// reaches neither the record nor anything that the function holds.
func (t *transformer) validate(ctx context.Context, f *fit, rec record.Record, document []byte) error {
	if f.model.Validation == schema.NoValidate {
		return nil
	}
	p := mem.New(f.model.Go)
	if err := f.converter.Decode(&t.decoder, new([]byte), p, rec, document); err != nil {
		return err
	}
	return f.model.Validate(ctx, p)
}

// settleKey generates the key of the value at p, if it is auto and zero.
func (t *transformer) settleKey(f *fit, p mem.Pointer, counter uint64) error {
	key, err := f.appendKeyOf(nil, &t.encoded, p)
	if err != nil || !f.Auto || !f.zeroKey.is(key) {
		return err
	}
	value := msgp.AppendUint64(nil, counter+1)
	if kind := f.key.Type.Kind; !kind.Integer() {
		if value, err = appendUUID(nil, kind); err != nil {
			return err
		}
	}
	if f.model.Key.Set(p, value) != nil {
		return errs.InField(f.model.Key.GoPath, errs.New(errs.ErrTooLarge, "no %s key is left: widen the field", f.key.Type))
	}
	return nil
}

// advanceVersion keeps a copy that was read before the change from overwriting it.
func (f *fit) advanceVersion(p mem.Pointer) error {
	if f.model.Version == nil {
		return nil
	}
	version, err := f.model.Version.Append(nil, p)
	if err == nil {
		version, err = f.nextVersion(version)
	}
	if err != nil {
		return err
	}
	return f.model.Version.Set(p, version)
}
