package schema

import (
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// setTimestamp applies the tag created or updated. Package tag allows only one of them on a field.
func (b *builder) setTimestamp(f taggedField) error {
	if f.tag.Created {
		return b.setTimestampField(f, "created", &b.Created, &b.Entity.Created)
	}
	return b.setTimestampField(f, "updated", &b.Updated, &b.Entity.Updated)
}

func (b *builder) setTimestampField(f taggedField, tagName string, accessor **Field, storedPath *string) error {
	t := f.typ
	if b.Message != nil { // a Timestamp tracks presence
		t = t.Target()
	}
	switch {
	case *accessor != nil:
		return invalid("field %s has %s already", (*accessor).GoPath, tagName)
	case b.path(f.storedPath(), false).Many:
		return invalid("%s does not work inside a list", tagName)
	case b.insideConversion(f.names):
		return invalid("%s does not work inside a value that is stored through a conversion", tagName)
	case t.Kind != shape.Time:
		return invalid("%s needs a time.Time, not %s", tagName, t)
	}
	*storedPath = f.storedPath()
	*accessor = b.accessor(f.names, t)
	return nil
}

func (b *builder) checkTimestampsOutsideKey() error {
	const cause = "a write sets this time, so it cannot be part of the key"
	if b.Created != nil && b.inKey(b.Entity.Created) {
		return errs.InField(b.Created.GoPath, invalid(cause))
	}
	if b.Updated != nil && b.inKey(b.Entity.Updated) {
		return errs.InField(b.Updated.GoPath, invalid(cause))
	}
	return nil
}
