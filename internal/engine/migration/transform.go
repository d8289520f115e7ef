package migration

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/migration/reshape"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// Transform turns each record of one Go type into one of another, and into any
// number of a third.
type Transform struct {
	Old *schema.Model
	New *schema.Model
	// Child may be nil.
	Child *schema.Model
	// Func is the application's, and may be nil. It gets next with the fields that carry
	// over filled in.
	Func func(old, next mem.Pointer, add func(child mem.Pointer) error) error
	// Reset has the stored paths of retyped fields that start as zero, and may stay so.
	Reset []string
}

// Transform converts the records, and gives the entity the new type's declaration.
func (m *Migrator) Transform(ctx context.Context, t Transform) error {
	helper := t.describe()
	if err := m.refuseRepeat(helper, "make one of the two, or give the second a step of its own"); err != nil {
		return err
	}
	named := subject{entity: t.Old.Entity.Name, mayBeRetired: t.Old.Entity.Name == t.New.Entity.Name}
	return m.runChange(ctx, helper, named, func(source *catalog.Entity) (*change, error) {
		kept, err := t.keepingOldForms(source, catalog.Lookup(ctx, m.db.Store))
		if err != nil {
			return nil, err
		}
		return kept.plan(m.db.Keys(), source)
	})
}

// keepingOldForms returns t with types in which the fields that the source has in old forms
// keep them. They carry over as they are, and the next Register converts them.
func (t Transform) keepingOldForms(source *catalog.Entity, others schema.Lookup) (_ Transform, err error) {
	successor := t.New.Entity.Name
	stored := func(name string) (*catalog.Entity, error) {
		if name == source.Name || name == successor {
			return source, nil
		}
		return others(name)
	}
	for _, model := range []**schema.Model{&t.Old, &t.New, &t.Child} {
		if *model == nil {
			continue
		}
		if *model, err = (*model).Source.Build(stored); err != nil {
			return Transform{}, err
		}
	}
	return t, nil
}

// targetModels are in the order of the change's targets.
func (t Transform) targetModels() []*schema.Model {
	if t.Child == nil {
		return []*schema.Model{t.New}
	}
	return []*schema.Model{t.New, t.Child}
}

// describe tells t from a Transform of other entities or declarations. Journals hold
// the text, so it must not change.
func (t Transform) describe() string {
	var targets []string
	for _, model := range t.targetModels() {
		targets = append(targets, model.Entity.Name)
	}
	hash := sha256.New()
	for _, model := range append(t.targetModels(), t.Old) {
		e := model.Entity.Clone()
		e.Descriptor = nil                  // its bytes vary with the protobuf library
		_ = json.NewEncoder(hash).Encode(e) // install fails on an entry that cannot be encoded
	}
	return fmt.Sprintf("transform %s to %s, types %.4x", t.Old.Entity.Name, strings.Join(targets, " and "), hash.Sum(nil))
}

func (t Transform) plan(keys *crypt.Keyring, source *catalog.Entity) (*change, error) {
	s, err := uncheckedSchema(keys, source, t.Old)
	if err != nil {
		return nil, err
	}
	if err := t.check(source); err != nil {
		return nil, errs.InRecord(source.Name, nil, err)
	}
	tr := &transformer{
		Transform: t,
		opener:    entity.Opener{Schema: s},
		retyping:  reshape.NewRetyping(t.Old.Entity.Type, t.New.Entity.Type, t.Reset),
	}
	c := &change{convert: func(ctx context.Context, c *conversion, e stores.Entry) error {
		return s.Fail(e.Key, tr.convert(ctx, c, e))
	}}
	for _, model := range t.targetModels() {
		// Merged into a blank entry, the declaration replaces all that the store knew.
		blank := &catalog.Entity{Name: model.Entity.Name, Generation: source.Generation}
		merged, err := catalog.Merge(blank, model.Entity)
		if err != nil {
			return nil, err
		}
		c.targets = append(c.targets, target{entry: merged.Entity, model: model})
	}
	successor := c.targets[successorTarget].entry
	successor.Retired = source.Retired
	successor.RetireFields(t.Old.Entity.Type)
	if err := successor.KeepPartialIndexes(source); err != nil {
		return nil, err
	}
	successor.RetireTags(source)
	successor.AllowDroppedPartialIndexes()
	if successor.Name != source.Name {
		c.rename(source.Name, successor.Name)
	}
	return c, nil
}

// check refuses a Transform that cannot be right for the source, whatever its records.
func (t Transform) check(source *catalog.Entity) error {
	if err := source.ReadableAs(t.Old.Entity); err != nil {
		return err
	}
	if err := t.checkNames(source.Name); err != nil {
		return err
	}
	if err := t.checkStaysEncrypted(source); err != nil {
		return err
	}
	if t.Func == nil && !t.carriesAllOver(source) {
		return errs.New(errs.ErrInvalid, "not all of %s carries over to %s by itself: give a function that sets the rest",
			t.Old.Go, t.New.Go)
	}
	return t.checkReset()
}

// checkStaysEncrypted keeps a forgotten tag from putting records in clear. Only a Redeclare may.
func (t Transform) checkStaysEncrypted(source *catalog.Entity) error {
	if !source.Encrypted || t.Old.Go == t.New.Go && t.Func == nil {
		return nil
	}
	for _, model := range t.targetModels() {
		if !model.Entity.Encrypted {
			return errs.New(errs.ErrInvalid, "it is encrypted, and %s is not: tag that encrypt, "+
				"and if it is to be in clear, remove the tag afterwards with Redeclare", model.Go)
		}
	}
	return nil
}

func (t Transform) checkNames(oldName string) error {
	newName := t.New.Entity.Name
	if t.Child != nil && (t.Child.Entity.Name == newName || t.Child.Entity.Name == oldName) {
		return errs.New(errs.ErrInvalid, "%s needs an entity name of its own", t.Child.Go)
	}
	if newName == oldName {
		return nil
	}
	for _, model := range t.targetModels() {
		if _, usesOldName := model.Entity.WithRefsRetargeted(oldName, newName); usesOldName {
			return errs.New(errs.ErrInvalid, "%s refers to it by this name, which is going: tag the field ref=%s", model.Go, newName)
		}
	}
	return nil
}

// carriesAllOver reports whether the new type holds every value of the old one.
func (t Transform) carriesAllOver(source *catalog.Entity) bool {
	if t.Old.Go == t.New.Go {
		return true
	}
	merged, err := shape.Merge(t.Old.Entity.Type, t.New.Entity.Type)
	if err != nil {
		return false
	}
	return !merged.Partial && !source.NeedsType()
}

// checkReset refuses a name in Reset that is not that of a retyped field.
func (t Transform) checkReset() error {
	for _, path := range t.Reset {
		oldType := t.Old.Entity.FieldType(path)
		newType := t.New.Entity.FieldType(path)
		if newType == nil {
			return errs.InField(path, errs.New(errs.ErrInvalid, "Reset takes the stored name of a field of %s", t.New.Go))
		}
		if oldType != nil && oldType.Go == newType.Go && reshape.AlwaysFits(oldType, newType) {
			err := errs.New(errs.ErrInvalid, "Reset is for a field whose type changes: set this one to zero in the function")
			return errs.InField(path, err)
		}
	}
	return nil
}
