package sqlitefile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/cli/infer"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// plan decides the entity of each table, and keeps what the user must be told of that.
type plan struct {
	*snapshot
	// zone is that of the times that have no offset.
	zone *time.Location
	// maxKey is the store's limit on the bytes in a key.
	maxKey   int
	progress func(rows int)

	tables  []*table
	leftOut []Omission
}

// decide gives each table its entity. A phase may rely on the earlier ones of all tables.
func (p *plan) decide(ctx context.Context) error {
	for i, name := range entityNames(p.tables) {
		p.tables[i].entity = &catalog.Entity{Name: name, Codecs: []string{record.Msgpack}}
	}
	phases := []func(context.Context, *table) error{p.readDetails, p.chooseFields, p.linkTables, p.chooseKey, p.addRefs, p.finishEntity}
	for _, phase := range phases {
		for _, t := range p.tables {
			if err := phase(ctx, t); err != nil {
				return t.fail(err)
			}
		}
	}
	return nil
}

func (p *plan) chooseFields(ctx context.Context, t *table) error {
	if err := p.surveyTable(ctx, t); err != nil {
		return err
	}
	headers := make([]string, len(t.columns))
	for i, c := range t.columns {
		headers[i] = strings.TrimLeft(c.name, "-") // in an index or an order, that would mean descending
	}
	t.names = nameSet{}
	for i, field := range infer.FieldNames(headers) {
		c := t.columns[i]
		c.field = t.names.add(field)
		c.path = c.field
		if c.field != c.name {
			t.note("the column %q is the field %s", c.name, c.field)
		}
		t.chooseType(c)
	}
	return p.keepTimesDistinct(ctx, t)
}

func (p *plan) linkTables(_ context.Context, t *table) error {
	p.resolveForeignKeys(t)
	t.adoptKeyTypes()
	return nil
}

func (p *plan) addRefs(ctx context.Context, t *table) error {
	for _, fk := range t.foreignKeys {
		if err := p.addRef(ctx, t, fk); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) finishEntity(ctx context.Context, t *table) error {
	if err := p.chooseFolds(ctx, t); err != nil {
		return err
	}
	p.addIndexes(t)
	p.listUnsupported(t)

	t.entity.Type = &shape.Type{Kind: shape.Struct}
	for _, m := range t.members() {
		t.entity.Type.Fields = append(t.entity.Type.Fields, m.Field)
	}
	return nil
}

// member is a field of an entity, with the columns that its value is made of.
type member struct {
	*shape.Field
	// columns are several only for a struct. They are of the table with the alias.
	columns []*column
	alias   string
	// join is the SQL that joins that table, unless it is the entity's own.
	join string
}

// members returns the entity's fields: a key that is no plain column, the columns, and the
// references that are looked up.
func (t *table) members() (members []member) {
	keyIsColumn := len(t.key) == 1 && !t.hasAddedKey()
	if !keyIsColumn {
		members = append(members, member{Field: newField(t.entity.Key, t.keyType()), columns: t.key, alias: "t"})
	}
	for _, c := range t.columns {
		if keyIsColumn || !slices.Contains(t.key, c) {
			members = append(members, member{Field: newField(c.field, t.fieldType(c)), columns: []*column{c}, alias: "t"})
		}
	}
	for i, fk := range t.lookups {
		keyType := fk.parent.keyType()
		if fk.nullable && !keyType.Nullable() {
			keyType = &shape.Type{Kind: shape.Pointer, Elem: keyType}
		}
		alias := fmt.Sprint("p", i)
		members = append(members, member{Field: newField(fk.field, keyType), columns: fk.parent.key, alias: alias, join: fk.join(alias)})
	}
	return members
}

func newField(name string, t *shape.Type) *shape.Field {
	return &shape.Field{Name: name, GoName: name, Type: t}
}

// note records a choice that the user may not expect.
func (t *table) note(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

func (t *table) fail(err error) error { return fmt.Errorf("%s %s: %w", t.kind, t.name, explain(err)) }
