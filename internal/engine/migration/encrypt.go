package migration

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// encryptAsDeclared runs an upgrade for the entities that the bindings tag encrypt, and that the
// store has in clear, or with other clear fields. During a step of the application's, which holds
// the lock, it leaves them for the catalog to refuse.
func encryptAsDeclared(ctx context.Context, db *engine.DB, bindings []*join.Binding) error {
	e := encryption{keys: db.Core().Keys()}
	for _, b := range bindings {
		if b.Model.Entity.Encrypted {
			e.models = append(e.models, b.Model)
		}
	}
	if len(e.models) == 0 {
		return nil
	}
	c, err := e.plan(ctx, db.Core().Store)
	if err != nil || c == nil {
		return err
	}
	if err := CanMigrate(ctx, db.Core()); err != nil {
		return errEncrypting(c, db, err)
	}
	j, err := readJournal(ctx, db.Core().Store)
	if err != nil || j.Step != "" {
		return err
	}
	held, err := lockMigrations(ctx, db)
	if err != nil {
		return errEncrypting(c, db, err)
	}
	return held.Run(ctx, func(ctx context.Context) error {
		_, err := runUpgrade(ctx, db.Core(), e.plan, nil)
		return err
	})
}

func errEncrypting(c *change, db *engine.DB, err error) error {
	name := c.targets[0].entry.Name
	if db.Core().Sharded() && errors.Is(err, errs.ErrUnsupported) {
		return errs.InRecord(name, nil, errs.New(errs.ErrUnsupported, "the store is unordered, so its records cannot be encrypted in place: "+
			"stop its writers, copy it to a file, register on that, and copy it back"))
	}
	return errs.InRecord(name, nil, fmt.Errorf("its records must be converted for the tags encrypt and clear: %w", err))
}

// encryption plans the upgrade for some models that are tagged encrypt.
type encryption struct {
	keys   *crypt.Keyring
	models []*schema.Model
}

// plan returns nil if the store has each entity as its model says, or not at all.
func (e encryption) plan(ctx context.Context, r txn.Reader) (*change, error) {
	c := &change{movesRefs: true} // no key changes, so references need no check
	var openers []*entity.Opener
	var seen []string
	for _, model := range e.models {
		name := model.Entity.Name
		if slices.Contains(seen, name) {
			continue
		}
		seen = append(seen, name)
		loaded, err := catalog.Load(ctx, r, name)
		if err != nil {
			return nil, err
		}
		next := withEncryption(loaded[0], model.Entity)
		if next == nil {
			continue
		}
		t, s, err := e.prepare(loaded[0], next, model)
		if err != nil {
			return nil, errs.InRecord(name, nil, err)
		}
		c.targets = append(c.targets, t)
		openers = append(openers, &entity.Opener{Schema: s})
	}
	if len(c.targets) == 0 {
		return nil, nil
	}
	c.convert = func(_ context.Context, c *conversion, stored stores.Entry) error {
		opener := openers[c.source]
		document, err := opener.OpenDoc(stored)
		if err != nil {
			return err
		}
		return opener.Schema.Fail(stored.Key, c.add(c.source, opener.Record, document))
	}
	return c, nil
}

// prepare returns the target for an entity, and the schema that reads its records. It
// refuses a model that could not be registered afterwards.
func (e encryption) prepare(stored, next *catalog.Entity, model *schema.Model) (target, *entity.Schema, error) {
	if e.keys == nil {
		return target{}, nil, crypt.ErrNoKeys
	}
	if _, err := catalog.Merge(next, model.Entity); err != nil {
		return target{}, nil, err
	}
	t := target{entry: next}
	if stored.NeedsType() {
		if err := next.ReadableAs(model.Entity); err != nil {
			return target{}, nil, err
		}
		t.model = model
	}
	s, err := uncheckedSchema(e.keys, stored, t.model)
	return t, s, err
}

// withEncryption returns a stored entry with the encryption that a program declares, or nil
// if there is nothing to convert. A field that the program lacks stays as it is.
func withEncryption(stored, declared *catalog.Entity) *catalog.Entity {
	dropped := slices.ContainsFunc(stored.Dropped, func(tag catalog.Tag) bool { return tag.Text == "encrypt" })
	if stored.Type == nil || dropped {
		return nil
	}
	next := stored.Clone()
	next.Clear = slices.Concat(
		slices.DeleteFunc(slices.Clone(stored.Clear), declared.Has),
		slices.DeleteFunc(slices.Clone(declared.Clear), func(field string) bool { return !stored.Has(field) }),
	)
	slices.Sort(next.Clear)
	differs := func(field string) bool { return next.IsClear(field) != stored.IsClear(field) }
	if stored.Encrypted && !slices.ContainsFunc(slices.Concat(stored.Clear, next.Clear), differs) {
		return nil
	}
	next.Encrypted = true
	next.Compressed = stored.Compressed || declared.Compressed
	next.Auto = stored.Auto || declared.Auto
	for i := range next.Indexes {
		next.Indexes[i].Building = false // the conversion enters every record
	}
	return next
}
