package schema

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/mem"
)

// The key and unique fields are compared by their stored form. Where the application's
// code makes that, it may differ for equal values, and duplicates would then go unseen.

// findFormsToCheck lists the key and unique fields whose form the application's code makes.
// It refuses a new one whose form differs each time even for the zero value.
func (b *builder) findFormsToCheck() error {
	if b.Plan == nil {
		return nil
	}
	for _, field := range uniqueFields(b.Entity) {
		names := strings.Split(field, ".")
		route := b.Plan.Route(names)
		convertedByApplication := route.ThroughConversion() && route[0].Node.RunsUserCode()
		if !route.Last().Node.RunsUserCode() && !convertedByApplication {
			continue
		}
		path := b.path(field, true)
		_, err := path.Type.Encode(nil, reflect.Zero(path.Type.Go))
		if errors.Is(err, plan.ErrFormVaries) && b.isNewlyUnique(field) {
			return errs.InField(b.Entity.Type.GoPath(names), plan.ErrFormVaries)
		}
		b.formsToCheck = append(b.formsToCheck, path)
	}
	return nil
}

// uniqueFields returns the key, and the fields of the unique indexes.
func uniqueFields(e *catalog.Entity) []string {
	fields := []string{e.Key}
	for _, index := range e.Indexes {
		if index.Unique {
			fields = append(fields, index.Fields...)
		}
	}
	return fields
}

// isNewlyUnique reports whether the catalog is known not to have the field as a key or as unique.
// An entity that has it so already must still open, for its records to be read and migrated.
func (b *builder) isNewlyUnique(field string) bool {
	if b.stored == nil {
		return false
	}
	entry, err := b.stored(b.Entity.Name)
	return err == nil && !slices.Contains(uniqueFields(entry), field)
}

// CheckStableForms refuses the struct at p, which has just been encoded as document,
// if its key or a unique field is encoded differently the next time.
func (m *Model) CheckStableForms(p mem.Pointer, document []byte) error {
	if len(m.formsToCheck) == 0 {
		return nil
	}
	again, err := m.Plan.AppendLenient(nil, p, true)
	if err != nil || bytes.Equal(document, again) {
		return err
	}
	for _, path := range m.formsToCheck {
		if !slices.Equal(formsAt(path, document), formsAt(path, again)) {
			return errs.InField(m.Entity.Type.GoPath(strings.Split(path.Name, ".")), plan.ErrFormVaries)
		}
	}
	return nil
}

// formsAt returns the values of a path in a document that is known to be well formed.
func formsAt(path *doc.Path, document []byte) (forms []string) {
	_ = path.Each(document, func(value []byte) error {
		form, _, err := doc.Split(value)
		forms = append(forms, string(form))
		return err
	})
	return forms
}
